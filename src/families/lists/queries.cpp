#include "families/lists/queries.h"

#include "core/error.h"
#include "families/lists/survey.h"
#include "kernels/peaks.h"

namespace inferry::families::lists {
namespace {

/// Two columns are two classes' scores, or the best score and its class.
bool lists_class(const Queries& queries, const kernels::Matrix& scores) {
  bool is_whole = queries.joined() && scores.channels == 2;
  for (std::int64_t row = 0; is_whole && row < scores.cells; ++row) is_whole = is_index(scores.at(row, 1), 0);
  return is_whole;
}

void count_query_box(const Box& numbers, QuerySurvey& survey) {
  const Box box = from_centre(numbers.x1, numbers.y1, numbers.x2, numbers.y2);
  const bool is_inside = std::min(box.x1, box.y1) > -0.1F && std::max(box.x2, box.y2) < 1.1F;
  survey.stray += is_near_fractions(numbers) ? 0 : 1;
  survey.framed += is_inside && numbers.x2 > 0.001F && numbers.y2 > 0.001F ? 1 : 0;
  survey.reversed += has_ordered_corners(numbers) ? 0 : 1;
  survey.is_spread |= std::min(numbers.x1, numbers.y1) > 0.15F;
}

void count_query_scores(const kernels::Matrix& scores, std::int64_t row, QuerySurvey& survey) {
  const kernels::Peak best = kernels::peak_of(scores, row);
  float least = best.value;
  float total = 0;
  for (std::int64_t channel = 0; channel < scores.channels; ++channel) {
    least = std::min(least, scores.at(row, channel));
    total += scores.at(row, channel);
  }
  survey.improper += least < -0.01F || best.value > 1.1F ? 1 : 0;
  survey.normalised += scores.channels > 1 && std::abs(total - 1) < 0.05F ? 1 : 0;
  survey.confident += best.value > 0.15F ? 1 : 0;
  survey.negative += best.value < 0 ? 1 : 0;
  survey.nothing += best.channel + 1 == scores.channels && best.value > 0 ? 1 : 0;
}

struct QueryDecoder {
  Queries queries;
  Activation activation;
  bool has_nothing_class;
  Selection selection;

  kernels::Peak best_class(const kernels::Matrix& scores, std::int64_t row) const {
    kernels::Peak best =
        kernels::peak_of(scores.channel_range(0, scores.channels - (has_nothing_class ? 1 : 0)), row);
    if (activation == Activation::sigmoid) best.value = sigmoid(best.value);
    if (activation == Activation::softmax) {
      float total = 0;
      for (std::int64_t channel = 0; channel < scores.channels; ++channel)
        total += std::exp(scores.at(row, channel) - best.value);
      best.value = 1 / total;
    }
    return best;
  }

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    const kernels::Matrix boxes = queries.boxes_in(outputs);
    if (!all_boxes(boxes, is_near_fractions))
      fail("its boxes are in pixels, which no DETR's are; check --head");
    const kernels::Matrix scores = queries.scores_in(outputs);
    const bool has_class = lists_class(queries, scores);

    std::vector<kernels::Candidate> candidates;
    for (std::int64_t row = 0; row < std::min(boxes.cells, scores.cells); ++row) {
      const kernels::Peak best =
          has_class ? kernels::Peak{row, static_cast<int>(scores.at(row, 1)), scores.at(row, 0)}
                    : best_class(scores, row);
      if (!selection.wants(best.value, best.channel)) continue;
      candidates.push_back({scaled(box_in(boxes, row, false), transform.tensor), best.value, best.channel});
    }
    selection.report(candidates, transform, result);
  }
};

}  // namespace

kernels::Matrix Queries::boxes_in(std::span<const Tensor> outputs) const { return matrix_of(outputs[boxes]); }

kernels::Matrix Queries::scores_in(std::span<const Tensor> outputs) const {
  const kernels::Matrix all = matrix_of(outputs[scores]);
  return joined() && all.cells > 0 ? all.channel_range(4, all.channels - 4) : all;
}

QuerySurvey survey_of(std::span<const Tensor> outputs, const Queries& queries) {
  const kernels::Matrix boxes = queries.boxes_in(outputs);
  kernels::Matrix scores = queries.scores_in(outputs);
  if (lists_class(queries, scores)) scores.channels = 1;
  QuerySurvey survey;
  for (std::int64_t row = 0; row < std::min(boxes.cells, scores.cells); ++row) {
    const Box box = box_in(boxes, row, true);
    const auto [least, most] = std::minmax({box.x1, box.y1, box.x2, box.y2});
    if (least > -0.005F && most < 0.005F) continue;
    ++survey.queries;
    count_query_box(box, survey);
    count_query_scores(scores, row, survey);
  }
  return survey;
}

Decoder query_decoder(const Queries& queries, Activation activation, bool has_nothing_class,
                      Selection selection) {
  return QueryDecoder{queries, activation, has_nothing_class, std::move(selection)};
}

}  // namespace inferry::families::lists
