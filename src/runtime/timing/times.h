// What the timing of the CPU runtimes found for one model, and who wins by it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inferry/model.h"

namespace inferry::runtime {

/// In the order of the first guess.
using Times = std::vector<RuntimeTime>;

/// The `problem` of a runtime that ran the model, and must not be trusted with it.
inline constexpr std::string_view gives_other_answers = "it gives other answers than the reference";

/// Of the cache's entry. It changes with the processor, and when one of the runtimes' backends does.
std::string key_of_times(const std::string& model_digest, const std::vector<std::string>& runtimes);

std::string write_times(const Times& times);

/// It marks each precision's winner: the first guess, unless another is clearly faster. Empty for other text.
Times read_times(const std::string& text);

/// Null if no runtime was timed in that precision.
const RuntimeTime* winner_in(const Times& times, Precision precision);

/// Those in a lower precision that clearly beat float32's winner, the best first.
Times faster_than_float32(const Times& times);

/// One line, for the log.
std::string describe_times(const Times& times);

}  // namespace inferry::runtime
