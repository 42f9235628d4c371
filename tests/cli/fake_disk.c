// Preloaded, it makes the folder $FAKE_DISK read-only, which mode bits cannot do for root. With
// $FAKE_DISK_IS_OLD, the folder can be written instead, but has no unnamed files, as with NFS or FAT.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static int is_on_it(const char* path) {
  const char* disk = getenv("FAKE_DISK");
  return disk != NULL && strncmp(path, disk, strlen(disk)) == 0;
}

static int is_read_only(const char* path) { return is_on_it(path) && getenv("FAKE_DISK_IS_OLD") == NULL; }

static int refuse(int cause) {
  errno = cause;
  return -1;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if ((flags & O_ACCMODE) != O_RDONLY && is_read_only(path)) return refuse(EROFS);
  if ((flags & O_TMPFILE) == O_TMPFILE && is_on_it(path)) return refuse(EOPNOTSUPP);
  return REAL(open)(path, flags, mode);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
int access(const char* path, int mode) {
  return (mode & W_OK) != 0 && is_read_only(path) ? refuse(EROFS) : REAL(access)(path, mode);
}

int mkdir(const char* path, mode_t mode) {
  return is_read_only(path) ? refuse(EROFS) : REAL(mkdir)(path, mode);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
int remove(const char* path) { return is_read_only(path) ? refuse(EROFS) : REAL(remove)(path); }
