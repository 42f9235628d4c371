// How a YOLO runs with less work: cut at its head maps, resized to the picture's shape, with its boxes
// computed only where a score passes, and its masks or keypoints only for what is reported. Each step is used
// only if it gave the original's answers on a probe.
#pragma once

#include "families/yolo/decoder.h"
#include "graph/specialise.h"
#include "runtime/network.h"

namespace inferry::predict {

struct MapBranch {
  std::size_t map = 0;     ///< Positions among the maps.
  std::size_t scores = 0;  ///< For a branch of boxes.
  TensorInfo features{};
  std::vector<graph::BranchLayer> layers{};
};

enum class MapKind { head, parts, prototypes };

/// What the equivalence check found. It holds for any recipe, so it is cached, and kept in engine files.
struct EquivalenceRecord {
  std::string refusal{};  ///< If set, why the model runs as exported.

  /// Boxes and scores; then `form.apart` maps of mask weights or keypoints, the finest first; then
  /// prototypes.
  std::vector<std::string> maps{};
  families::YoloForm form{};
  std::vector<float> anchors{};
  std::size_t classes = 0;
  bool resizes = false;
  std::vector<MapBranch> branches{};
  bool has_prototypes = false;

  std::size_t head_count() const { return maps.size() - form.apart - (has_prototypes ? 1 : 0); }
  MapKind kind_of(const MapBranch& branch) const;

  /// Whether it leads to one of the maps, and only enlarges on its way to prototypes.
  bool allows(const MapBranch& branch) const;

  /// The recipe for a graph that ends in the maps.
  Recipe applied_to(Recipe recipe) const;
  std::string to_json() const;

  /// Empty for text that this release did not write, which then is checked anew.
  static std::optional<EquivalenceRecord> from_json(const std::string& text);
};

/// A record, applied to one recipe.
class Specialisation {
 public:
  /// `picture` is the model's input, with its own shape.
  Specialisation(EquivalenceRecord record, const Recipe& recipe, TensorInfo picture);

  const EquivalenceRecord& record() const { return record_; }
  const families::YoloDecoder& decoder() const { return decoder_; }

  /// The few sizes that it runs at. Which one a picture gets depends on the picture's size alone.
  const std::vector<Size>& sizes() const { return sizes_; }
  Size size_for(Size picture) const;

  /// Its outputs are the maps, but features instead of the map of a branch.
  runtime::VariantKey main_variant(Size size, std::int64_t batch, runtime::Concurrency concurrency) const;
  runtime::VariantKey branch_variant(const MapBranch& branch, runtime::Concurrency concurrency) const;

  /// Which output of the main variant stands for each map. Several branches may read the same features.
  const std::vector<std::size_t>& output_of_maps() const { return output_of_maps_; }

  /// One sentence for each step that is used.
  std::vector<std::string> steps() const;

 private:
  EquivalenceRecord record_;
  TensorInfo picture_;
  families::YoloDecoder decoder_;
  std::vector<Size> sizes_;
  std::vector<std::string> outputs_;
  std::vector<std::size_t> output_of_maps_;
};

}  // namespace inferry::predict
