#include "graph/weight.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "core/digest.h"
#include "core/error.h"

namespace inferry::graph {

std::shared_ptr<const File> keep_open(const fs::path& path) {
  try {
    return is_file(path) ? std::make_shared<const File>(path, O_RDONLY) : nullptr;
  } catch (const Error&) {
    return nullptr;  // Its weights then stay in memory.
  }
}

Weight::Weight(std::string bytes, FilePlace place)
    : size_(bytes.size()),
      digest_(digest_of(bytes)),
      place_(std::move(place)),
      held_(std::make_shared<const std::string>(std::move(bytes))) {}

std::optional<std::string> Weight::read() const {
  std::string bytes(size_, '\0');
  for (std::size_t filled = 0; filled < size_;) {
    const ssize_t count = pread(place_.file->descriptor(), bytes.data() + filled, size_ - filled,
                                static_cast<off_t>(place_.offset + filled));
    if (count <= 0 && !(count < 0 && errno == EINTR)) return std::nullopt;
    filled += std::max<ssize_t>(count, 0);
  }
  return digest_of(bytes) == digest_ ? std::optional(std::move(bytes)) : std::nullopt;
}

std::shared_ptr<const std::string> Weight::bytes() const {
  if (const std::lock_guard lock(mutex_); held_) return held_;
  if (auto bytes = read()) return std::make_shared<const std::string>(std::move(*bytes));
  fail(
      "{}: it has changed, or become unreadable, since the model was opened, and its weights are needed "
      "again; open the model anew. A file that is replaced by `mv`, not by `cp`, disturbs no open model",
      place_.file->name());
}

void Weight::drop() {
  const std::lock_guard lock(mutex_);
  if (held_ && place_.file && read()) held_.reset();
}

}  // namespace inferry::graph
