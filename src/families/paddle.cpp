// PaddleDetection's models with their post-processing: rows of class, score and corners, and their count.
#include <algorithm>

#include "families/lists/exporters.h"
#include "families/lists/structure.h"

namespace inferry::families {
namespace {

/// PicoDet is made of depthwise convolutions, of which PP-YOLOE has none.
bool has_paddle_depthwise_layers(const ModelFacts& facts) {
  return facts.traits.dataflow &&
         std::ranges::any_of(facts.traits.dataflow->operations(), [](const graph::Operation& one) {
           const auto group = one.attributes.find("group");
           return group != one.attributes.end() && group->second[0] > 1;
         });
}

bool examine_paddle(const ModelFacts& facts, const Recipe& stated, const lists::Findings& findings,
                    Match& match) {
  // RT-DETR and PP-YOLOE+ take no mean. PicoDet does, and so do the older models, which are told their size.
  const bool normalises =
      !facts.traits.ops.contains("GridSample") &&
      (lists::has_side_input(facts, lists::SideInput::height_width) || has_paddle_depthwise_layers(facts));
  lists::assume_input(
      normalises ? lists::imagenet_input(Resize::stretch) : lists::unit_input(Resize::stretch),
      "has PaddleDetection's outputs", stated, match);
  lists::assume_nms_if_missing(facts, stated, findings, match);
  // Blank rows with a batch's axis, and nothing else of Paddle's, are Ultralytics'.
  const lists::Columns& columns = findings.columns();
  return findings.is_named || findings.survey.has_boxes ||
         facts.outputs[columns.boxes.output].shape.size() == 2 ||
         lists::has_side_input(facts, lists::SideInput::scale);
}

}  // namespace

std::vector<Match> match_paddle(const ModelFacts& facts, const Recipe& stated) {
  lists::ListForm form{lists::joined_columns(facts.outputs, {{0, 2}, {0, 1}, {0, 0}})};
  std::erase_if(form.ways, [&](const lists::Columns& way) {
    return way.unread_channels > 0 || (!stated.head && !lists::graph_allows(facts, way));
  });
  return lists::list_match(facts, stated, Head::paddle, std::move(form),
                           std::bind_front(examine_paddle, std::cref(facts), std::cref(stated)));
}

}  // namespace inferry::families
