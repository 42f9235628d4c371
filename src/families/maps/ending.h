// What the last operations of a graph say about a map.
#pragma once

#include "families/recognition/family.h"

namespace inferry::families::maps {

struct Ending {
  /// `unknown` is for a compiled file and for a constant, and `linear` for a layer without an activation.
  enum class Kind { unknown, linear, rectifier, sigmoid, softmax, argmax, other };

  Kind kind = Kind::unknown;
  double gain = 1;                          ///< What the values are multiplied by afterwards.
  bool is_resized = false;                  ///< Afterwards.
  const graph::Operation* layer = nullptr;  ///< The convolution whose values it takes, if it is just one.

  /// Of the layer; 0 where that is not known.
  std::int64_t channels() const;

  /// Whether the layer makes fewer channels than it takes, as a head does and a backbone does not.
  bool narrows() const;

  /// Whether the layer and the one before it are transposed convolutions, as in DB's head for text.
  bool is_transposed_twice() const;
};

Ending ending_of(const ModelFacts& facts, const TensorInfo& output);

/// Whether the graph enlarges a map anywhere, as every decoder of a mask does.
bool has_decoder(const ModelFacts& facts);

/// The output that most layers lead to, since auxiliary heads branch off early; else the first.
std::size_t main_output(const ModelFacts& facts);

}  // namespace inferry::families::maps
