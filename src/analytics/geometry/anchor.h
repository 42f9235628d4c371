// Where an object is taken to be, and how sure that is.
#pragma once

#include <algorithm>
#include <complex>

#include "inferry/counting.h"
#include "inferry/result.h"

namespace inferry::pipeline {

/// In pixels, so that distances are the same in every direction.
using Position = std::complex<double>;

inline double dot_product(Position a, Position b) { return (std::conj(a) * b).real(); }
inline double cross_product(Position a, Position b) { return (std::conj(a) * b).imag(); }

inline Position position_of(const std::array<double, 2>& fractions, Size picture) {
  return {fractions[0] * picture.width, fractions[1] * picture.height};
}

inline std::array<double, 2> fractions_of(Position position, Size picture) {
  return {position.real() / picture.width, position.imag() / picture.height};
}

/// It lies within the picture, so that a box that the edge cuts off is in a zone that reaches the edge.
inline Position anchor_of(const Box& box, CountBy part, Size picture) {
  const auto within = [](double value, int side) {
    return std::clamp(value, 1e-6 * side, (1 - 1e-6) * side);
  };
  const double y = part == CountBy::foot ? box.y2 : part == CountBy::top ? box.y1 : (box.y1 + box.y2) / 2;
  return {within((box.x1 + box.x2) / 2, picture.width), within(y, picture.height)};
}

/// How far a box may seem to move in that direction while its object stands still. A detector's error grows
/// with the box, and is no less than a few pixels of its own input.
inline double jitter_of(const Box& box, Position direction, Size picture) {
  const double length = std::abs(direction);
  const Position across(direction.real() * (box.x2 - box.x1), direction.imag() * (box.y2 - box.y1));
  return std::max(length > 0 ? 0.15 * std::abs(across) / length : 0,
                  0.005 * std::max(picture.width, picture.height));
}

}  // namespace inferry::pipeline
