#include "rga_input.h"

#include <cmath>
#include <utility>

#include "core/data/device_pixels.h"
#include "core/error.h"

namespace inferry::rknn {
namespace {

/// From Rockchip's guide to RGA. Pixels, but for the scale.
struct RgaLimits {
  int row_multiple;
  int least_width;
  int most_input_side;
  int most_output_side;
  int most_scale;
};

/// The RK3588 has an RGA2 too, but that reaches only the first 4 GB. So all jobs must suit its RGA3.
RgaLimits limits_of(const Board& board) {
  return board.chip == "rk3588" || board.chip.empty() ? RgaLimits{16, 68, 8176, 8128, 8}
                                                      : RgaLimits{4, 2, 8192, 4096, 16};
}

std::optional<RgaColours> colours_of(const Frame& picture) {
  const bool is_full = picture.range == ColorRange::full;
  if (picture.matrix == ColorMatrix::bt601)
    return is_full ? RgaColours::bt601_full : RgaColours::bt601_limited;
  if (picture.matrix == ColorMatrix::bt709 && !is_full) return RgaColours::bt709_limited;
  return std::nullopt;
}

/// RGA takes no offsets: it finds the chroma after so many rows of luma.
std::optional<RgaExtent> extent_of(const Frame& picture, const RgaLimits& limits) {
  const auto& planes = picture.device->planes;
  const std::int64_t row = planes[0].stride;
  const auto chroma = static_cast<std::int64_t>(planes[1].address);
  if (picture.format != PixelFormat::nv12 || planes[0].address != 0 || planes[1].stride != row ||
      row < picture.size.width || row % limits.row_multiple != 0 || chroma % (2 * row) != 0 ||
      chroma / row < picture.size.height || std::max(row, chroma / row) > limits.most_input_side ||
      picture.size.width % 2 != 0 || picture.size.height % 2 != 0 ||
      planes[1].address * 3 / 2 > picture.device->bytes)
    return std::nullopt;
  return RgaExtent{static_cast<int>(row), static_cast<int>(chroma / row), RgaFormat::nv12};
}

/// In stored pixels. Its edges must be even, and may move for that by up to half a pixel of the tensor's.
std::optional<Rect> source_of(const Frame& picture, const ImageTransform& transform,
                              const RgaLimits& limits) {
  bool fits = true;
  const auto span = [&](double start, double end, int outputs) {
    const auto even = [&](double edge) {
      const double nearest = 2 * std::round(edge / 2);
      fits &= std::abs(nearest - edge) <= 0.5 * (end - start) / outputs;
      return static_cast<int>(nearest);
    };
    const int length = even(end) - even(start);
    fits &= std::min(length, outputs) >= 2 && length <= outputs * limits.most_scale &&
            outputs <= length * limits.most_scale;
    return std::pair{even(start), length};
  };
  const Box& box = transform.source;
  const double stored = 1.0 * picture.size.width / transform.picture.width;
  const auto [x, width] = span(box.x1 * stored, box.x2 * stored, transform.target.width);
  const auto [y, height] = span(box.y1, box.y2, transform.target.height);
  fits &= std::min(width, transform.target.width) >= limits.least_width && x >= 0 && y >= 0 &&
          x + width <= picture.size.width && y + height <= picture.size.height;
  return fits ? std::optional(Rect{x, y, width, height}) : std::nullopt;
}

}  // namespace

RgaInput::Imported::Imported(const Rga& rga, int descriptor, RgaExtent extent)
    : rga_(rga), extent_(extent), handle_(rga.import_buffer(descriptor, &extent)) {
  if (handle_ == 0) fail("RGA's importbuffer_fd failed; this user must be able to open /dev/rga");
}

RgaPicture RgaInput::Imported::as(Size size, RgaFormat format) const {
  return rga_.describe(handle_, size.width, size.height, extent_.row_pixels, extent_.rows, format);
}

RgaInput::RgaInput(const Rga& rga, const Api& api, const Board& board, Handle context, Memory& memory,
                   Tensor pixels)
    : rga_(rga),
      api_(api),
      board_(board),
      context_(context),
      memory_(memory),
      pixels_(std::move(pixels)),
      extent_{static_cast<int>(pixels_.strides[1] / 3), static_cast<int>(pixels_.shape[0] * pixels_.shape[1]),
              RgaFormat::rgb},
      borders_(pixels_.shape[0]),
      earlier_borders_(borders_) {}

void RgaInput::refill() { earlier_borders_ = std::exchange(borders_, decltype(borders_)(borders_.size())); }

void RgaInput::synchronise() const { must(api_.sync_memory, context_, &memory_, Sync::both_ways); }

bool RgaInput::takes(const ImageTransform& transform) const {
  constexpr int cache_line = 64;  // One that an item of the processor's shared would overwrite RGA's.
  const RgaLimits limits = limits_of(board_);
  const bool is_plain = transform.mean == std::array{0.F, 0.F, 0.F} &&
                        transform.deviation == std::array{1.F, 1.F, 1.F} && !transform.antialias;
  return is_plain && pixels_.shape[3] == 3 && memory_.descriptor >= 0 && memory_.offset == 0 &&
         extent_.row_pixels % limits.row_multiple == 0 &&
         std::max(extent_.row_pixels, extent_.rows) <= limits.most_output_side &&
         (pixels_.shape[0] == 1 || pixels_.strides[0] % cache_line == 0);
}

std::int64_t RgaInput::paint(const RgaPicture& all, const Rect& item, const Border& border) {
  synchronise();  // What the processor has left in its cache would later overwrite the picture.
  const Rect& inner = border.around;
  if (inner.width == item.width && inner.height == item.height) return 0;
  // Only RGA2 can fill, so it fails for memory beyond 4 GB.
  can_fill_ = can_fill_ && rga_.fill(all, item, static_cast<int>(0x01010101U * border.level), 1) > 0;
  if (can_fill_) return 0;
  for (int y = 0; y < item.height; ++y) {
    auto* row = static_cast<std::uint8_t*>(pixels_.data) + (item.y + y) * pixels_.strides[1];
    const auto set = [&](std::ptrdiff_t from, std::ptrdiff_t to) {
      std::fill(row + 3 * from, row + 3 * to, border.level);
    };
    const bool crosses_picture = y >= inner.y && y < inner.y + inner.height;
    set(0, crosses_picture ? inner.x : item.width);
    if (crosses_picture) set(inner.x + inner.width, item.width);
  }
  synchronise();
  return 3 * (std::int64_t{item.width} * item.height - std::int64_t{inner.width} * inner.height);
}

bool RgaInput::write(std::size_t item, const Frame& picture, const ImageTransform& transform,
                     std::int64_t& copied) {
  if (picture.memory != MemoryKind::dma_buf || picture.orientation != Orientation::upright ||
      !takes(transform))
    return false;
  const std::optional<RgaColours> colours = colours_of(picture);
  const std::optional<RgaExtent> extent = extent_of(picture, limits_of(board_));
  const std::optional<Rect> source = source_of(picture, transform, limits_of(board_));
  if (!colours || !extent || !source) return false;

  if (!imported_) imported_.emplace(rga_, memory_.descriptor, extent_);
  const Size size = transform.tensor;
  RgaPicture all = imported_->as({size.width, extent_.rows},
                                 transform.color == ColorOrder::bgr ? RgaFormat::bgr : RgaFormat::rgb);
  const Rect whole{0, static_cast<int>(item) * size.height, size.width, size.height};
  const Border border{transform.target, std::clamp(static_cast<int>(std::lround(transform.pad)), 0, 255)};
  if (std::exchange(earlier_borders_.at(item), std::nullopt) != border) copied += paint(all, whole, border);

  // Anew for each frame: a descriptor's number does not tell whether it is still the same buffer.
  const Imported frame(rga_, picture.device->descriptor, *extent);
  all.colours = *colours;
  Rect target = transform.target;
  target.y += whole.y;
  const int status =
      rga_.process(frame.as(picture.size, RgaFormat::nv12), all, {}, *source, target, {}, rga_synchronous);
  if (status <= 0) fail("RGA's improcess failed: {}", one_line(rga_.explain(status)));
  borders_[item] = border;
  return true;
}

}  // namespace inferry::rknn
