// One vector may be class scores, an embedding or measurements. Classifiers and embedders share these clues.
#pragma once

#include "families/recognition/family.h"

namespace inferry::families {

bool is_vector(const Tensor& tensor);

/// The position of the vector to read: the only output, or for a stated task the first that is one.
std::optional<std::size_t> find_vector(const ModelFacts& facts, bool is_stated);

/// Such as 64 or 768. Counts of classes are rarely so round.
inline bool is_usual_width(std::size_t length) { return length >= 64 && length % 64 == 0; }

/// Whether they add up to 1.
bool are_probabilities(const std::vector<float>& values);

/// Whether the last layers are those of an embedder and of no classifier.
bool ends_as_embedder(const ModelFacts& facts, const Tensor& output);

/// A model that takes plain pixels does not thereby tell their order.
void tell_of_colour_order(const ModelFacts& facts, const Recipe& stated, Match& match);

/// Announces that only one of several outputs is read.
void tell_of_other_outputs(const ModelFacts& facts, std::size_t read, Match& match);

}  // namespace inferry::families
