// The helper that RknnInferTemplate's classification plugins use.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

/// Writes the `wanted` greatest of `count` scores and their positions, best first. Returns 1.
inline int rknn_plugin_get_top(const float* scores, float* best_scores, uint32_t* best_indices,
                               uint32_t count, uint32_t wanted) {
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0U);
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return scores[a] > scores[b]; });
  for (uint32_t i = 0; i < wanted; ++i) {
    best_indices[i] = i < count ? order[i] : UINT32_MAX;
    best_scores[i] = i < count ? scores[order[i]] : 0;
  }
  return 1;
}
