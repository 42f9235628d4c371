#pragma once

#include <map>

#include "builtin/program/program.h"

namespace inferry::builtin {

/// Some channels of a picture, whose pixels may each stand for several.
struct Part {
  View view{};
  Index repeat_y = 1;
  Index repeat_x = 1;
};

/// A concatenation of channels and an upsampling stay parts, from which a convolution reads in place.
using Parts = std::vector<Part>;

Shape shape_of(const Parts& parts);

/// Collects the steps of a program. What has only constants for its inputs is computed at once.
class Builder {
 public:
  Builder(const Kernels& kernels_to_use, bool may_use_bfloat16, int thread_count)
      : kernels(kernels_to_use), allows_bfloat16(may_use_bfloat16), threads(thread_count) {}

  const Kernels& kernels;
  const bool allows_bfloat16;
  const int threads;
  std::string name;  ///< For the steps that are added.

  View allocate(const Shape& shape, const Axes& order, DataType type = DataType::float32);
  void add(Step step);

  /// For the step that is added next, which fills `result` as rows of `columns`.
  std::shared_ptr<Epilogue> epilogue_for(const View& result, Index columns) const;

  /// With broadcasting. It joins the epilogue of the step before, where it can. `type` is for a constant.
  View map(Function function, const View& a, const std::optional<View>& b = {},
           const Parameters& parameters = {}, DataType type = DataType::float32);

  /// The same for all of the view's buffer, and once for all views of that. It is not for constants.
  View map_buffer(Function function, const View& view, const Parameters& parameters = {});

  void copy(const View& from, const View& to);

  /// float32 that a step can read.
  static View as_floats(const View& view);

  /// The view itself if it lies densely in that order, and otherwise a copy that does.
  View arranged(const View& view, const Axes& order);
  View reshaped(const View& view, const Shape& shape);
  View concatenated(const std::vector<View>& views, std::size_t axis);
  View joined(const Parts& parts);

  /// Each with its channels side by side, as float32.
  Parts with_channels_last(Parts parts);

  Program finish(std::vector<View> inputs, std::vector<View> outputs);

 private:
  Epilogue* epilogue_of(Index step) const { return step < 0 ? nullptr : steps_[step].epilogue.get(); }
  void add_map(Function function, const Parameters& parameters, const View& out, const View& a,
               const View& b);

  std::vector<Step> steps_;
  std::size_t buffers_ = 0;
  std::map<std::tuple<std::size_t, Function, Parameters>, std::shared_ptr<Buffer>> mapped_;
};

}  // namespace inferry::builtin
