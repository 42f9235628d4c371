// A file is written without a name, and linked when it is whole, so that even SIGKILL leaves nothing.
#include "io/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <limits>

#include "core/error.h"
#include "core/text.h"
#include "core/unicode.h"
#include "io/file_identity.h"

namespace inferry {
namespace {

std::string_view cure_for(int error_number) {
  switch (error_number) {
    case ENOENT:
    case ENOTDIR: return "; check the path";
    case EACCES:
    case EPERM: return "; check its permissions";
    case EROFS: return "; choose a folder that can be written";
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return "; free some space or choose another disk";
    case EISDIR: return "; name a file";
    case EPIPE: return "; its reader has gone";
    case EMFILE: return "; allow more with `ulimit -n`, or give fewer sources";
    case ENAMETOOLONG: return "; choose a shorter name";
    case EEXIST: return "; choose another name";
    case ELOOP: return "; check its links";
    default: return "";
  }
}

int open_descriptor(const fs::path& path, int flags) {
  const std::optional<int> inherited =
      (flags & O_ACCMODE) == O_RDONLY ? std::nullopt : descriptor_named(path);
  return inherited ? fcntl(*inherited, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), flags | O_CLOEXEC, 0666);
}

/// Devices and pipes cannot be replaced by renaming, so they are written in place.
bool is_written_in_place(const fs::path& path) {
  return descriptor_named(path) || (id_of(path) && !is_file(path));
}

fs::path destination_of(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored) && !is_written_in_place(path) ? behind_links(path) : path;
}

fs::path temporary_beside(const fs::path& path) {
  static std::atomic<unsigned> counter;
  if (is_written_in_place(path)) return path;
  return path.parent_path() / fmt::format(".inferry-{}-{}.part", getpid(), counter++);
}

/// A file without a name vanishes even if the process is killed. Not every file system has them.
File open_unnamed(const fs::path& temporary) {
  static const bool can_be_named = is_folder("/proc/self/fd");
  try {
    if (can_be_named) return {temporary.parent_path() / ".", O_WRONLY | O_TMPFILE};
  } catch (const Error&) {  // If the folder is at fault, the next attempt says so.
  }
  return {temporary, O_WRONLY | O_CREAT | O_TRUNC};
}

File open_as(const fs::path& temporary, const fs::path& path) {
  if (temporary.has_parent_path()) create_folders(temporary.parent_path());
  try {
    return temporary == path ? File(path, O_WRONLY) : open_unnamed(temporary);
  } catch (const Error&) {
    fail_on_file(path, "write", errno);
  }
}

bool give_name(const File& file, const fs::path& name) {
  const std::string own = fmt::format("/proc/self/fd/{}", file.descriptor());
  return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

std::optional<int> descriptor_named(const fs::path& path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (!path.native().starts_with("/dev/fd/")) return std::nullopt;
  return parse_number<int>(path.filename().native());
}

std::string to_utf8(std::string_view bytes) {
  Decoded decoded = decode_text(bytes);
  if (decoded.is_whole) return std::move(decoded.text);
  fail("{}", encoding_problem(bytes, 1 + std::ranges::count(with_unix_line_ends(decoded.text), '\n')));
}

void fail_on_file(const fs::path& path, std::string_view action, int error_number) {
  const std::string message =
      fmt::format("{}: cannot {} it: {}{}", path.string(), action,
                  lower(std::generic_category().message(error_number)), cure_for(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EIO) throw DiskError(message);
  throw Error(message);
}

File::File(const fs::path& path, int flags)
    : descriptor_(open_descriptor(path, flags)), name_(path.string()) {
  if (descriptor_ < 0) fail_on_file(path, (flags & O_ACCMODE) == O_RDONLY ? "open" : "write", errno);
}

File::File(int descriptor, std::string name)
    : descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), name_(std::move(name)) {
  if (descriptor_ < 0) fail_on_file(name_, "open", errno);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string File::read(std::size_t size) const {
  note_as_read(descriptor_);
  struct stat status {};
  fstat(descriptor_, &status);
  // One byte more than the file's size lets the second call see the end without growing the buffer.
  std::string bytes(std::min(size, std::max<std::size_t>(status.st_size + 1, 4096)), '\0');
  std::size_t filled = 0;
  while (filled < size) {
    if (filled == bytes.size()) bytes.resize(std::min(size, 2 * filled));
    const ssize_t count = ::read(descriptor_, bytes.data() + filled, bytes.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_on_file(name_, "read", errno);
    filled += std::max<ssize_t>(count, 0);
  }
  bytes.resize(filled);
  return bytes;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EAGAIN) {  // Some parents hand over a pipe that does not block.
      pollfd room{descriptor_, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (count < 0 && errno != EINTR) {
      fail_on_file(name_, "write", errno);
    }
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

AtomicFile::AtomicFile(const fs::path& path)
    : path_(destination_of(path)), temporary_(temporary_beside(path_)), file_(open_as(temporary_, path)) {
  file_.name_ = path.string();
}

AtomicFile::~AtomicFile() {
  if (temporary_ != path_) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (temporary_ == path_) return;
  const auto must = [&](bool worked) {
    if (!worked) fail_on_file(file_.name(), "write", errno);
  };
  struct stat status {};
  must(fstat(file_.descriptor(), &status) == 0);
  const bool is_unnamed = status.st_nlink == 0;
  // A power cut must not cost an older file, or much work. New pictures are too many to wait for the disk.
  constexpr off_t small = 1 << 20;
  if (!is_unnamed || status.st_size > small || !give_name(file_, path_)) {
    must(fdatasync(file_.descriptor()) == 0);
    if (is_unnamed) {
      unlink(temporary_.c_str());  // In a container, a killed process may have had the same number.
      must(give_name(file_, temporary_));
    }
    must(rename(temporary_.c_str(), path_.c_str()) == 0);
  }
  temporary_ = path_;
}

std::string read_file(const fs::path& path) {
  return File(path, O_RDONLY).read(std::numeric_limits<std::size_t>::max());
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

std::string read_text(const fs::path& path, std::size_t most_bytes) {
  const std::string bytes = File(path, O_RDONLY).read(most_bytes + 1);
  if (bytes.size() > most_bytes)
    fail("{}: it has more than {} MB, which is the limit; check that it is the right file", path.string(),
         most_bytes >> 20U);
  std::string text = about(path.string(), [&] { return to_text(bytes); });
  if (text.find('\0') != std::string::npos) fail("{}: not a text file; save it as UTF-8", path.string());
  return text;
}

std::string to_text(std::string_view bytes) { return with_unix_line_ends(to_utf8(bytes)); }

void create_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_on_file(folder, "create", error.value());
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string extension_of(const fs::path& path) { return lower(path.extension().string()); }

fs::path cache_folder() {
  if (const auto folder = environment("INFERRY_CACHE_DIR")) return *folder;
  if (const auto folder = environment("XDG_CACHE_HOME")) return fs::path(*folder) / "inferry";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache/inferry";
  fail("there is no folder for the cache; set INFERRY_CACHE_DIR");
}

}  // namespace inferry
