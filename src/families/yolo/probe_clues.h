// What the outputs for a grey picture say about a guess.
#pragma once

#include "families/yolo/coding.h"
#include "families/yolo/guesses.h"

namespace inferry::families::yolo {

/// For parts that nothing but values tells of.
enum class PartsClue {
  none,
  possible,  ///< Nothing speaks for them, so they are only named if other guesses tie.
  unclear,   ///< They pass for scores as well.
  fit,       ///< They stand if they do not pass for scores.
  shown,
};

struct ProbeClues {
  std::string scores_doubt{};  ///< Empty if the values bear them out.
  std::string boxes_doubt{};
  PartsClue parts = PartsClue::none;
  bool lists_classes = false;  ///< A column holds class numbers, so it is no YOLO head.
  bool has_distributions = false;
  bool has_objectness = false;  ///< Its objects are YOLOX's, with an objectness and a class.
  bool is_idle = false;         ///< It has no object, and nothing in its boxes speaks for a YOLO.
  bool logits = false;
  BoxCoding coding{};

  const std::string& doubt() const { return scores_doubt.empty() ? boxes_doubt : scores_doubt; }
};

/// NaN passes, so that the decoder says what is wrong.
ProbeClues probe_clues(const ModelFacts& facts, const Recipe& stated, const Guess& guess);

}  // namespace inferry::families::yolo
