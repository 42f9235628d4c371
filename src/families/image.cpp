// Picture to picture: super-resolution, denoising, style transfer and colouring.
#include <cmath>
#include <limits>

#include "core/data/frame.h"
#include "core/error.h"
#include "families/maps/ending.h"
#include "families/maps/probe.h"
#include "families/maps/resampling.h"
#include "kernels/color.h"
#include "kernels/preprocess.h"

namespace inferry::families {
namespace {

/// How a tensor holds pixels, in the terms of a recipe.
struct ImageRange {
  std::string_view name;
  std::array<float, 3> mean;
  std::array<float, 3> deviation;

  Recipe recipe() const { return {.mean = mean, .std = deviation}; }

  /// From 0 for black to 1 for white.
  float level(float value, std::size_t channel) const {
    return (value * deviation[channel] + mean[channel]) / 255;
  }
};

constexpr ImageRange image_unit{"from 0 to 1", {0, 0, 0}, {255, 255, 255}};
constexpr ImageRange image_signed{"from -1 to 1", {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}};
constexpr ImageRange image_bytes{"from 0 to 255", {0, 0, 0}, {1, 1, 1}};

struct ImageDecoder {
  maps::MapShape shape;
  ImageRange range;
  bool is_bgr;
  bool is_luma;  ///< It takes luma and gives luma.

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    const maps::Map map(outputs[0], shape);
    const Rect part = maps::seen_part(transform);
    const auto scaled = [](std::int64_t pixels, int cells, int inputs) {
      return std::max<std::int64_t>((pixels * cells + inputs / 2) / inputs, 1);
    };
    const std::int64_t width = scaled(part.width, map.grid.width, transform.tensor.width);
    const std::int64_t height = scaled(part.height, map.grid.height, transform.tensor.height);
    about("the picture that the model makes", [&] { check_picture_size(width, height); });
    const Size size{static_cast<int>(width), static_cast<int>(height)};

    Tensor pixels = maps::resampled(map, transform, size, kernels::Filter::Kind::smooth_bilinear);
    if (shape.channels == 1) {
      pixels = from_luma(pixels, colours_of(result.picture, transform, size));
    } else {
      to_levels(pixels.values<float>());
    }
    result.map = maps::pixel_map_of(std::move(pixels));
  }

  void to_levels(std::span<float> values) const {
    for (std::size_t at = 0; at < values.size(); at += 3) {
      for (std::size_t i = 0; i < 3; ++i)
        values[at + i] = std::clamp(range.level(values[at + i], i), 0.0F, 1.0F);
      if (is_bgr) std::swap(values[at], values[at + 2]);
    }
  }

  /// What the model saw, as RGB of `size`. Empty where there is no picture, or the model was shown its
  /// colours.
  Frame colours_of(const Frame& picture, const ImageTransform& transform, Size size) const {
    if (!is_luma || picture.empty() || picture.upright_size() != transform.picture) return {};
    ImageTransform enlarging = ImageTransform::stretch(transform.picture, size);
    enlarging.source = transform.source;
    return kernels::to_upright_rgb(picture, enlarging);
  }

  /// Adding the same to R, G and B changes the luma, and keeps Cb and Cr.
  Tensor from_luma(const Tensor& luma, const Frame& colours) const {
    Tensor rgb = Tensor::allocate({.shape = {luma.shape[0], luma.shape[1], 3}});
    const float* in = luma.values<float>().data();
    float* out = rgb.values<float>().data();
    constexpr std::array<std::uint8_t, 3> black{};
    for (std::int64_t y = 0; y < luma.shape[0]; ++y) {
      for (std::int64_t x = 0; x < luma.shape[1]; ++x) {
        const std::uint8_t* colour =
            colours.empty() ? black.data() : colours.planes[0].data + y * colours.planes[0].stride + 3 * x;
        float change = range.level(*in++, 0);
        for (std::size_t i = 0; i < 3; ++i)
          change -= kernels::luma_weights[i] * static_cast<float>(colour[i]) / 255;
        for (std::size_t i = 0; i < 3; ++i)
          *out++ = std::clamp(static_cast<float>(colour[i]) / 255 + change, 0.0F, 1.0F);
      }
    }
    return rgb;
  }
};

/// What became of the test picture in one range.
struct ImageTrial {
  ImageRange input = image_unit;
  ImageRange output = image_unit;
  float likeness = 0;
  float error = std::numeric_limits<float>::infinity();  ///< The root mean square, in levels.

