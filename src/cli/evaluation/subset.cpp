#include "cli/evaluation/subset.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "cli/terminal/console.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

std::string simplified(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return c == '_' ? ' ' : static_cast<char>(std::tolower(c)); });
  return name;
}

/// Classes by their simplified names. Of two with one name, the first is found.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& labels) : count_(labels.size()) {
    for (std::size_t i = 0; i < labels.size(); ++i) add(labels[i], static_cast<int>(i));
  }

  void add(const std::string& name, int number) { numbers_.try_emplace(simplified(name), number); }

  std::optional<int> named(const std::string& name) const {
    const auto found = numbers_.find(simplified(name));
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<int> named_or_numbered(const std::string& word) const {
    if (const std::optional<int> number = named(word)) return number;
    int number = -1;
    const char* end = word.data() + word.size();
    const bool is_number = std::from_chars(word.data(), end, number).ptr == end && number >= 0;
    return is_number && (count_ == 0 || std::cmp_less(number, count_)) ? std::optional(number) : std::nullopt;
  }

 private:
  std::map<std::string, int> numbers_;
  std::size_t count_;
};

}  // namespace

std::vector<std::optional<int>> match_classes(const std::vector<Category>& categories,
                                              const DatasetRequest& request, const std::string& origin) {
  const std::vector<std::string>& labels = request.labels;
  const ClassIndex index(labels);
  std::vector<std::optional<int>> by_name;
  std::set<std::optional<int>> matched;
  int unknown = 0;
  for (const Category& category : categories) {
    if (by_name.emplace_back(index.named(category.name))) matched.insert(by_name.back());
    unknown += category.is_used && !by_name.back() ? 1 : 0;
  }
  if (unknown == 0) return by_name;
  if (!labels.empty() && matched.size() == labels.size()) {
    print_note(fmt::format("{}: scoring the {} of its classes that the model has, and not the other {}",
                           origin, labels.size(), unknown));
    return by_name;
  }
  // Roboflow adds a parent category that nothing is labelled with.
  const std::size_t first = categories.size() == labels.size() + 1 && !categories[0].is_used ? 1 : 0;
  if (labels.empty() || labels.size() == categories.size() - first) {
    print_note(fmt::format(
        "the classes of {} are matched with the model's by their order, since not all names match{}", origin,
        labels.empty() ? "; if the model has only some of them, name those with --labels" : ""));
    std::vector<std::optional<int>> by_order(categories.size());
    for (std::size_t i = first; i < by_order.size(); ++i) by_order[i] = static_cast<int>(i - first);
    return by_order;
  }
  const auto is_matched = [&](const std::string& word) {
    return matched.contains(index.named_or_numbered(word));
  };
  if (!request.classes.empty() && std::ranges::all_of(request.classes, is_matched)) return by_name;
  throw Error(fmt::format(
      "{}: it has {} classes and the model {}, and not all names match; give the model's with --labels{}",
      origin, categories.size(), labels.size(),
      matched.empty() ? "" : ", or choose with --classes among those that both have"));
}

void keep_wanted_classes(Dataset& dataset, const DatasetRequest& request) {
  if (request.classes.empty()) return;
  ClassIndex index(request.labels);
  for (const auto& [number, name] : dataset.names) index.add(name, number);
  std::set<int> wanted;
  for (const std::string& word : request.classes) {
    const std::optional<int> number = index.named_or_numbered(word);
    if (!number) {
      throw UsageError(fmt::format(
          "--classes: the model has no class \"{}\"; give its labels, or their numbers from 0", word));
    }
    wanted.insert(*number);
  }
  for (auto& [path, sample] : dataset.samples)
    std::erase_if(sample.truths, [&](const auto& entry) { return !wanted.contains(entry.first); });
}

void drop_unlabelled_pictures(Dataset& dataset) {
  dataset.left_out +=
      std::erase_if(dataset.samples, [](const auto& entry) { return entry.second.truths.empty(); });
}

void keep_first_pictures(Dataset& dataset, std::size_t count) {
  std::set<std::pair<std::int64_t, std::string>> ranked;
  for (const auto& [path, sample] : dataset.samples) ranked.emplace(sample.id, path);
  for (auto last = ranked.rbegin(); dataset.samples.size() > count; ++last)
    dataset.left_out += dataset.samples.erase(last->second);
}

}  // namespace inferry::cli
