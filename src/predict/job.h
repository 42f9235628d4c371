#pragma once

#include <exception>
#include <functional>
#include <span>

#include "core/data/image_transform.h"
#include "inferry/input.h"

namespace inferry::predict {

/// What a stateful model remembers of one source, by input name. Empty stands for zeros.
using State = std::vector<Tensor>;

/// Looks into or changes one job's way through a model, to test what might be wrong with it.
struct Intervention {
  std::optional<Recipe> picture{};  ///< Complete picture keys to use instead. No padding is left out.
  std::function<void(std::span<const Tensor> inputs)> on_inputs{};  ///< The runtime's own, once filled.
  std::function<void(std::vector<Tensor>& outputs)> on_outputs{};   ///< Before they are decoded.
};

/// One input on its way through a model. Afterwards it has a result or an error.
struct Job {
  Input input{};
  State* state = nullptr;  ///< Null for an input that stands alone.
  Result result{};
  std::exception_ptr error{};
  /// The model sees only this of the picture; results are in pixels of the whole.
  std::optional<Rect> region{};
  const Intervention* intervention = nullptr;  ///< Only for a job that is predicted alone.

  /// If there are any, the model sees each of these instead, and what it finds is merged before a cascade.
  /// The first holds the others. Several go with no `state` and no `asked`.
  std::vector<Rect> regions{};

  /// As `Request::recipe`. With one, even if it is empty, `Predictor::reach_down_to` does not apply.
  const Recipe* asked = nullptr;

  /// Classes of the model or of its followers. Whatever the result leaves out, `also_found` gets all that
  /// might be of these, and the objects that were too small for a follower that finds them.
  std::span<const std::string> also_report{};
  std::vector<Detection> also_found{};
  std::vector<Detection> candidates{};  ///< With `also_report`, all that might be an object of any class.
  Box seen{};                           ///< The part of the picture that the model saw.

  /// If set, a cascade passes over the objects for which it is false, since nobody will see them.
  std::function<bool(const Detection&)> is_wanted{};

  /// Set while the input is an object's crop. It gives the job the whole picture, and its result in those
  /// pixels.
  std::function<void(Job&)> unwarp{};

  bool looks_at_inputs() const { return intervention != nullptr && intervention->on_inputs; }
  bool wants_raw() const { return asked != nullptr && asked->task == TaskKind::raw; }
};

/// Adds the work on a tile or a crop to that on its picture.
inline void operator+=(Timing& whole, const Timing& part) {
  whole.preprocess += part.preprocess;
  whole.execute += part.execute;
  whole.decode += part.decode;
  whole.copied_bytes += part.copied_bytes;
}

}  // namespace inferry::predict
