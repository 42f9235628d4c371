#pragma once

#include <string>
#include <vector>

#include "core/files.h"

namespace inferry::tasks {

using Labels = std::vector<std::string>;

/// One name a line, or JSON or YAML as `parse_labels` takes it.
Labels read_labels(const fs::path& file);

/// A list, or a map from class numbers, in JSON, YAML or Python's notation; on its own or under the key
/// "names", "id2label" or "labels". Empty if the document is a map without any of these.
Labels parse_labels(const std::string& document);

/// COCO's names for 80 classes, or by its category numbers for 91; else empty.
Labels coco_labels(std::size_t classes);

/// The class's number where it has no name.
std::string label_of(const Labels& labels, int class_id);

}  // namespace inferry::tasks
