#include "pipeline/hiding.h"

#include <algorithm>
#include <cmath>

#include "config/labels.h"
#include "core/data/places.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/text.h"
#include "families/decoding/selection.h"
#include "predict/asked.h"
#include "predict/loaded_model.h"

namespace inferry::pipeline {
namespace {

/// Along an area's longer side. A face is recognised from about three times as many.
constexpr float most_hiding_cells = 6;
constexpr float least_hiding_cell = 8;  // In pixels of the picture.

/// An area, in fractions of the samples that it is drawn on, and the cells that it is cut into.
struct Mosaic {
  std::array<double, 2> from{};
  std::array<double, 2> to{};
  std::array<int, 2> cells{};
};

std::array<int, 2> cells_for(const Box& area) {
  const float width = area.x2 - area.x1;
  const float height = area.y2 - area.y1;
  const float side = std::fmax(std::fmax(width, height) / most_hiding_cells, least_hiding_cell);
  const auto count = [&](float length) {
    return static_cast<int>(std::lround(std::fmin(std::fmax(length / side, 1.0F), most_hiding_cells)));
  };
  return {count(width), count(height)};
}

/// `place` maps a pixel of the picture to fractions of the samples. What is not a number hides all.
template <class Place>
Mosaic mosaic_for(const Box& area, const Place& place) {
  Mosaic mosaic{{1, 1}, {0, 0}, cells_for(area)};
  for (const float x : {area.x1, area.x2}) {
    for (const float y : {area.y1, area.y2}) {
      const std::array<double, 2> at = place(x, y);
      for (const std::size_t axis : {0, 1}) {
        mosaic.from[axis] = std::min(mosaic.from[axis], std::fmax(at[axis], 0.0));
        mosaic.to[axis] = std::max(mosaic.to[axis], std::fmin(at[axis], 1.0));
      }
    }
  }
  return mosaic;
}

/// One plane of a picture, or a map.
template <class Sample>
struct HiddenSamples {
  Sample* data;
  std::ptrdiff_t stride;
  int channels;
  Size size;

  Sample* at(int x, int y) const { return data + y * stride + std::ptrdiff_t{x} * channels; }

  void flatten(int left, int top, int right, int bottom) const {
    std::array<float, 4> sums{};
    float count = 0;
    for (int y = top; y < bottom; y += 1 + (bottom - top) / 16) {
      for (int x = left; x < right; x += 1 + (right - left) / 16) {
        for (int channel = 0; channel < channels; ++channel) sums.at(channel) += at(x, y)[channel];
        ++count;
      }
    }
    if (count == 0) return;
    for (int channel = 0; channel < channels; ++channel) {
      float mean = sums.at(channel) / count;
      // The exact means of cells that move with an object would add up to a finer picture.
      if constexpr (std::is_integral_v<Sample>) mean = std::min(8 * std::round(mean / 8), 255.0F);
      for (int x = left; x < right; ++x) at(x, top)[channel] = static_cast<Sample>(mean);
    }
    for (int y = top + 1; y < bottom; ++y) std::copy(at(left, top), at(right, top), at(left, y));
  }

