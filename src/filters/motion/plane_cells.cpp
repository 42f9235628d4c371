#include "filters/motion/plane_cells.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace inferry::pipeline {
namespace {

using CellSums = std::span<const std::int16_t>;

constexpr int cell_side = 8;
constexpr std::array<int, 2> rows_read{1, 5};
constexpr float level = 16;  // What one grey level adds to a cell.

// A cell has changed if it differs by so many deviations of the noise, but within these bounds.
constexpr float deviations = 5.5F;
constexpr float least_change = 8 * level;
constexpr float most_noise = 24 * level;

// Beyond these, other light is no flicker, and may show other objects.
constexpr float most_gain = 1.35F;
constexpr float most_shift = 32 * level;

/// Black and white do not follow the light.
bool is_clipped(float cell) { return std::abs(cell - 125 * level) > 105 * level; }

/// Adds the bytes of two words in pairs, and then the pairs, since no portable instruction does so.
std::int16_t sum_of_bytes(const std::uint8_t* upper, const std::uint8_t* lower) {
  constexpr std::uint64_t evens = 0x00FF00FF00FF00FF;
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::memcpy(&a, upper, sizeof(a));
  std::memcpy(&b, lower, sizeof(b));
  std::uint64_t sums = (a & evens) + (a >> 8 & evens) + (b & evens) + (b >> 8 & evens);
  sums += sums >> 32;
  return static_cast<std::int16_t>((sums + (sums >> 16)) & 0xFFFF);
}

std::int16_t largest_difference(CellSums now, CellSums kept) {
  std::int16_t largest = 0;
  for (std::size_t i = 0; i < now.size(); ++i) {
    const auto difference = static_cast<std::int16_t>(now[i] - kept[i]);
    largest = std::max(largest, std::max(difference, static_cast<std::int16_t>(-difference)));
  }
  return largest;
}

/// The gain and offset that best turn `kept` into `now`. Each row has its own, since a rolling shutter makes
/// bands of a lamp's flicker.
std::array<float, 2> change_of_light(CellSums now, CellSums kept) {
  double count = 0;
  double sum_now = 0;
  double sum_kept = 0;
  double products = 0;
  double squares = 0;
  for (std::size_t i = 0; i < now.size(); i += 1 + now.size() / 32) {
    if (is_clipped(now[i]) || is_clipped(kept[i])) continue;
    ++count;
    sum_now += now[i];
    sum_kept += kept[i];
    products += now[i] * kept[i];
    squares += kept[i] * kept[i];
  }
  if (count == 0) return {1, 0};
  const double prior = count * 4 * level * 4 * level;  // A flat row tells no gain.
  const double gain = std::clamp<double>(
      (products - sum_now * sum_kept / count + prior) / (squares - sum_kept * sum_kept / count + prior),
      1 / most_gain, most_gain);
  const double shift = std::clamp<double>((sum_now - sum_kept) / count, -most_shift, most_shift);
  return {static_cast<float>(gain), static_cast<float>(shift + (1 - gain) * sum_kept / count)};
}

/// One for each cell that has changed, and two if by twice the threshold.
int evidence_in_row(CellSums now, CellSums kept, float threshold) {
  if (largest_difference(now, kept) <= threshold) return 0;
  const auto [gain, offset] = change_of_light(now, kept);
  int evidence = 0;
  for (std::size_t i = 0; i < now.size(); ++i) {
    const float cell = now[i];
    const float before = kept[i];
    const float rest = std::abs(cell - (gain * before + offset));
    // Without branches, so that the loop is vectorised.
    const int counts = int{!is_clipped(cell)} | int{std::abs(cell - before) > threshold};
    evidence += counts * (int{rest > threshold} + int{rest > 2 * threshold});
  }
  return evidence;
}

}  // namespace

PlaneCells::PlaneCells(const PlaneFormat& format, Size picture, std::span<const Outline> masks)
    : columns_(format.width(picture) * format.channels / cell_side),
      rows_(format.height(picture) / cell_side),
      now_(columns_ * rows_),
      kept_(now_) {
  for (const Outline& mask : masks)
    add_mask(mask, format.width(picture) * format.channels, format.height(picture));
}

void PlaneCells::add_mask(const Outline& mask, int row_bytes, int height) {
  for (std::size_t row = 0; row < rows_; ++row) {
    for (const int within : rows_read) {
      const double y = (static_cast<double>(row) * cell_side + within + 0.5) / height;
      std::vector<double> crossings;  // In cells.
      std::array<double, 2> from = mask.back();
      for (const std::array<double, 2>& to : mask) {
        if ((from[1] > y) != (to[1] > y))
          crossings.push_back(std::lerp(from[0], to[0], (y - from[1]) / (to[1] - from[1])) * row_bytes /
                              cell_side);
        from = to;
      }
      std::ranges::sort(crossings);
      for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
        const std::size_t end = std::min(static_cast<std::size_t>(std::ceil(crossings[i + 1])), columns_);
        const auto first = static_cast<std::size_t>(crossings[i]);
        if (first < end) masked_.push_back({row * columns_ + first, end - first});
      }
    }
  }
}

void PlaneCells::read(const Plane& plane) {
  const std::size_t columns = columns_;
  for (std::size_t row = 0; row < rows_; ++row) {
    const std::uint8_t* top = plane.data + static_cast<std::ptrdiff_t>(row) * cell_side * plane.stride;
    const std::uint8_t* upper = top + rows_read[0] * plane.stride;
    const std::uint8_t* lower = top + rows_read[1] * plane.stride;
    std::int16_t* cells = now_.data() + row * columns;
    for (std::size_t i = 0; i < columns; ++i)
      cells[i] = sum_of_bytes(upper + i * cell_side, lower + i * cell_side);
  }
  for (const auto& [first, length] : masked_) std::fill_n(now_.data() + first, length, 0);
}

/// Light changes neighbours alike, and movement only a few of them, so their median difference is the
/// noise's.
float PlaneCells::threshold() const {
  std::vector<int> differences;
  differences.reserve(512);
  for (std::size_t i = 1; i < now_.size(); i += (now_.size() / 256) | 1) {
    if (now_[i] == 0 || now_[i - 1] == 0) continue;
    differences.push_back(std::abs(now_[i] - kept_[i] - now_[i - 1] + kept_[i - 1]));
  }
  if (differences.empty()) return least_change;
  const auto median = differences.begin() + std::ssize(differences) / 2;
  std::ranges::nth_element(differences, median);
  constexpr float deviation_by_median = 1.05F;  // Of one cell, for Gaussian noise.
  return std::clamp(deviations * deviation_by_median * static_cast<float>(*median), least_change, most_noise);
}

bool PlaneCells::has_changed() const {
  const float least = threshold();
  int evidence = 0;
  for (std::size_t first = 0; first < now_.size() && evidence < 2; first += columns_)
    evidence += evidence_in_row({now_.data() + first, columns_}, {kept_.data() + first, columns_}, least);
  return evidence >= 2;
}

}  // namespace inferry::pipeline
