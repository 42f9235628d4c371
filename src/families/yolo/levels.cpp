#include "families/yolo/levels.h"

#include <algorithm>
#include <map>

namespace inferry::families {
namespace {

using kernels::Matrix;
using Strides = std::vector<int>;

int cells_along(int pixels, int stride) { return (pixels + stride - 1) / stride; }

std::int64_t cells_in(Size size, int stride) {
  return std::int64_t{cells_along(size.width, stride)} * cells_along(size.height, stride);
}

/// The run of doubling strides whose grids have that many cells in all; empty if there is none.
Strides strides_with(std::int64_t cells, Size size) {
  for (const int finest : {8, 4, 16}) {
    Strides strides;
    std::int64_t total = 0;
    for (int stride = finest; stride <= 128; stride *= 2) {
      strides.push_back(stride);
      total += cells_in(size, stride);
      if (total == cells && strides.size() > 1) return strides;
    }
  }
  return {};
}

/// From channels that hold box, objectness (but for YOLOv8), scores and parts, in that order. YOLOv5-face has
/// its landmarks before the scores.
std::optional<Level> split_channels(const YoloForm& form, const Matrix& all) {
  const int objectness = form.head == Head::yolov8 ? 0 : 1;
  const std::int64_t classes = all.channels - form.box_channels - objectness - form.parts;
  if (classes < 1) return std::nullopt;
  const bool parts_first = form.head == Head::yolov5face;
  const std::int64_t rest = form.box_channels + objectness;
  return Level{all.channel_range(0, form.box_channels), all.channel_range(form.box_channels, objectness),
               all.channel_range(rest + (parts_first ? form.parts : 0), classes),
               all.channel_range(rest + (parts_first ? 0 : classes), form.parts)};
}

/// From one tensor for each of box and scores, and maybe one of a single channel: YOLOX's objectness, or the
/// sum of scores. With one class, the former comes before the scores and the latter after them.
std::optional<Level> join_parts(const YoloForm& form, std::vector<Matrix> parts) {
  if (parts.size() == 1) return split_channels(form, parts[0]);
  if (parts.size() > 3 || form.parts > 0 || (form.head != Head::yolov8 && form.head != Head::yolox))
    return std::nullopt;
  auto boxes = std::ranges::find(parts, form.box_channels, &Matrix::channels);
  if (form.boxes_last && boxes != parts.end())
    boxes = std::ranges::find(boxes + 1, parts.end(), form.box_channels, &Matrix::channels);
  if (boxes == parts.end()) return std::nullopt;
  Level level{*boxes};
  parts.erase(boxes);
  if (parts.size() == 2) {
    std::size_t single = form.head == Head::yolox ? 0 : 1;
    if (parts[single].channels != 1) single = 1 - single;
    if (parts[single].channels != 1) return std::nullopt;
    (form.head == Head::yolox ? level.objectness : level.sums) = parts[single];
    level.scores = parts[1 - single];
    return level;
  }
  level.scores = parts[0];
  return form.head == Head::yolov8 ? std::optional(level) : std::nullopt;
}

/// The two ways to see a tensor that has at most two long axes as cells by channels.
std::vector<Matrix> flat_views(const Tensor& tensor) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] != 1) axes.push_back(axis);
  }
  if (axes.size() == 1 && axes[0] != 0) return {Matrix::of(tensor, 0, axes[0], axes[0])};
  if (axes.size() != 2) return {};
  return {Matrix::of(tensor, axes[0], axes[1], axes[1]), Matrix::of(tensor, axes[1], axes[0], axes[0])};
}

std::optional<Level> flat_level(const YoloForm& form, std::span<const Tensor> outputs, std::int64_t cells) {
  std::vector<Matrix> parts;
  for (const Tensor& output : outputs) {
    const auto views = flat_views(output);
    const auto view = std::ranges::find(views, cells, &Matrix::cells);
    if (view == views.end()) return std::nullopt;
    parts.push_back(*view);
  }
  return join_parts(form, parts);
}

/// Whether its rows and columns are those of the picture, or every so many of them. At some sizes, one side
/// of such a map is as long as grids have cells.
bool covers_picture(const Matrix& view, Size size) {
  return size.height % view.channels == 0 && view.channels * size.width == view.cells * size.height;
}

std::optional<YoloLevels> arrange_flat(const YoloForm& form, std::span<const Tensor> outputs, Size size) {
  const auto views = flat_views(outputs[0]);
  if (!form.named && views.size() == 2 && covers_picture(views[0], size)) return std::nullopt;
  for (const Matrix& view : views) {
    const Strides strides =
        strides_with(view.cells % form.anchors == 0 ? view.cells / form.anchors : 0, size);
    const auto all = strides.empty() ? std::nullopt : flat_level(form, outputs, view.cells);
    if (!all) continue;
    YoloLevels arranged{{}, true, outputs.size() > 1};
    std::int64_t first = 0;
    for (const int stride : strides) {
      const std::int64_t cells = cells_in(size, stride);
      for (int anchor = 0; anchor < form.anchors; ++anchor, first += cells) {
        arranged.levels.push_back(
            {all->boxes.cell_range(first, cells), all->objectness.cell_range(first, cells),
             all->scores.cell_range(first, cells), all->parts.cell_range(first, cells), stride,
             cells_along(size.width, stride), static_cast<int>(arranged.levels.size()),
             all->sums.cell_range(first, cells)});
      }
    }
    return arranged;
  }
  if (!form.named || views.empty() || form.box_channels != 4) return std::nullopt;
  const auto all = flat_level(form, outputs, std::ranges::max(views, {}, &Matrix::cells).cells);
  return all ? std::optional(YoloLevels{{*all}, true, outputs.size() > 1}) : std::nullopt;
}