  void draw(const Mosaic& mosaic) const {
    const auto edge = [&](std::size_t axis, int cell) {
      const int length = axis == 0 ? size.width : size.height;
      const auto start = static_cast<int>(mosaic.from[axis] * length);
      const auto end = static_cast<int>(std::ceil(mosaic.to[axis] * length));
      return start + std::max(end - start, 0) * cell / mosaic.cells[axis];
    };
    for (int row = 0; row < mosaic.cells[1]; ++row) {
      for (int column = 0; column < mosaic.cells[0]; ++column)
        flatten(edge(0, column), edge(1, row), edge(0, column + 1), edge(1, row + 1));
    }
  }
};

void hide_in_map(PixelMap& map, const Box& seen, std::span<const Box> areas) {
  if (map.values.data == nullptr) return;
  using Corners = std::vector<std::array<float, 2>>;
  const Corners corners = map.corners.size() == 4
                              ? map.corners
                              : Corners{{seen.x1, seen.y1}, {seen.x2, seen.y1}, {}, {seen.x1, seen.y2}};
  const auto from_origin = [&](double x, double y) {
    return std::array{x - corners[0][0], y - corners[0][1]};
  };
  const auto cross = [](const auto& a, const auto& b) { return a[0] * b[1] - a[1] * b[0]; };
  const std::array top = from_origin(corners[1][0], corners[1][1]);
  const std::array left = from_origin(corners[3][0], corners[3][1]);
  const double area = cross(top, left) != 0 ? cross(top, left) : std::nan("");
  const auto place = [&](float x, float y) {
    return std::array{cross(from_origin(x, y), left) / area, cross(top, from_origin(x, y)) / area};
  };
  map.values = as_float32(map.values).clone();
  const int channels = map.values.shape.size() == 3 ? 3 : 1;
  const HiddenSamples<float> samples{static_cast<float*>(map.values.data),
                                     std::ptrdiff_t{map.size().width} * channels, channels, map.size()};
  for (const Box& hidden : areas) {
    // A crop may be turned, or be a small part of the area, so its cells are as few as for a square.
    Mosaic mosaic = mosaic_for(hidden, place);
    if (!map.corners.empty()) mosaic.cells.fill(std::min(mosaic.cells[0], mosaic.cells[1]));
    samples.draw(mosaic);
  }
}

void hide_in_crops(std::vector<Detection>& objects, std::span<const Box> areas) {
  for (Detection& object : objects) {
    for (Detection::Crop& crop : object.then) {
      if (crop.map) hide_in_map(*crop.map, object.box, areas);
      hide_in_crops(crop.detections, areas);
    }
  }
}

void add_areas_of(std::span<const Detection> objects, std::span<const std::string> classes,
                  std::vector<Box>& areas) {
  for (const Detection& object : objects) {
    if (families::is_wanted(object.label, object.class_id, classes))
      areas.push_back(area_to_hide(object.box));
    for (const Detection::Crop& crop : object.then) add_areas_of(crop.detections, classes, areas);
  }
}

/// Of a model without labels, only the decoder knows how many classes it has.
bool decodes_class(const predict::Plan& plan, const std::string& name) {
  const Labels& labels = plan.recipe.labels;
  if (classes_called(name, labels, labels.size()).empty()) return false;
  if (!labels.empty() || !plan.decode) return true;
  Recipe only = plan.recipe;
  only.classes = {name};
  try {
    plan.make_decoder(only);
    return true;
  } catch (const UsageError&) {
    return false;
  }
}

std::vector<std::string> object_labels_of(predict::LoadedModel& model) {
  return model.object_labels(model.network().default_concurrency());
}

}  // namespace

Box area_to_hide(const Box& box, float more) {
  const float across = 2 + (0.1F + more) * std::abs(box.x2 - box.x1);
  const float down = 2 + (0.1F + more) * std::abs(box.y2 - box.y1);
  const auto [left, right] = std::minmax(box.x1, box.x2);
  const auto [top, bottom] = std::minmax(box.y1, box.y2);
  return {left - across, top - down, right + across, bottom + down};
}

Frame with_areas_hidden(const Frame& picture, std::span<const Box> areas) {
  if (areas.empty() || picture.empty()) return picture;
  Frame copy = copy_frame(picture.to_host());
  const Size size = copy.upright_size();
  const auto place = [&](float x, float y) {
    return as_stored({1.0 * x / size.width, 1.0 * y / size.height}, copy.orientation);
  };
  std::vector<Mosaic> mosaics;
  double pictures = 0;
  for (const Box& area : areas) {
    Mosaic& mosaic = mosaics.emplace_back(mosaic_for(area, place));
    if (swaps_axes(copy.orientation)) std::swap(mosaic.cells[0], mosaic.cells[1]);
    pictures += (mosaic.to[0] - mosaic.from[0]) * (mosaic.to[1] - mosaic.from[1]);
  }
  if (pictures > 32)
    mosaics = {{{0, 0}, {1, 1}, {4, 4}}};  // A heap of boxes must not stall the other sources.

  const auto formats = plane_formats(copy.format);
  for (std::size_t i = 0; i < formats.size() && formats[i].channels > 0; ++i) {
    const HiddenSamples<std::uint8_t> samples{pixels_of(copy, i),
                                              copy.planes[i].stride,
                                              formats[i].channels,
                                              {formats[i].width(copy.size), formats[i].height(copy.size)}};
    for (const Mosaic& mosaic : mosaics) samples.draw(mosaic);
  }
  return copy;
}

void hide_in_maps(Result& result, const Box& seen, std::span<const Box> areas) {
  if (areas.empty()) return;
  if (result.map) hide_in_map(*result.map, seen, areas);
  hide_in_crops(result.detections, areas);
}

bool finds_class(predict::LoadedModel& model, const std::string& name) {
  const predict::Plan& plan = model.plan();
  if (!finds_objects(plan.recipe.task.value()) && !plan.task.decodes) return false;
  return decodes_class(plan, name) ||
         std::ranges::any_of(object_labels_of(model),
                             [&](const std::string& label) { return lower(label) == lower(name); });
}

void check_hidden_classes(std::span<const std::string> classes,
                          std::span<predict::LoadedModel* const> models) {
  for (const std::string& name : classes) {
    if (std::ranges::any_of(models, [&](predict::LoadedModel* model) { return finds_class(*model, name); }))
      continue;
    std::vector<std::string> labels;
    for (predict::LoadedModel* model : models)
      std::ranges::move(object_labels_of(*model), std::back_inserter(labels));
    fail_usage("blur: no model finds the class {}; {}", quote(name),
               labels.empty() ? "give the number of a detector's class, or the names with --labels"
                              : suggest(name, labels));
  }
}

Recipe asked_for_hiding(const Recipe& model) {
  const Recipe all = predict::unselective(model);
  Recipe asked{.conf = all.conf, .iou = all.iou, .max_detections = all.max_detections, .agnostic = false};
  if (model.classes.empty()) return asked;
  // An empty list would leave the model's own in force.
  asked.classes = model.labels.empty() ? model.classes : model.labels;
  return asked;
}

Frame with_classes_hidden(const Frame& picture, std::span<const Result> results,
                          std::span<const std::string> classes) {
  std::vector<Box> areas;
  for (const Result& result : results) {
    if (!classes.empty()) add_areas_of(result.detections, classes, areas);
  }
  return with_areas_hidden(picture, areas);
}

}  // namespace inferry::pipeline
