#include "pipeline/watch/assignment.h"

#include <algorithm>
#include <limits>

namespace inferry::pipeline {
namespace {

constexpr std::size_t nobody = std::numeric_limits<std::size_t>::max();

/// The Hungarian method: each row in turn gets a column, along the cheapest chain of displaced rows.
/// Columns past the real ones stand for staying alone, so that there are enough for all rows.
class Matcher {
 public:
  Matcher(const std::vector<float>& gains, std::size_t rows, std::size_t columns)
      : gains_(gains),
        columns_(columns),
        places_(std::max(rows, columns)),
        row_price_(rows),
        place_price_(places_ + 1),
        holder_(places_ + 1, nobody) {}

  double gain(std::size_t row, std::size_t place) const {
    return place < columns_ && gains_[row * columns_ + place] > 0 ? gains_[row * columns_ + place] : 0;
  }
  std::size_t holder(std::size_t place) const { return holder_[place]; }

  void seat(std::size_t row) {
    distance_.assign(places_, std::numeric_limits<double>::infinity());
    came_from_.assign(places_, nobody);
    reached_.assign(places_ + 1, false);
    std::size_t place = places_;  // Where the new row waits.
    holder_[place] = row;
    while (holder_[place] != nobody) place = reach_next(place);
    for (; place != places_; place = came_from_[place]) holder_[place] = holder_[came_from_[place]];
  }

 private:
  std::size_t reach_next(std::size_t from) {
    reached_[from] = true;
    const std::size_t row = holder_[from];
    std::size_t nearest = nobody;
    for (std::size_t place = 0; place < places_; ++place) {
      if (reached_[place]) continue;
      const double cost = -gain(row, place) - row_price_[row] - place_price_[place];
      if (cost < distance_[place]) {
        distance_[place] = cost;
        came_from_[place] = from;
      }
      // Of equals, a free one ends the search. Most gains are 0, so there are many equals.
      if (nearest == nobody || distance_[place] < distance_[nearest] ||
          (distance_[place] == distance_[nearest] && holder_[place] == nobody)) {
        nearest = place;
      }
    }
    const double step = distance_[nearest];
    for (std::size_t place = 0; place <= places_; ++place) {
      if (reached_[place]) {
        row_price_[holder_[place]] += step;
        place_price_[place] -= step;
      } else {
        distance_[place] -= step;
      }
    }
    return nearest;
  }

  const std::vector<float>& gains_;
  std::size_t columns_;
  std::size_t places_;
  std::vector<double> row_price_;
  std::vector<double> place_price_;
  std::vector<std::size_t> holder_;
  std::vector<double> distance_;
  std::vector<std::size_t> came_from_;
  std::vector<bool> reached_;
};

}  // namespace

std::vector<std::pair<std::size_t, std::size_t>> best_pairs(const std::vector<float>& gains,
                                                            std::size_t columns) {
  const std::size_t rows = columns == 0 ? 0 : gains.size() / columns;
  Matcher matcher(gains, rows, columns);
  for (std::size_t row = 0; row < rows; ++row) matcher.seat(row);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t column = 0; column < columns; ++column) {
    const std::size_t row = matcher.holder(column);
    if (row != nobody && matcher.gain(row, column) > 0) pairs.emplace_back(row, column);
  }
  return pairs;
}

}  // namespace inferry::pipeline
