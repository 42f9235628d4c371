// DeepStream-Yolo's exports, which give every cell's box with its best score and class, before NMS. The older
// have three outputs, mostly with centres and sizes; the newer have one, with corners.
#include "families/lists/exporters.h"
#include "families/lists/structure.h"

namespace inferry::families {
namespace {

/// Whether a table of centres is rather a YOLO's with two scores, or RT-DETR's with fractions.
bool has_no_deepstream_centres(const ModelFacts& facts, const lists::Findings& findings) {
  const lists::Columns& columns = findings.columns();
  const lists::Survey& survey = findings.survey;
  if (!survey.has_sizes) return true;
  if (!columns.is_joined()) return false;
  return (survey.top_class < 2 && !lists::takes_best_class(facts, columns)) ||
         (!survey.in_pixels && !lists::is_dense(lists::rows_in(facts.outputs[0]), facts.size));
}

bool examine_deepstream(const ModelFacts& facts, const Recipe& stated, lists::Findings& findings,
                        Match& match) {
  const lists::Columns& columns = findings.columns();
  const lists::Survey& survey = findings.survey;
  findings.form.has_corners = survey.has_boxes ? survey.has_corners : columns.is_joined();
  if (!findings.is_named) {
    if (lists::is_detr_list(facts, columns) ||
        (!survey.has_corners && has_no_deepstream_centres(facts, findings)))
      return false;
    if (!lists::is_before_nms(facts, findings)) {
      if (survey.has_corners) return false;
      lists::cast_doubt(match, "its boxes are no corners, and too few to be the cells of grids");
    }
  }
  if (findings.form.has_corners && !columns.is_joined() && survey.may_be_centres) {
    findings.form.has_corners = false;
    match.assumptions.emplace_back(
        "is taken to give centres and sizes; if they are corners, give --head end2end");
  }
  // Its exports of RT-DETR and D-FINE have the same outputs.
  const bool is_transformer = facts.traits.ops.contains("GridSample");
  if (!is_transformer) match.defaults.iou = lists::usual_iou;
  lists::assume_input(lists::unit_input(is_transformer ? Resize::stretch : Resize::letterbox),
                      is_transformer ? "has DeepStream-Yolo's outputs, taken to be RT-DETR's"
                                     : "has DeepStream-Yolo's outputs, taken to be YOLOv5's or YOLOv8's",
                      stated, match);
  return true;
}

}  // namespace

std::vector<Match> match_deepstream(const ModelFacts& facts, const Recipe& stated) {
  lists::ListForm form{facts.outputs.size() == 1
                           ? lists::joined_columns(facts.outputs, lists::box_score_class())
                           : lists::separate_columns(facts.outputs)};
  std::erase_if(form.ways, [&](const lists::Columns& way) {
    return way.count || !way.reads_all() || (!stated.head && lists::is_selected(facts, way));
  });
  return lists::list_match(facts, stated, Head::deepstream, std::move(form),
                           std::bind_front(examine_deepstream, std::cref(facts), std::cref(stated)));
}

}  // namespace inferry::families
