// Which of a dataset's classes and pictures are scored.
#pragma once

#include "cli/evaluation/dataset.h"

namespace inferry::cli {

struct Category {
  std::string name;
  bool is_used;  ///< Something is labelled with it.
};

/// The model's class for each category; none where it lacks that. They are matched by name if that covers
/// the dataset or the model, else by their order, and failing both by name if it covers the wanted classes.
std::vector<std::optional<int>> match_classes(const std::vector<Category>& categories,
                                              const DatasetRequest& request, const std::string& origin);

/// Removes the truths of the others.
void keep_wanted_classes(Dataset& dataset, const DatasetRequest& request);

/// For a classifier, whose pictures each show one class.
void drop_unlabelled_pictures(Dataset& dataset);

/// By their ranks, so a classifier's come from each class in turn.
void keep_first_pictures(Dataset& dataset, std::size_t count);

}  // namespace inferry::cli
