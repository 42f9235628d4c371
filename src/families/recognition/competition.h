#pragma once

#include "families/recognition/family.h"

namespace inferry::families {

struct Recognition {
  Decoder decode{};                        ///< Empty for raw outputs, and for a model that no family reads.
  std::function<Size(Size)> input_size{};  ///< See `Match::input_size`.
  bool keeps_height = false;               ///< See `Match::keeps_height`.
  std::string refusal{};                   ///< Why no family reads it, and what to do.
  std::function<Decoder(const Recipe&)> make{};  ///< What made `decode`; see `Match::make`.
};

/// The matches with the strongest clue once they are confirmed, among those that `stated` allows.
std::vector<Match> strongest(std::vector<Match> matches, const Recipe& stated);

/// Asks every family, and completes `recipe` as the winner wants it. Throws on a tie, and where the task or
/// head that `recipe` names does not fit. `is_for_pictures` is for one who will not decode the outputs.
Recognition recognise(const ModelFacts& facts, Recipe& recipe, bool is_for_pictures = false);

/// The first size to try where a model leaves it open. `output_axes` is the rank of its only output, or 0.
Size usual_size(const graph::Traits& traits, std::size_t output_axes);

/// Such as "its outputs, [1,300,4] [1,300,80],".
std::string name_outputs(const ModelFacts& facts);

}  // namespace inferry::families
