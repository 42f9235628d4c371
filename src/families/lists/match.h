// What all families of lists share: weighing the evidence for a way to read rows.
#pragma once

#include "families/lists/decoder.h"

namespace inferry::families::lists {

/// A list as the probe shows it.
struct Findings {
  ListForm form{};
  Survey survey{};
  bool is_named = false;  ///< The user, or a stored recipe, states this head.

  const Columns& columns() const { return form.ways[0]; }
};

/// A family's own part of `Match::confirm`. It is asked once the values do not contradict the columns.
using Examine = std::function<bool(Findings& findings, Match& match)>;

/// The match of `head`, if there is a way to read the outputs and values or graph bear one out.
std::vector<Match> list_match(const ModelFacts& facts, const Recipe& stated, Head head, ListForm form,
                              Examine examine);

Numbers numbers_of(const ModelFacts& facts, const Recipe& stated);

/// Lowers the match to a mere shape.
void cast_doubt(Match& match, std::string doubt);

}  // namespace inferry::families::lists
