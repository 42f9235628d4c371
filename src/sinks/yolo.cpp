// A dataset as Ultralytics reads it: images/, labels/ and data.yaml. See docs/reference/outputs.md.
#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "sinks/datasets/clean_pictures.h"
#include "sinks/datasets/labelling.h"
#include "sinks/datasets/outline.h"
#include "sinks/datasets/yolo_folder.h"

namespace inferry::pipeline {
namespace {

std::string_view yolo_form(TaskKind task) {
  if (has_field(task, ResultField::angles)) return "oriented boxes";
  if (has_field(task, ResultField::masks) || has_field(task, ResultField::segments)) return "polygons";
  return has_field(task, ResultField::keypoints) ? "boxes with keypoints" : "boxes";
}

YoloFolder::Description describe_models(const Location& sink, const Models& models) {
  check_for_objects(sink, models);
  YoloFolder::Description all{.names = ClassTable(models).names()};
  for (const ModelSlot& slot : models) {
    if (!gives_objects(slot)) continue;
    const std::string_view form = yolo_form(slot.recipe->task.value());
    if (!all.form.empty() && all.form != form)
      fail_usage("{}: it cannot hold both {} and {}; use coco:FILE.json, or a run for each model", sink.text,
                 all.form, form);
    all.form = form;
    if (slot.recipe->keypoints) all.keypoints = (*slot.recipe->keypoints)[0];
  }
  return all;
}

/// Ultralytics refuses a picture whose labels reach beyond it.
std::string yolo_line(const Detection& object, int number, Size size, std::string_view form) {
  std::string line = std::to_string(number);
  const auto add = [&](float x, float y) {
    const auto share = [](float place, int side) {
      return place > 0 ? std::min(place / static_cast<float>(side), 1.0F) : 0.0F;
    };
    line += fmt::format(" {:.6f} {:.6f}", share(x, size.width), share(y, size.height));
  };
  const auto within = [](float place, int side) { return std::clamp(place, 0.0F, static_cast<float>(side)); };
  const Box box{within(object.box.x1, size.width), within(object.box.y1, size.height),
                within(object.box.x2, size.width), within(object.box.y2, size.height)};
  if (form.starts_with("boxes")) {
    add((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2);
    add(box.x2 - box.x1, box.y2 - box.y1);
  } else {
    Outline outline = form == "polygons" && object.mask ? outline_of(*object.mask) : object.corners;
    if (outline.empty()) outline = {{box.x1, box.y1}, {box.x2, box.y1}, {box.x2, box.y2}, {box.x1, box.y2}};
    for (const auto& corner : outline) add(corner[0], corner[1]);
  }
  if (!form.ends_with("keypoints")) return line + "\n";
  for (const Keypoint& point : object.keypoints) {
    const bool is_visible = point.score >= least_visible_score;
    is_visible ? add(point.x, point.y) : add(0, 0);
    line += is_visible ? " 2" : " 0";
  }
  return line + "\n";
}

fs::path label_of_recording(const fs::path& picture) {
  return picture.parent_path().parent_path() / "labels" / picture.filename().replace_extension(".txt");
}

class YoloSink : public DatasetSink {
 public:
  YoloSink(const Location& sink, const SinkContext& context)
      : description_(describe_models(sink, context.models)),
        classes_(context.models),
        folder_(sink.argument, description_, context.options.overwrite),
        pictures_(fs::path(sink.argument) / "images", context,
                  Retention::Layout{.companion = label_of_recording}),
        images_(behind_links(pictures_.folder()) / "") {
    prepare_folder(pictures_.folder(), context.liveness);
  }

  void flush() override { pictures_.keep_limits(); }

 private:
  void label(const Result& result, const Origin& origin, bool starts_picture) override {
    fs::path copy;
    if (starts_picture) {
      lines_.clear();
      copy = choose_files(result, origin);
    }
    if (label_.empty()) return;
    for (const Detection& object : objects_in(result)) {
      lines_ += yolo_line(object, classes_.number_of(object), result.size, description_.form);
      if (description_.form.ends_with("keypoints")) description_.keypoints = object.keypoints.size();
    }
    if (description_.names != classes_.names()) description_.names = classes_.names();
    if (description_.names.empty()) description_.names = {"0"};  // Ultralytics wants one.
    folder_.describe(description_);
    // A picture without its label would pass for one that shows nothing.
    folder_.write(label_, lines_, !origin.stream.is_live());
    try {
      if (!copy.empty()) pictures_.save(copy, result.picture, origin.stream);
    } catch (const Error&) {
      if (std::error_code ignored; !is_there(copy)) fs::remove(label_, ignored);
      throw;
    }
  }

  /// Sets `label_`, and returns where the picture is to be saved. A photo that is in the dataset stays as it
  /// is.
  fs::path choose_files(const Result& result, const Origin& origin) {
    if (const fs::path photo = photo_of(result, origin); !photo.empty()) {
      const std::string place = behind_links(photo.parent_path() / ".") / photo.filename();
      if (place.starts_with(images_)) {
        label_ = folder_.label_for(pictures_.folder() / place.substr(images_.size()));
        if (!is_free(label_, "; its picture gets no other")) label_.clear();
        return {};
      }
    }
    for (int number = 1;; ++number) {
      // The guard numbers a file's pictures by itself. A live source's it gives again, until they are
      // written.
      const bool is_numbered = number > 1 && origin.stream.is_live();
      fs::path copy =
          pictures_.name(picture_alone(result), origin, is_numbered ? fmt::format("-{}", number) : "");
      label_ = folder_.label_for(copy);
      if (origin.stream.is_live() ? !is_there(label_)
                                  : is_free(label_, "; results go to numbered files beside them"))
        return copy;
    }
  }

  bool is_free(const fs::path& file, std::string_view instead) {
    if (folder_.may_replace(file)) return true;
    if (!folder_.has_written(file) && !std::exchange(has_warned_, true))
      log::warning(
          "{}: it is no earlier result, or was corrected, so it is kept, as others like it are{}, unless you "
          "add --overwrite",
          file.string(), instead);
    return false;
  }

  YoloFolder::Description description_;
  ClassTable classes_;
  YoloFolder folder_;
  CleanPictures pictures_;
  const std::string images_;  // That folder, behind its links.
  fs::path label_;            // Of the latest picture, like the next.
  std::string lines_;
  bool has_warned_ = false;
};

void check_yolo(const Location& sink, const SinkContext& context) {
  if (sink.argument.empty()) fail_usage("{}: it names no folder; write it as yolo:FOLDER/", sink.text);
  check_output_folder(sink.argument, "dataset");
  context.guard.claim(fs::path(sink.argument) / "data.yaml");
}

}  // namespace

SinkFactory yolo_sink() {
  return {.rank = Rank::prefix,
          .forms = "yolo:FOLDER/",
          .accepts = [](const Location& sink, const Models&) { return sink.text.starts_with("yolo:"); },
          .check = check_yolo,
          .open = make_sink<YoloSink>};
}

}  // namespace inferry::pipeline
