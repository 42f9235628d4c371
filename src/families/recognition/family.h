// A family is a kind of model whose outputs inferry can decode. Each is a file NAME.cpp in src/families, with
//
//   std::vector<Match> match_NAME(const ModelFacts& facts, const Recipe& stated);
//
// Every family is asked about every model, so that function logs nothing and changes nothing. It throws only
// where any other family's match would be a guess too, and then names the cure.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "core/data/image_transform.h"
#include "core/data/tensor.h"
#include "families/recognition/metadata.h"
#include "graph/traits.h"

namespace inferry::families {

/// Fills a result from the outputs for one item. All workers share it.
using Decoder =
    std::function<void(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result)>;

/// A value for the model's input as it is, at a point whose x and y are fractions of the picture.
using Pattern = std::function<float(float x, float y, int channel)>;

struct ModelFacts {
  std::string model{};  ///< Its name, for messages.
  std::vector<TensorInfo> inputs{};
  std::vector<Tensor> outputs{};  ///< For one item, with their shapes at `size`, and maybe no data.
  Size size{};                    ///< Empty where it takes no picture.
  graph::Traits traits{};
  Metadata metadata{};

  /// The outputs for a grey picture. It costs an execution, so it is the last resort.
  std::function<const std::vector<Tensor>&()> probe{};

  /// The outputs for a pattern, at `size` or, if that is open, at any. Empty if it does not run at that one.
  std::function<std::vector<Tensor>(Size at, const Pattern& pattern)> probe_with{};

  std::optional<TensorInfo> picture{};  ///< The input that takes it, as it is declared, with its layout.
  bool has_open_size = false;  ///< Nothing fixes `size`, which is only one that runs, so a match may choose.

  /// The last operation before an input's or output's name; null where there is no graph.
  const graph::Operation* operation_of(const TensorInfo& tensor) const {
    return traits.dataflow ? traits.dataflow->find(tensor.name) : nullptr;
  }

  /// See `Traits::origins`; empty where there is no graph.
  std::span<const std::string> origins(const TensorInfo& output) const {
    const auto found = traits.origins.find(output.name);
    return found == traits.origins.end() ? std::span<const std::string>() : found->second;
  }

  bool comes_from(const TensorInfo& output, std::string_view op) const {
    const auto ops = origins(output);
    return !ops.empty() && std::ranges::count(ops, op) == std::ssize(ops);
  }

  /// How many classes its exporter lists, or 0.
  std::size_t exported_classes() const {
    return metadata.from_ultralytics ? metadata.recipe.labels.size() : 0;
  }
};

/// What speaks for a match, the weakest first.
enum class Clue {
  shape,     ///< The outputs' shapes allow it. That is no evidence, so it wins only if the user names it.
  values,    ///< Their values on a probe bear it out.
  grid,      ///< So they do, and an axis has as many cells as grids over the picture have.
  graph,     ///< The operators that compute the outputs are the family's.
  metadata,  ///< The exporter or the user says so.
};

/// One way to feed and decode a model. It accounts for every output and every channel.
struct Match {
  Clue clue = Clue::shape;
  Recipe defaults{};        ///< It drops out if the user states another `task` or `head` than these.
  std::size_t classes = 0;  ///< 0 where the model does not tell.
  std::vector<std::string> assumptions{};  ///< Announced if it wins.

  /// For what takes a probe: called only if no stronger match stands, to complete this one or withdraw it.
  std::function<bool(Match& match)> confirm{};

  /// Called for the winner, with its defaults and labels filled in.
  std::function<Decoder(const Recipe& recipe)> make{};

  /// With `Clue::shape`, what is missing or odd, for the refusal: "its scores are not from 0 to 1".
  std::string doubt{};

  /// Where the size is open: the input's size for a picture, if it is not to be one for all.
  std::function<Size(Size picture)> input_size{};

  /// A top-left letterbox keeps the input's full height, and squeezes what is then too wide.
  bool keeps_height = false;

  /// Like `assumptions`, but of the outputs alone, so one who takes those raw is not told.
  std::vector<std::string> output_assumptions{};
};

/// RGB from 0 to 1.
inline Recipe unit_range() { return {.mean = {{0, 0, 0}}, .std = {{255, 255, 255}}}; }

inline Recipe imagenet_range() {
  return {.mean = {{123.675F, 116.28F, 103.53F}}, .std = {{58.395F, 57.12F, 57.375F}}};
}

}  // namespace inferry::families
