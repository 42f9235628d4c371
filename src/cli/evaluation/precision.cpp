#include "cli/evaluation/precision.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace inferry::cli {
namespace {

/// The mean, over 101 levels of recall, of the best precision at that recall or more.
double area_under(std::vector<double> precisions, const std::vector<double>& recalls) {
  for (std::size_t i = precisions.size(); i-- > 1;)
    precisions[i - 1] = std::max(precisions[i - 1], precisions[i]);
  double sum = 0;
  for (int level = 0; level <= 100; ++level) {
    const auto reached = std::ranges::lower_bound(recalls, level * 0.01);
    if (reached != recalls.end()) sum += precisions[reached - recalls.begin()];
  }
  return sum / 101;
}

}  // namespace

void PrecisionCounts::add(std::int64_t image, std::span<const TruthRole> truths,
                          std::span<const float> scores, const Similarity& similarity) {
  truths_ += static_cast<int>(std::ranges::count(truths, TruthRole::counted));
  std::vector<std::array<bool, thresholds>> taken(truths.size());
  std::vector<double> alike(truths.size());
  // Any truth that counts beats those that do not, and of equals the last wins.
  const auto merit = [&](std::size_t t) { return std::pair{truths[t] == TruthRole::counted, alike[t]}; };
  for (std::size_t d = 0; d < scores.size(); ++d) {
    for (std::size_t t = 0; t < truths.size(); ++t) alike[t] = similarity(d, t);
    Ranked& ranked = ranked_.emplace_back(Ranked{scores[d], image, {}});
    for (int level = 0; level < thresholds; ++level) {
      const double least = (10 + level) / 20.0;  // So that 17 pixels of 20 reach 0.85.
      std::optional<std::size_t> match;
      for (std::size_t t = 0; t < truths.size(); ++t) {
        if (alike[t] >= least && !taken[t][level] && (!match || merit(t) >= merit(*match))) match = t;
      }
      if (!match) continue;
      taken[*match][level] = truths[*match] != TruthRole::crowd;
      ranked.outcomes[level] = truths[*match] == TruthRole::counted ? Outcome::right : Outcome::ignored;
    }
  }
}

AveragePrecision PrecisionCounts::result() const {
  std::vector<Ranked> ranked = ranked_;
  std::ranges::stable_sort(ranked, [](const Ranked& a, const Ranked& b) {
    return std::tie(b.score, a.image) < std::tie(a.score, b.image);
  });
  AveragePrecision average;
  for (int level = 0; level < thresholds; ++level) {
    std::vector<double> precisions;
    std::vector<double> recalls;
    double right = 0;
    for (const Ranked& one : ranked) {
      if (one.outcomes[level] == Outcome::ignored) continue;
      right += one.outcomes[level] == Outcome::right ? 1 : 0;
      precisions.push_back(right / static_cast<double>(precisions.size() + 1));
      recalls.push_back(right / truths_);
    }
    const double area = area_under(precisions, recalls);
    average.map50_95 += area / thresholds;
    if (level == 0) average.map50 = area;
  }
  return average;
}

}  // namespace inferry::cli
