#pragma once

#include <string>
#include <vector>

#include "io/files.h"

namespace inferry {

using Labels = std::vector<std::string>;

/// Stands for a blank line until `fitted` knows whether it is a class without a name, or nothing.
inline constexpr std::string_view blank_line = "\n";

/// One name a line, or JSON or YAML as `parse_labels` takes it.
Labels read_labels(const fs::path& file);

/// A list, or a map from class numbers, in JSON, YAML or Python's notation; on its own or under a key such as
/// "names", "id2label" or "labels". Empty if the document is a map without any of these.
Labels parse_labels(const std::string& document);

/// From "a,b,c".
Labels split_labels(std::string_view names);

/// Whether it is a word such as "name" or "Labels", which stands over a table's column of names.
bool is_heading(std::string_view label);

/// Whether they name that many classes, with their blank lines or without.
bool labels_fit(const Labels& labels, std::size_t classes);

/// Blank lines become classes without a name if that gives the count, and are left out otherwise.
Labels fitted(Labels labels, std::size_t classes);

/// COCO's names for 80 classes, or by its category numbers for 91; else empty.
Labels coco_labels(std::size_t classes);

/// By its name, whatever the case, or else by its number, which must be below `classes` unless that is 0.
std::vector<int> classes_called(const std::string& name, const Labels& labels, std::size_t classes);

/// The class's number where it has no name.
std::string label_of(const Labels& labels, int class_id);

}  // namespace inferry
