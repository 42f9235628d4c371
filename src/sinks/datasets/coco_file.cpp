#include "sinks/datasets/coco_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "core/digest.h"
#include "core/text.h"
#include "io/byte_stream.h"

namespace inferry::pipeline {
namespace {

constexpr std::int64_t coco_block = 1 << 16;

std::string coco_start(bool is_recording) {
  return fmt::format(R"({{"info": {{"description": "inferry {}"}}, "licenses": [],)",
                     is_recording ? "recording" : "result");
}

/// Of a text that comes in pieces of any size.
class RunningDigest {
 public:
  void add(std::string_view piece) {
    for (rest_ += piece; std::ssize(rest_) >= coco_block; rest_.erase(0, coco_block))
      so_far_ = digest_of(so_far_ + rest_.substr(0, coco_block));
  }

  /// How the file ends.
  std::string ending() const { return fmt::format("\"digest\": \"{}\"}}\n", digest_of(so_far_ + rest_)); }

 private:
  std::string so_far_;
  std::string rest_;
};

File open_spool(const fs::path& folder) {
  create_folders(folder);
  std::string name = folder / ".inferry-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) fail_on_file(folder, "write", errno);
  unlink(name.c_str());
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor,
                                                                [](const int* open) { close(*open); });
  return {descriptor, folder.string()};
}

}  // namespace

bool CocoFile::is_earlier_result(const fs::path& file) {
  ByteStream stream(file);
  if (!stream.peek().starts_with(coco_start(false))) return false;
  RunningDigest digest;
  std::string block(coco_block, '\0');
  for (std::int64_t left = stream.size().value_or(0) - std::ssize(digest.ending()); left > 0;) {
    const std::size_t count = stream.read(std::span(block).first(std::min(left, coco_block)));
    if (count == 0) return false;
    digest.add(std::string_view(block).substr(0, count));
    left -= static_cast<std::int64_t>(count);
  }
  return stream.read_all() == digest.ending();
}

/// Returns its new size. What a failed attempt has left is written over.
std::int64_t CocoFile::append(Spool& spool, const std::vector<std::string>& entries) const {
  if (entries.empty()) return spool.size;
  if (!spool.file) spool.file.emplace(open_spool(folder_));
  const std::string text = (spool.size > 0 ? ",\n" : "") + join(entries, ",\n");
  lseek(spool.file->descriptor(), spool.size, SEEK_SET);
  spool.file->write(text);
  return spool.size + std::ssize(text);
}

void CocoFile::add(const std::vector<std::string>& images, const std::vector<std::string>& annotations) {
  const std::int64_t images_size = append(images_, images);
  annotations_.size = append(annotations_, annotations);
  images_.size = images_size;
}

void CocoFile::save(const fs::path& file, const std::vector<std::string>& categories,
                    bool is_recording) const {
  AtomicFile whole(file);
  RunningDigest digest;
  const auto write = [&](std::string_view text) {
    digest.add(text);
    whole.write(text);
  };
  const auto copy = [&](const Spool& spool) {
    std::string block(coco_block, '\0');
    for (std::int64_t at = 0; at < spool.size;) {
      const ssize_t count =
          pread(spool.file->descriptor(), block.data(), std::min(spool.size - at, coco_block), at);
      if (count <= 0) fail_on_file(file, "write", count < 0 ? errno : EIO);
      write(std::string_view(block).substr(0, count));
      at += count;
    }
  };
  write(coco_start(is_recording) + "\n\"images\": [\n");
  copy(images_);
  write("\n],\n\"annotations\": [\n");
  copy(annotations_);
  write("\n],\n\"categories\": [\n" + join(categories, ",\n") + "\n],\n");
  whole.write(digest.ending());
  whole.commit();
}

}  // namespace inferry::pipeline
