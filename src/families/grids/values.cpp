#include "families/grids/values.h"

#include <algorithm>
#include <cmath>

#include "families/decoding/selection.h"
#include "kernels/peaks.h"

namespace inferry::families::grids {
namespace {

using kernels::Matrix;

double mean_over_values(const Parts& parts, const std::function<double(float)>& measure) {
  double total = 0;
  std::int64_t count = 0;
  for (const Matrix& part : parts) {
    count += part.cells * part.channels;
    for (std::int64_t row = 0; row < part.cells; ++row) {
      for (std::int64_t channel = 0; channel < part.channels; ++channel)
        total += measure(part.at(row, channel));
    }
  }
  return count == 0 ? 0 : total / static_cast<double>(count);
}

/// Runtimes often give a quantized output as floats. All are then multiples of the least after 0.
float quantization_step(const Parts& probabilities) {
  if (!is_float(probabilities[0].type)) return probabilities[0].quantization.scale;
  float least = 1;
  const double zeros = mean_over_values(probabilities, [&](float value) {
    if (value > 0) least = std::min(least, value);
    return value == 0 ? 1 : 0;
  });
  if (zeros == 0 || least >= 0.1F) return 0;
  const double between_steps = mean_over_values(probabilities, [&](float value) {
    return std::abs(std::remainder(value, least)) > 0.15F * least ? 1 : 0;
  });
  return between_steps == 0 ? least : 0;
}

}  // namespace

Parts channel_range(Parts parts, std::int64_t first, std::int64_t count) {
  for (Matrix& part : parts) part = part.channel_range(first, count);
  return parts;
}

float sum_of_row(const Matrix& part, std::int64_t row) {
  float total = 0;
  for (std::int64_t channel = 0; channel < part.channels; ++channel) total += part.at(row, channel);
  return total;
}

double share_of_rows(const Parts& parts, const std::function<bool(const Matrix&, std::int64_t)>& test) {
  std::int64_t passed = 0;
  std::int64_t count = 0;
  for (const Matrix& part : parts) {
    count += part.cells;
    for (std::int64_t row = 0; row < part.cells; ++row) passed += test(part, row) ? 1 : 0;
  }
  return count == 0 ? 0 : static_cast<double>(passed) / static_cast<double>(count);
}

bool are_mostly_within(const Parts& parts, float least, float most) {
  return mean_over_values(parts, [&](float value) { return value >= least && value <= most ? 1 : 0; }) >= 0.9;
}

bool are_probabilities(const Parts& parts) {
  // Quantization can round one up past 1.
  return mean_over_values(parts, [](float value) { return value > -0.01F && value < 1.1F ? 0 : 1; }) == 0;
}

bool are_logits(const Parts& parts) {
  return share_of_rows(parts, [](const Matrix& part, std::int64_t row) {
           return kernels::peak_of(part, row).value < -0.5F;
         }) > 0.75;
}

bool are_idle(const Parts& parts) {
  for (std::int64_t channel = 0; channel < parts[0].channels; ++channel) {
    if (!(mean_over_values(channel_range(parts, channel, 1), std::identity{}) < 0.3)) return false;
  }
  return true;
}

bool are_softmaxed(const Parts& parts) {
  if (!are_probabilities(parts)) return false;
  const float rounding = quantization_step(parts) * static_cast<float>(parts[0].channels) / 2;
  const float slack = std::min(0.05F + rounding, 0.9F);
  const double filled =
      share_of_rows(parts, [](const Matrix& part, std::int64_t row) { return sum_of_row(part, row) > 0; });
  const double whole = share_of_rows(parts, [&](const Matrix& part, std::int64_t row) {
    return std::abs(sum_of_row(part, row) - 1) <= slack;
  });
  return whole > 0.9 * filled;
}

bool are_corners(const Parts& boxes) {
  const double filled = share_of_rows(boxes, [](const Matrix& part, std::int64_t row) {
    const Box box = box_in(part, row, true);
    return box.x1 != 0 || box.y1 != 0 || box.x2 != 0 || box.y2 != 0;
  });
  const double ordered = share_of_rows(boxes, [](const Matrix& part, std::int64_t row) {
    const Box box = box_in(part, row, true);
    return box.x2 > box.x1 && box.y2 > box.y1;
  });
  return ordered > 0.9 * filled;
}

bool follows_rows(const Parts& parts, std::int64_t channel) {
  // In a table of several grids, the finest has over half of the rows.
  const Matrix& part = parts[0];
  const std::int64_t rows = part.cells / 2;
  if (rows < 8) return false;
  const double mean = mean_over_values({part.cell_range(0, rows).channel_range(channel, 1)}, std::identity{});
  double covariance = 0;
  double value_variance = 0;
  double row_variance = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    const double place = static_cast<double>(row) - static_cast<double>(rows - 1) / 2;
    const double value = part.at(row, channel) - mean;
    covariance += place * value;
    value_variance += value * value;
    row_variance += place * place;
  }
  return covariance > 0.9 * std::sqrt(value_variance * row_variance);
}

}  // namespace inferry::families::grids
