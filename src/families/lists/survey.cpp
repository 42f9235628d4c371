#include "families/lists/survey.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "families/decoding/selection.h"

namespace inferry::families::lists {
namespace {

constexpr float reported_score = 0.25F;
constexpr float near_zero = 0.05F;

float reach_of(const Box& box) {
  return std::max({std::abs(box.x1), std::abs(box.y1), std::abs(box.x2), std::abs(box.y2)});
}

/// Exporters pad with zeros or with -1, and an accelerator's zeros need not be exact.
bool is_padding(const Box& box, float score, float number, bool in_pixels) {
  return score == -1 || number == -1 ||
         (std::abs(score) <= near_zero && reach_of(box) <= (in_pixels ? 1.5F : near_zero));
}

std::string fault_in(const Rows& rows, std::int64_t row, const Columns& columns, const Numbers& numbers) {
  const float score = numbers.score(rows, row);
  const float number = rows.classes.at(row, 0);
  // It must be exact, for on an empty picture any probability is nearly 0.
  if (!is_index(number, numbers.slack(columns.classes.output)))
    return fmt::format("it gives {:.3g} as a class", number);
  if (score < -near_zero || score > 1.1F) return fmt::format("it gives {:.3g} as a score", score);
  if (columns.has_picture_index && !is_index(rows.table.at(row, 0), 0))
    return fmt::format("it gives {:.3g} as a picture's number", rows.table.at(row, 0));
  return {};
}

/// The table may or may not have a column for the background, whose number is 0.
bool has_score_of_class(const Tensor& class_scores, std::int64_t row, float number, float score) {
  if (!is_table(class_scores) || row >= rows_in(class_scores)) return false;
  const kernels::Matrix all = matrix_of(class_scores);
  const auto is_at = [&](std::int64_t channel) {
    return channel >= 0 && channel < all.channels && std::abs(all.at(row, channel) - score) < 0.01F;
  };
  return is_at(std::lround(number)) || is_at(std::lround(number) - 1);
}

bool has_duplicates(std::vector<kernels::Candidate> reported) {
  const std::size_t before = reported.size();
  kernels::suppress(reported, 0.7F, before);
  return reported.size() < before;
}

/// A few centres and sizes are ordered by chance.
bool may_be_centres(const Rows& rows, bool in_pixels) {
  const float least = in_pixels ? -1 : -near_zero;
  int changes = 0;
  Box last{};
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    const Box box = box_in(rows.boxes, row, false);
    if (reach_of(box) <= -least) continue;
    changes += box.x1 != last.x1 || box.y1 != last.y1 ? 1 : 0;
    if (changes > 16 || box.x1 < least || box.y1 < least) return false;
    last = box;
  }
  return true;
}

/// The least is the best. Beside classes, anchors' numbers are whole too, but run far higher.
auto rank_of(const Survey& survey, const Columns& columns) {
  return std::tuple(survey.is_fault_grave, !survey.fault.empty(), !columns.reads_all(), !survey.has_boxes,
                    !survey.has_corners, survey.discordance, survey.top_class);
}

}  // namespace

float Numbers::score(const Rows& rows, std::int64_t row) const {
  return logits ? sigmoid(rows.scores.at(row, 0)) : rows.scores.at(row, 0);
}

bool is_index(double number, float slack) {
  return number >= -slack && number < 1e6 && std::abs(number - std::round(number)) <= slack;
}

bool are_corners(const Box& box, bool in_pixels) {
  return in_pixels ? box.x2 >= box.x1 - 1 && box.y2 >= box.y1 - 1 : has_ordered_corners(box);
}

bool are_pixels(const Rows& rows, const Numbers& numbers, float conf) {
  std::int64_t far = 0;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    if (!(reach_of(box_in(rows.boxes, row, true)) > 3)) continue;
    if (numbers.score(rows, row) > conf) return true;
    ++far;
  }
  return far * 2 > rows.size();
}

Survey survey_of(std::span<const Tensor> outputs, const Columns& columns, const Numbers& numbers) {
  const Rows rows = Rows::of(outputs, columns);
  if (columns.count && !is_index(rows.count, numbers.slack(*columns.count)))
    return {fmt::format("it gives {:.3g} as the number of its rows", rows.count), true};

  Survey survey{.in_pixels = are_pixels(rows, numbers, near_zero)};
  survey.discordance = rows.count > static_cast<double>(rows.table.cells) ? 1 : 0;
  std::int64_t seen = 0;
  std::int64_t reversed = 0;
  bool is_sorted = true;
  std::vector<kernels::Candidate> reported;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    const Box box = box_in(rows.boxes, row, true);
    const float score = numbers.score(rows, row);
    const float number = rows.classes.at(row, 0);
    // NaN is for the decoder to report, whose message names its causes.
    if (std::isnan(score + reach_of(box)) || is_padding(box, score, number, survey.in_pixels)) continue;
    if (std::string fault = fault_in(rows, row, columns, numbers); !fault.empty()) {
      if (score > reported_score) return {fault, true};
      survey.fault = std::move(fault);
      continue;
    }
    ++seen;
    reversed += box.x2 < box.x1 || box.y2 < box.y1 ? 1 : 0;
    is_sorted &= row == 0 || score <= numbers.score(rows, row - 1);
    survey.has_sizes &= box.x2 >= 0 && box.y2 >= 0;
    survey.has_boxes |= (score > 0 || number > 0) && (box.x1 != box.x2 || box.y1 != box.y2);
    survey.top_class = std::max(survey.top_class, number);
    if (columns.class_scores && !has_score_of_class(outputs[*columns.class_scores], row, number, score))
      ++survey.discordance;
    if (score <= reported_score) continue;
    survey.has_corners &= are_corners(box, survey.in_pixels);
    reported.push_back({box, score, static_cast<int>(std::lround(number))});
  }
  // A head that predicts distances to the sides may cross them where it sees nothing.
  survey.has_corners &= reversed * 10 <= seen;
  survey.may_be_centres = may_be_centres(rows, survey.in_pixels);
  survey.has_duplicates = !is_sorted && has_duplicates(std::move(reported));
  return survey;
}

Survey keep_best(std::vector<Columns>& ways, std::span<const Tensor> outputs, const Numbers& numbers) {
  std::vector<Columns> kept;
  Survey best;
  for (Columns& way : ways) {
    Survey survey = survey_of(outputs, way, numbers);
    if (kept.empty() || rank_of(survey, way) < rank_of(best, kept[0])) {
      kept.clear();
      best = survey;
    }
    if (kept.empty() || rank_of(survey, way) == rank_of(best, kept[0])) kept.push_back(std::move(way));
  }
  ways = std::move(kept);
  return best;
}

}  // namespace inferry::families::lists
