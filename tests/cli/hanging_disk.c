// Preloaded, it holds up the creation of any file in clips/ for as long as the file "disk_hangs" is there.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
int open(const char* path, int flags, ...) {
  while ((flags & O_CREAT) != 0 && strncmp(path, "clips/", 6) == 0 && access("disk_hangs", F_OK) == 0)
    usleep(10000);
  va_list more;
  va_start(more, flags);
  const int descriptor = ((__typeof__(&open))dlsym(RTLD_NEXT, "open"))(path, flags, va_arg(more, int));
  va_end(more);
  return descriptor;
}