using Grids = std::map<int, std::vector<const Tensor*>>;

/// The outputs by stride; empty unless all are grids over the picture in that layout.
Grids grids_of(std::span<const Tensor> outputs, Size size, bool channels_last) {
  Grids grids;
  for (const Tensor& output : outputs) {
    if ((output.shape.size() != 4 && output.shape.size() != 5) || output.shape[0] != 1) return {};
    const std::size_t rows = output.shape.size() - (channels_last ? 3 : 2);
    int stride = 4;
    while (output.shape[rows] != cells_along(size.height, stride) ||
           output.shape[rows + 1] != cells_along(size.width, stride)) {
      if ((stride *= 2) > 128) return {};
    }
    grids[stride].push_back(&output);
  }
  return grids;
}

/// One anchor's share of a grid. The anchors have an axis of their own, or take turns in the channels.
std::optional<Matrix> anchor_view(const Tensor& grid, bool channels_last, int anchor, int anchors) {
  const std::size_t last = grid.shape.size() - 1;
  Matrix view =
      channels_last ? Matrix::of(grid, last, last - 2, last - 1) : Matrix::of(grid, last - 2, last - 1, last);
  if (grid.shape.size() == 5) {
    if (grid.shape[1] != anchors) return std::nullopt;
    view.data += anchor * grid.strides[1];
    return view;
  }
  if (view.channels % anchors != 0) return std::nullopt;
  return view.channel_range(anchor * (view.channels / anchors), view.channels / anchors);
}

std::optional<YoloLevels> arrange_grids(const YoloForm& form, std::span<const Tensor> outputs, Size size,
                                        bool channels_last) {
  const Grids grids = grids_of(outputs, size, channels_last);
  if (grids.size() < (form.named ? 1U : 2U)) return std::nullopt;
  YoloLevels arranged{{}, false, outputs.size() > grids.size()};
  for (const auto& [stride, tensors] : grids) {
    for (int anchor = 0; anchor < form.anchors; ++anchor) {
      std::vector<Matrix> parts;
      for (const Tensor* tensor : tensors) {
        const auto view = anchor_view(*tensor, channels_last, anchor, form.anchors);
        if (!view) return std::nullopt;
        parts.push_back(*view);
      }
      auto level = join_parts(form, parts);
      if (!level) return std::nullopt;
      level->stride = stride;
      level->columns = cells_along(size.width, stride);
      level->anchor = static_cast<int>(arranged.levels.size());
      arranged.levels.push_back(*level);
      const Level& finest = arranged.levels[0];
      if (level->scores.channels != finest.scores.channels || level->sums.channels != finest.sums.channels)
        return std::nullopt;
    }
  }
  return arranged;
}

/// From one output with the cells of all grids on its first or its last axis, and channels on the others.
bool attach_list(const Tensor& list, YoloLevels& arranged) {
  std::int64_t cells = 0;
  for (const Level& level : arranged.levels) cells += level.scores.cells;
  const std::size_t last = list.shape.size() - 1;
  if (list.shape.size() < 3 || cells == 0 || (list.shape[last] != cells && list.shape[1] != cells))
    return false;
  Matrix all =
      list.shape[last] == cells ? Matrix::of(list, last - 1, last, last) : Matrix::of(list, last, 1, 1);
  all.channels = static_cast<std::int64_t>(list.element_count()) / cells;
  std::int64_t first = 0;
  for (Level& level : arranged.levels) {
    level.parts = all.cell_range(first, level.scores.cells);
    first += level.scores.cells;
  }
  return true;
}

bool attach_grids(const YoloForm& form, const Grids& grids, bool channels_last, YoloLevels& arranged) {
  for (Level& level : arranged.levels) {
    const auto grid = grids.find(level.stride);
    const auto view = grid == grids.end() ? std::nullopt
                                          : anchor_view(*grid->second[0], channels_last,
                                                        level.anchor % form.anchors, form.anchors);
    if (!view || view->channels != form.parts) return false;
    level.parts = *view;
  }
  return true;
}

std::optional<YoloLevels> arrange_apart(const YoloForm& form, std::span<const Tensor> outputs, Size size) {
  const YoloForm head{form.head, form.box_channels, form.anchors, 0, form.named, 0, form.boxes_last};
  std::optional<YoloLevels> arranged = arrange(head, outputs.first(outputs.size() - form.apart), size);
  if (!arranged) return std::nullopt;
  const auto parts = outputs.last(form.apart);
  const bool attached = (parts.size() == 1 && attach_list(parts[0], *arranged)) ||
                        attach_grids(form, grids_of(parts, size, false), false, *arranged) ||
                        attach_grids(form, grids_of(parts, size, true), true, *arranged);
  return attached && arranged->levels[0].parts.channels == form.parts ? arranged : std::nullopt;
}

}  // namespace

std::optional<YoloLevels> arrange(const YoloForm& form, std::span<const Tensor> outputs, Size size) {
  const auto is_empty = [](const Tensor& output) { return output.element_count() == 0; };
  if (std::ssize(outputs) <= form.apart || std::ranges::any_of(outputs, is_empty)) return std::nullopt;
  if (form.apart > 0) return arrange_apart(form, outputs, size);
  for (const bool channels_last : {false, true}) {
    if (auto arranged = arrange_grids(form, outputs, size, channels_last)) return arranged;
  }
  return arrange_flat(form, outputs, size);
}

}  // namespace inferry::families
