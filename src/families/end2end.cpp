// Models that list their final detections with x before y: YOLO26 and YOLOv10, and YOLOs with NMS inside, as
// Ultralytics, YOLOv7, YOLO-NAS and TensorRT's plugins write them.
#include <algorithm>

#include "families/lists/exporters.h"
#include "families/lists/structure.h"

namespace inferry::families {
namespace {

/// A table of box, score and class, with the masks' weights or the keypoints that follow them.
void add_end2end_table(const ModelFacts& facts, const Recipe& stated, lists::ListForm& form) {
  for (lists::Columns& way : lists::joined_columns(facts.outputs, lists::box_score_class())) {
    const bool has_coco_channels =
        way.unread_channels == std::int64_t{coco_keypoints[0]} * coco_keypoints[1] &&
        lists::is_selected(facts, way);
    const ObjectParts parts =
        parts_of(facts, stated, has_coco_channels ? std::optional(coco_keypoints) : std::nullopt);
    if (parts.channels > 0 && parts.channels == way.unread_channels) {
      way.unread_channels = 0;
      if (parts.prototypes) std::erase(way.unread_outputs, *parts.prototypes);
      form = {.ways = {way}, .parts = parts};
      return;
    }
    form.ways.push_back(way);
  }
}

/// [N,7] starts with the picture's number and the box. YOLOv7 then has the class, and YOLO-NAS the score.
void add_end2end_batch_rows(const ModelFacts& facts, lists::ListForm& form) {
  for (const std::int64_t class_channel : {5, 6}) {
    const lists::Columns order{{0, 1}, {0, 11 - class_channel}, {0, class_channel}, true};
    for (const lists::Columns& way : lists::joined_columns(facts.outputs, order)) {
      if (way.unread_channels == 0 && facts.outputs[way.boxes.output].shape.size() == 2)
        form.ways.push_back(way);
    }
  }
}

/// Ultralytics' own lists need no probe, which would compile the whole of a model that then runs cut.
bool is_known_end2end(const ModelFacts& facts, const Recipe& stated, const lists::ListForm& form) {
  const lists::Columns& way = form.ways[0];
  if (form.ways.size() > 1 || !way.is_joined() || !way.reads_all() || way.count ||
      facts.outputs[way.boxes.output].shape.size() != 3 || !lists::is_selected(facts, way)) {
    return false;
  }
  // No transformer lacks a normalisation, and RT-DETR's rows have centres.
  const std::set<std::string>& ops = facts.traits.ops;
  return stated.head == Head::end2end ||
         (facts.metadata.from_ultralytics && lists::graph_allows(facts, way) &&
          !ops.contains("LayerNormalization") && !ops.contains("ReduceMean"));
}

Match known_end2end(const ModelFacts& facts, const Recipe& stated, lists::ListForm form) {
  Match match = detector_match(stated.head ? Clue::metadata : Clue::graph, Head::end2end, form.parts, stated);
  match.classes = facts.exported_classes();
  if (match.classes == 0) match.classes = lists::classes_in_graph(facts, form.ways[0]);
  form.numbers = lists::numbers_of(facts, stated);
  match.make = [form, classes = match.classes](const Recipe& recipe) {
    return lists::list_decoder(form, recipe, classes);
  };
  return match;
}

bool examine_end2end(const ModelFacts& facts, const Recipe& stated, const lists::Findings& findings,
                     Match& match) {
  const lists::Columns& columns = findings.columns();
  const bool may_be_paddles = !findings.survey.has_boxes && columns.is_joined() &&
                              !columns.has_picture_index &&
                              lists::has_side_input(facts, lists::SideInput::scale);
  if (!findings.is_named &&
      ((lists::is_before_nms(facts, findings) && findings.form.parts.channels == 0) || may_be_paddles ||
       lists::is_detr_list(facts, columns) || lists::axes_of(facts, findings) == lists::Axes::y_first)) {
    return false;
  }
  lists::assume_nms_if_missing(facts, stated, findings, match);
  // A plain table of six is YOLO26's, which takes pictures as every YOLO does.
  const bool is_plain =
      columns.is_joined() && !columns.has_picture_index && !lists::is_selected(facts, columns);
  if (!is_plain && !facts.metadata.from_ultralytics) {
    lists::assume_input(lists::unit_input(Resize::letterbox),
                        "lists final detections, taken to be a YOLO's with x before y", stated, match);
  }
  return true;
}

}  // namespace

std::vector<Match> match_end2end(const ModelFacts& facts, const Recipe& stated) {
  if (!may_find_objects(facts, stated)) return {};
  lists::ListForm form{lists::separate_columns(facts.outputs)};
  add_end2end_table(facts, stated, form);
  if (form.parts.channels == 0) add_end2end_batch_rows(facts, form);
  if (!form.ways.empty() && is_known_end2end(facts, stated, form))
    return {known_end2end(facts, stated, std::move(form))};
  return lists::list_match(facts, stated, Head::end2end, std::move(form),
                           std::bind_front(examine_end2end, std::cref(facts), std::cref(stated)));
}

}  // namespace inferry::families
