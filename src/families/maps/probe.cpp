#include "families/maps/probe.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

namespace inferry::families::maps {
namespace {

constexpr int block_count = blocks_a_side * blocks_a_side;

struct Ranking {
  float best = -std::numeric_limits<float>::infinity();
  float second = -std::numeric_limits<float>::infinity();
  float worst = std::numeric_limits<float>::infinity();
  float sum = 0;
  std::int64_t winner = 0;
  bool is_whole = true;
};

Ranking ranking_of(const kernels::Matrix& values, std::int64_t cell) {
  Ranking ranking;
  for (std::int64_t channel = 0; channel < values.channels; ++channel) {
    const float value = values.at(cell, channel);
    if (value > ranking.best) ranking.winner = channel;
    ranking.second = std::max(ranking.second, std::min(ranking.best, value));
    ranking.best = std::max(ranking.best, value);
    ranking.worst = std::min(ranking.worst, value);
    ranking.sum += value;
    ranking.is_whole &= value == std::floor(value);
  }
  return ranking;
}

}  // namespace

float block_level(int block, int channel) {
  // As in a photo, the channels share most of their brightness.
  static const auto levels = [] {
    std::array<std::array<float, 3>, block_count> all{};
    std::mt19937 engine(1);
    const auto noise = [&] { return static_cast<float>(engine() % 201) / 100 - 1; };
    for (std::array<float, 3>& colour : all) {
      const float brightness = 0.5F + 0.32F * noise();
      for (float& level : colour) level = brightness + 0.14F * noise();
    }
    return all;
  }();
  return levels.at(block).at(channel);
}

std::vector<Tensor> probe_blocks(const ModelFacts& facts, const Recipe& normalisation, Size size) {
  if (!facts.probe_with) return {};
  return facts.probe_with(size, [&](float x, float y, int channel) {
    const auto place = [](float at) {
      return std::clamp(static_cast<int>(at * blocks_a_side), 0, blocks_a_side - 1);
    };
    const float level = block_level(place(y) * blocks_a_side + place(x), channel);
    return (255 * level - normalisation.mean.value()[channel]) / normalisation.std.value()[channel];
  });
}

std::vector<Tensor> probe_blocks(const ModelFacts& facts, const Recipe& normalisation) {
  const std::vector<Tensor> outputs = probe_blocks(facts, normalisation, facts.size);
  return outputs.empty() ? facts.probe() : outputs;
}

BlockMeans block_means(const Map& map) {
  const auto middle = [](int place, int cells) {
    const int first = (4 * place + 1) * cells / (4 * blocks_a_side);
    return std::pair{first, std::max((4 * place + 3) * cells / (4 * blocks_a_side), first + 1)};
  };
  BlockMeans means(map.values.channels);
  for (int channel = 0; channel < map.values.channels; ++channel) {
    for (int block = 0; block < block_count; ++block) {
      const auto [left, right] = middle(block % blocks_a_side, map.grid.width);
      const auto [top, bottom] = middle(block / blocks_a_side, map.grid.height);
      double sum = 0;
      for (int y = top; y < bottom; ++y) {
        for (int x = left; x < right; ++x) sum += map.at(x, y, channel);
      }
      means[channel][block] = static_cast<float>(sum / (right - left) / (bottom - top));
    }
  }
  return means;
}

float likeness(const BlockMeans& means, int picture_channels) {
  double least = 1;
  for (int channel = 0; channel < std::ssize(means); ++channel) {
    const auto level = [&](int block) { return block_level(block, channel % picture_channels); };
    const double mean = std::accumulate(means[channel].begin(), means[channel].end(), 0.0) / block_count;
    double mean_level = 0;
    for (int block = 0; block < block_count; ++block) mean_level += 1.0 * level(block) / block_count;
    double product = 0;
    double squares = 0;
    double level_squares = 0;
    for (int block = 0; block < block_count; ++block) {
      product += (means[channel][block] - mean) * (level(block) - mean_level);
      squares += std::pow(means[channel][block] - mean, 2);
      level_squares += std::pow(level(block) - mean_level, 2);
    }
    const double correlation = product / std::sqrt(squares * level_squares);
    least = std::min(least, std::isfinite(correlation) ? correlation : 0);
  }
  return static_cast<float>(least);
}

Survey::Survey(const Map& map) : min(std::numeric_limits<float>::infinity()), max(-min) {
  constexpr std::int64_t most_values = 1 << 20;
  const kernels::Matrix& values = map.values;
  const std::int64_t step = (values.cells * values.channels / most_values) | 1;  // Odd, to meet all columns.
  float count = 0;
  bool is_finite = true;
  for (std::int64_t cell = 0; cell < values.cells; cell += step) {
    const Ranking own = ranking_of(values, cell);
    const Ranking next = ranking_of(values, std::min(cell + 1, values.cells - 1));
    const auto tally = [](float& share, bool holds) { share += holds ? 1 : 0; };
    min = std::min(min, own.worst);
    max = std::max(max, own.best);
    is_finite &= std::isfinite(own.sum);
    is_whole &= own.is_whole;
    tally(sums_to_one, own.sum > 0.8F && own.sum < 1.05F);  // Quantization rounds the tail to 0.
    tally(is_sure, own.best < 0.02F || own.best > 0.98F);
    tally(is_spread, own.best - own.worst > 1.2F);
    tally(is_cold, own.worst > -0.1F && own.best < 0.1F);
    tally(has_leader, own.best - own.second > 1);
    tally(is_coherent, values.channels > 1
                           ? own.winner == next.winner
                           : std::abs(own.best - next.best) <= 0.1F * std::abs(own.best) + 0.01F);
    ++count;
  }
  for (float* share : {&sums_to_one, &is_sure, &is_spread, &has_leader, &is_cold, &is_coherent})
    *share /= count;
  if (!is_finite) min = max = std::numeric_limits<float>::quiet_NaN();
}

}  // namespace inferry::families::maps
