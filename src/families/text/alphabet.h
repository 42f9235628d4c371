// Greedy CTC: the likeliest column of each step, without repeats and blanks.
#pragma once

#include "config/labels.h"
#include "families/recognition/family.h"

namespace inferry::families::text {

/// How a recogniser's output is laid out.
struct Steps {
  std::size_t step_axis = 0;
  std::size_t column_axis = 0;
  std::size_t columns = 0;
  bool has_blank_last = false;
};

/// Those that the user gave, or else those of the metadata `character`, as they were read.
Labels characters_of(const ModelFacts& facts, const Recipe& stated);

/// How many of them count if they suit so many columns, or else 0. They may leave out the blank, and with it
/// a last space.
std::size_t count_that_fits(const Labels& characters, std::size_t columns);

/// Throws unless the recipe's labels are the characters of those columns.
Decoder line_reader(const Steps& steps, const Recipe& recipe);

}  // namespace inferry::families::text