  bool is_faithful() const { return likeness >= 0.9F && error < 0.15F; }
  bool is_alike() const { return likeness >= maps::loose_likeness && error < 0.35F; }
  bool keeps_range() const { return input.mean == output.mean && input.deviation == output.deviation; }
};

ImageTrial try_image_range(const ModelFacts& facts, const maps::MapShape& shape, const ImageRange& input) {
  // Such models are slow, so a small picture is tried first.
  std::vector<Tensor> probed;
  if (facts.has_open_size) probed = maps::probe_blocks(facts, input.recipe(), {128, 128});
  if (probed.empty()) probed = maps::probe_blocks(facts, input.recipe());
  const maps::BlockMeans means = maps::block_means({probed[0], shape});
  const int channels = maps::picture_channels(facts);
  ImageTrial trial{.input = input, .likeness = maps::likeness(means, channels)};

  float least = 0;
  float most = 0;
  for (const auto& channel : means) {
    least = std::min(least, std::ranges::min(channel));
    most = std::max(most, std::ranges::max(channel));
  }
  const ImageRange& plain = most > 8 ? image_bytes : (least < -0.1F ? image_signed : image_unit);
  // A model may also leave its picture normalised as it came.
  for (const ImageRange* output : {&plain, least < -0.1F ? &input : &plain}) {
    float squares = 0;
    for (int channel = 0; channel < shape.channels; ++channel) {
      for (int block = 0; block < std::ssize(means[channel]); ++block) {
        const float miss =
            output->level(means[channel][block], channel) - maps::block_level(block, channel % channels);
        squares += miss * miss;
      }
    }
    const float error = std::sqrt(squares / static_cast<float>(means.size() * means[0].size()));
    if (!(error < trial.error)) continue;
    trial.error = error;
    trial.output = *output;
  }
  return trial;
}

/// Most models give their picture in the range that they take it in, so that is looked for.
ImageTrial best_image_trial(const ModelFacts& facts, const Recipe& stated, const maps::MapShape& shape) {
  const graph::Operation* last = facts.operation_of(facts.outputs[0]);
  std::vector ranges{image_unit, image_bytes};
  if (last != nullptr && last->ends_with("Tanh")) ranges.insert(ranges.begin(), image_signed);
  if (stated.mean || stated.std) {
    const Recipe own = maps::normalisation_of(stated, unit_range());
    ranges = {{stated.std ? "in the range of its input" : "divided by 255", *own.mean, *own.std}};
  }
  std::optional<ImageTrial> best;
  for (const ImageRange& range : ranges) {
    const ImageTrial trial = try_image_range(facts, shape, range);
    if (trial.is_alike() && trial.keeps_range() && !(best && best->is_faithful() && !trial.is_faithful()))
      return trial;
    if (!best || trial.error < best->error - 0.05F) best = trial;
  }
  return best.value();
}

void weigh_image(const ModelFacts& facts, const maps::MapShape& shape, const ImageTrial& trial,
                 Match& match) {
  const graph::Operation* last = facts.operation_of(facts.outputs[0]);
  const bool enlarges = shape.grid.width >= 2 * facts.size.width;
  const bool has_weights =
      last == nullptr || std::ranges::any_of(last->tail(), &graph::Operation::has_weights);
  // A pixel shuffle, a generator's ending, a residual from the input, or the norm of style transfer.
  const bool is_built_for_pictures =
      last != nullptr && has_weights &&
      (enlarges || last->ends_with("DepthToSpace") || last->ends_with("Tanh") || last->ends_with("Input") ||
       facts.traits.ops.contains("InstanceNormalization"));
  if (!trial.is_alike()) {
    maps::doubt(match, "its output does not look like the picture that it was given");
  } else if (!has_weights && !enlarges) {
    maps::doubt(match, "it has no weights, and only passes its input on");
  } else if (is_built_for_pictures && (shape.channels == 3 || enlarges || trial.is_faithful())) {
    match.clue = Clue::graph;
  } else if (trial.is_faithful()) {
    match.clue = Clue::values;
  } else {
    maps::doubt(match, "its output is only loosely like the picture that it was given");
  }
}

/// Each picture keeps its own size, but for a few pixels where the graph halves its sides.
void keep_image_size(const ModelFacts& facts, const maps::MapShape& shape, const Recipe& input,
                     Match& match) {
  for (int multiple = 1; multiple <= 64; multiple *= 2) {
    // Whether halving rounds up or down, one of these sides is odd each time.
    const Size size{128 + multiple, 128 - multiple};
    const std::vector<Tensor> probed = maps::probe_blocks(facts, input, size);
    if (probed.empty()) continue;
    const Size grid = maps::Map(probed[0], shape).grid;
    if (grid.width * facts.size.width != size.width * shape.grid.width ||
        grid.height * facts.size.height != size.height * shape.grid.height)
      continue;
    match.input_size = [multiple](Size picture) {
      const auto up = [&](int side) { return (side + multiple - 1) / multiple * multiple; };
      return Size{up(picture.width), up(picture.height)};
    };
    return;
  }
}

}  // namespace

std::vector<Match> match_image(const ModelFacts& facts, const Recipe& stated) {
  if (!maps::is_open_to(TaskKind::image, stated) || facts.outputs.size() != 1) return {};
  const std::optional<maps::MapShape> shape = maps::shape_of_maps(facts);
  if (!shape || (shape->channels != 1 && shape->channels != 3)) return {};
  const maps::Ending::Kind ending = maps::ending_of(facts, facts.outputs[0]).kind;
  const int channels = maps::picture_channels(facts);
  if (!stated.task && (shape->channels < channels || shape->grid.width < facts.size.width ||
                       ending == maps::Ending::Kind::softmax || ending == maps::Ending::Kind::argmax))
    return {};

  Match match{stated.task ? Clue::metadata : Clue::graph, {.antialias = true, .task = TaskKind::image}};
  match.confirm = [&facts, &stated, channels, shape = *shape](Match& own) {
    const ImageTrial trial = best_image_trial(facts, stated, shape);
    if (!stated.task) weigh_image(facts, shape, trial, own);
    maps::assume_picture(facts, stated, trial.input.recipe(), "a picture", trial.input.name, own);
    if (!trial.is_faithful())
      own.assumptions.push_back(
          fmt::format("is taken to give pixels {}, as it does for a test picture", trial.output.name));
    if (facts.has_open_size && own.clue != Clue::shape)
      keep_image_size(facts, shape, trial.input.recipe(), own);
    own.make = [shape, channels, range = trial.output](const Recipe& recipe) {
      return ImageDecoder{shape, range, channels == 3 && recipe.color == ColorOrder::bgr, channels == 1};
    };
    return true;
  };
  return {match};
}

}  // namespace inferry::families
