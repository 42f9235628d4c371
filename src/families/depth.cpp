// Monocular depth: one number for each cell, which is a distance or its inverse.
#include "families/maps/ending.h"
#include "families/maps/probe.h"
#include "families/maps/resampling.h"

namespace inferry::families {
namespace {

struct DepthDecoder {
  maps::MapShape shape;

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    const Rect part = maps::seen_part(transform);
    Tensor values = maps::resampled({outputs[0], shape}, transform, {part.width, part.height},
                                    kernels::Filter::Kind::bilinear);
    values.shape.pop_back();
    set_dense_strides(values);
    result.map = maps::pixel_map_of(std::move(values));
  }
};

/// A metric model's sigmoid is multiplied by its greatest distance, and a mask's by 255 if at all.
bool ends_as_depth(const maps::Ending& ending) {
  using Kind = maps::Ending::Kind;
  return ending.layer != nullptr && ((ending.kind == Kind::rectifier && ending.gain > 0) ||
                                     (ending.kind == Kind::sigmoid && ending.gain > 1 && ending.gain < 250));
}

/// Quantization takes the place of a ReLU.
bool may_hide_depths_relu(const ModelFacts& facts, const maps::Ending& ending) {
  return ending.kind == maps::Ending::Kind::unknown ||
         (ending.kind == maps::Ending::Kind::linear && facts.traits.ops.contains("QuantizeLinear"));
}

void weigh_depth(const ModelFacts& facts, const maps::Ending& ending, const maps::Map& map, Match& match) {
  if (maps::picture_channels(facts) == 1 && maps::likeness(maps::block_means(map), 1) >= maps::loose_likeness)
    return maps::doubt(match, "its map follows the brightness of its input, as a picture does");
  if (ends_as_depth(ending)) return;
  const maps::Survey values(map);
  // Only a graph can show that small values are no probabilities.
  const float least_peak = ending.kind == maps::Ending::Kind::unknown ? 1.1F : 0;
  const bool are_distances = values.min >= 0 && values.max > std::max(values.min, least_peak);
  match.clue = Clue::values;
  if (!are_distances || values.is_whole || values.is_coherent < 0.8F)
    maps::doubt(match, "its values are not clearly smooth distances");
}

/// A vision transformer drops the pixels beyond its last whole patch. Depth Anything's have 14, and it is
/// trained at 518.
void fit_depth_patches(const ModelFacts& facts, const maps::MapShape& shape, Match& match) {
  constexpr int patch = 14;
  constexpr Size trained{37 * patch, 37 * patch};
  if (facts.has_open_size && facts.size.width % patch != 0 &&
      shape.grid.width == facts.size.width / patch * patch)
    match.input_size = [=](Size /*picture*/) { return trained; };
}

}  // namespace

std::vector<Match> match_depth(const ModelFacts& facts, const Recipe& stated) {
  if (!maps::is_open_to(TaskKind::depth, stated) || facts.outputs.size() != 1) return {};
  const std::optional<maps::MapShape> shape = maps::shape_of_maps(facts);
  if (!shape || shape->channels != 1) return {};
  const maps::Ending ending = maps::ending_of(facts, facts.outputs[0]);
  // Coarser maps are of density or heat.
  if (!stated.task && (!shape->is_as_fine_as(2, facts.size) || shape->grid.width > facts.size.width ||
                       ending.kind == maps::Ending::Kind::argmax))
    return {};

  Match match{stated.task ? Clue::metadata : Clue::graph, {.task = TaskKind::depth}};
  const bool is_grey = maps::picture_channels(facts) == 1;
  const Recipe usual = is_grey ? unit_range() : imagenet_range();
  maps::assume_picture(facts, stated, usual, "depth or its inverse",
                       is_grey ? "from 0 to 1" : "with ImageNet's mean and deviation", match);
  fit_depth_patches(facts, *shape, match);
  match.make = [shape = *shape](const Recipe& /*recipe*/) { return DepthDecoder{shape}; };
  if (stated.task) return {match};
  if (!ends_as_depth(ending) && !may_hide_depths_relu(facts, ending)) {
    maps::doubt(match, "it does not end in a layer with a ReLU, as models of depth do");
    return {match};
  }
  match.confirm = [&facts, ending, shape = *shape,
                   input = maps::normalisation_of(stated, usual)](Match& own) {
    const std::vector<Tensor> probed = maps::probe_blocks(facts, input);
    weigh_depth(facts, ending, {probed[0], shape}, own);
    return true;
  };
  return {match};
}

}  // namespace inferry::families
