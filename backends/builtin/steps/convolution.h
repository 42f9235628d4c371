#pragma once

#include "builtin/steps/window.h"

namespace inferry::builtin {

struct Convolution {
  Parts input{};
  View weights{};             ///< A float32 constant: [output, input of the group, y, x].
  std::vector<float> bias{};  ///< For each output.
  Index groups = 1;
  Window window{};

  Index outputs() const { return weights.shape[0]; }
  Index depth() const { return weights.shape[1] * window.taps(); }
  Index images() const { return input[0].view.shape[0]; }
  Shape output_shape() const { return {images(), outputs(), window.output[0], window.output[1]}; }
  double multiplications() const {
    return 1.0 * static_cast<double>(images() * window.pixels()) * static_cast<double>(outputs() * depth());
  }

  /// One filter, as [y][x][input].
  void read_filter(Index output, float* to) const;
};

/// Adds it in the way that should take the least time, going by the shape of one image alone.
View add_convolution(Builder& builder, Convolution convolution);

// The ways. Each takes channels last, and gives them so.
View add_direct(Builder& builder, const Convolution& convolution, Factors factors);
View add_winograd(Builder& builder, const Convolution& convolution, Tiling tiling);
View add_depthwise(Builder& builder, const Convolution& convolution);

/// Not a convolution, but the same walk.
View add_window_maximum(Builder& builder, const Part& input, const Window& window);

}  // namespace inferry::builtin
