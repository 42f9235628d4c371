#include "core/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <limits>

#include "core/error.h"
#include "core/text.h"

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
    default: return "";
  }
}

/// Devices and pipes cannot be replaced by renaming, so they are written in place.
fs::path temporary_beside(const fs::path& path) {
  static std::atomic<unsigned> counter;
  std::error_code ignored;
  if (fs::exists(path, ignored) && !is_file(path)) return path;
  return path.parent_path() / fmt::format(".inferry-{}-{}.part", getpid(), counter++);
}

fs::path behind_link(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  return !error && fs::is_symlink(path, error) ? target : path;
}

File open_as(const fs::path& temporary, const fs::path& path) {
  if (path.has_parent_path()) create_folders(path.parent_path());
  try {
    return {temporary, O_WRONLY | O_CREAT | O_TRUNC};
  } catch (const Error&) {
    fail_on_file(path, "write", errno);
  }
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t i) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    return big_endian ? first * 256U + second : second * 256U + first;
  };
  std::string text;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    char32_t c = unit(i);
    if (c >= 0xD800 && c < 0xDC00 && i + 3 < bytes.size()) {
      i += 2;
      c = 0x10000 + ((c & 0x3FFU) << 10U | (unit(i) & 0x3FFU));
    }
    append_utf8(text, c);
  }
  return text;
}

}  // namespace

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), true);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text;
  while (!bytes.empty()) {
    const auto latin1 = static_cast<unsigned char>(bytes.front());
    const std::size_t before = bytes.size();
    const char32_t c = pop_code_point(bytes);
    append_utf8(text, before - bytes.size() == 1 ? latin1 : c);
  }
  return text;
}

void fail_on_file(const fs::path& path, std::string_view action, int error_number) {
  fail("{}: cannot {} it: {}{}", path.string(), action, lower(std::generic_category().message(error_number)),
       cure_for(error_number));
}

File::File(const fs::path& path, int flags)
    : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)), name_(path.string()) {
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
    if (count < 0 && errno != EINTR) fail_on_file(name_, "write", errno);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

AtomicFile::AtomicFile(const fs::path& path)
    : path_(behind_link(path)), temporary_(temporary_beside(path_)), file_(open_as(temporary_, path)) {
  file_.name_ = path.string();
}

AtomicFile::~AtomicFile() {
  if (temporary_ != path_) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (temporary_ == path_) return;
  if (fdatasync(file_.descriptor()) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_on_file(file_.name(), "write", errno);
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

std::string read_text(const fs::path& path) {
  std::string text = to_text(read_file(path));
  if (text.find('\0') != std::string::npos) fail("{}: not a text file; save it as UTF-8", path.string());
  return text;
}

std::string to_text(std::string_view bytes) {
  const std::string raw = to_utf8(bytes);
  std::string text;
  for (std::size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\r' || raw[i + 1] != '\n') text += raw[i] == '\r' ? '\n' : raw[i];
  }
  return text;
}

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
