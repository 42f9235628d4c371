#pragma once

#include "families/yolo/probe_clues.h"

namespace inferry::families::yolo {

/// Gives the match the guess's recipe, announcements and decoder. `probed` is null if there was no probe.
void complete(Match& match, const ModelFacts& facts, const Recipe& stated, const Guess& guess,
              const ProbeClues* probed);

}  // namespace inferry::families::yolo
