// MMDetection's models as MMDeploy exports them: rows of corners and a score, with the classes apart.
#include <algorithm>

#include "families/lists/exporters.h"

namespace inferry::families {
namespace {

std::vector<lists::Columns> mmdeploy_columns(const std::vector<Tensor>& outputs) {
  std::vector<lists::Columns> ways;
  for (std::size_t dets = 0; dets < outputs.size() && outputs.size() <= 4; ++dets) {
    const Tensor& table = outputs[dets];
    if (!lists::is_table(table) || table.shape.back() != 5 || !lists::holds_reals(table)) continue;
    for (std::size_t labels = 0; labels < outputs.size(); ++labels) {
      if (labels != dets && lists::is_column(outputs[labels], lists::rows_in(table)))
        ways.push_back(lists::with_other_outputs({{dets}, {dets, 4}, {labels}}, outputs));
    }
  }
  return ways;
}

bool examine_mmdeploy(const ModelFacts& facts, const Recipe& stated, const lists::Findings& findings,
                      Match& match) {
  lists::Preparation input = lists::imagenet_input(Resize::letterbox);
  input.recipe.align = Alignment::top_left;
  // RTMDet, whose channel attention has hard sigmoids, keeps OpenCV's order of colours.
  const bool is_rtmdet = facts.traits.ops.contains("HardSigmoid");
  if (stated.color.value_or(is_rtmdet ? ColorOrder::bgr : ColorOrder::rgb) == ColorOrder::bgr) {
    input.recipe.color = ColorOrder::bgr;
    std::ranges::reverse(input.recipe.mean.value());
    std::ranges::reverse(input.recipe.std.value());
  }
  lists::assume_input(input,
                      is_rtmdet ? "has MMDeploy's outputs, taken to be RTMDet's" : "has MMDeploy's outputs",
                      stated, match);
  lists::assume_nms_if_missing(facts, stated, findings, match);
  return true;
}

}  // namespace

std::vector<Match> match_mmdeploy(const ModelFacts& facts, const Recipe& stated) {
  return lists::list_match(facts, stated, Head::mmdeploy, {mmdeploy_columns(facts.outputs)},
                           std::bind_front(examine_mmdeploy, std::cref(facts), std::cref(stated)));
}

}  // namespace inferry::families
