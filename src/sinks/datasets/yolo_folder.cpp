#include "sinks/datasets/yolo_folder.h"

#include <fcntl.h>

#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "io/byte_stream.h"
#include "sinks/datasets/labelling.h"

namespace inferry::pipeline {
namespace {

constexpr std::string_view yolo_list = ".inferry-labels";
constexpr std::string_view yaml_classes_start = "# The labels are ";

/// Unlike `read_file`, it does not make the file an input of the run.
std::string content_of(const fs::path& file) { return ByteStream(file).read_all(); }

std::string with_yaml_mark(const std::string& body) {
  return fmt::format("# inferry result {}\n{}", digest_of(body), body);
}

std::string yaml_classes(const YoloFolder::Description& description) {
  std::string text = fmt::format("{}{}.\nnames:\n", yaml_classes_start, description.form);
  for (std::size_t i = 0; i < description.names.size(); ++i)
    text += fmt::format("  {}: {}\n", i, quote(description.names[i]));
  return text;
}

}  // namespace

YoloFolder::YoloFolder(fs::path folder, const Description& description, bool overwrite)
    : folder_(std::move(folder)), overwrite_(overwrite) {
  if (is_file(folder_ / yolo_list)) {
    ByteStream list(folder_ / yolo_list);
    while (const std::optional<std::string> line = list.read_line()) listed_.insert(*line);
  }
  const fs::path yaml = folder_ / "data.yaml";
  if (overwrite || !is_file(yaml) || is_empty_file(yaml)) return;
  const std::string text = content_of(yaml);
  if (text != with_yaml_mark(text.substr(text.find('\n') + 1))) refuse_to_replace(yaml);
  classes_ = text.substr(std::min(text.find(yaml_classes_start), text.size()));
  const std::string own = yaml_classes(description);
  if (!classes_.starts_with(own) && !own.starts_with(classes_))
    fail_usage(
        "{}: the labels there have other classes or another form than this run's; write elsewhere, or add "
        "--overwrite",
        folder_.string());
}

fs::path YoloFolder::label_for(const fs::path& picture) const {
  return folder_ / "labels" / picture.lexically_relative(folder_ / "images").replace_extension(".txt");
}

std::string YoloFolder::entry_for(const fs::path& label, const std::string& lines) const {
  return digest_of(label.lexically_relative(folder_).string() + "\n" + lines);
}

bool YoloFolder::may_replace(const fs::path& label) const {
  if (!is_there(label)) return true;
  if (!is_file(label) || has_written(label)) return false;
  return overwrite_ || listed_.contains(entry_for(label, content_of(label)));
}

void YoloFolder::write(const fs::path& label, const std::string& lines, bool can_be_made_again) {
  if (can_be_made_again) {
    if (const std::string entry = entry_for(label, lines); !listed_.contains(entry))
      File(folder_ / yolo_list, O_WRONLY | O_CREAT | O_APPEND).write(entry + "\n");
    written_.insert(label);
  }
  write_file(label, lines);
}

void YoloFolder::describe(const Description& description) {
  if (described_ == description) return;
  // A model without names has only the classes that it has found so far.
  const std::string own = yaml_classes(description);
  if (!classes_.starts_with(own)) classes_ = own;
  std::string body = "train: images\nval: images\n";
  if (description.keypoints > 0) body += fmt::format("kpt_shape: [{}, 3]\n", description.keypoints);
  if (description.keypoints == coco_keypoints)
    body += "flip_idx: [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]\n";
  write_file(folder_ / "data.yaml", with_yaml_mark(body + classes_));
  described_ = description;
}

}  // namespace inferry::pipeline
