#pragma once

#include "families/recognition/family.h"

namespace inferry::families {

struct Recognition {
  Decoder decode{};                        ///< Empty for raw outputs, and for a model that no family reads.
  std::function<Size(Size)> input_size{};  ///< See `Match::input_size`.
  std::string refusal{};                   ///< Why no family reads it, and what to do.
};

/// The matches with the strongest clue once they are confirmed, among those that `stated` allows.
std::vector<Match> strongest(std::vector<Match> matches, const Recipe& stated);

/// Asks every family, and completes `recipe` as the winner wants it. Throws on a tie, and where the task or
/// head that `recipe` names does not fit. `is_for_pictures` is for one who will leave the outputs as they
/// are.
Recognition recognise(const ModelFacts& facts, Recipe& recipe, bool is_for_pictures = false);

/// Such as "its outputs, [1,300,4] [1,300,80],".
std::string name_outputs(const ModelFacts& facts);

}  // namespace inferry::families
