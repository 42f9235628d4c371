// A dataset in COCO's JSON; docs/reference/outputs.md has the rules.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "pipeline/outputs/json.h"
#include "sinks/datasets/clean_pictures.h"
#include "sinks/datasets/coco_file.h"
#include "sinks/datasets/labelling.h"

namespace inferry::pipeline {
namespace {

double hundredths(double pixels) { return std::round(pixels * 100) / 100; }

void add_shape(Json& entry, const Detection& object) {
  const Box& box = object.box;
  entry["bbox"] = {hundredths(box.x1), hundredths(box.y1), hundredths(box.x2 - box.x1),
                   hundredths(box.y2 - box.y1)};
  entry["area"] = hundredths(double{box.x2 - box.x1} * (box.y2 - box.y1));
  if (object.corners.size() == 4) {
    Json polygon = Json::array();
    for (const auto& corner : object.corners) {
      for (const float place : corner) polygon.push_back(hundredths(place));
    }
    const auto diagonal = [&](std::size_t from, std::size_t axis) {
      return double{object.corners[from + 2][axis] - object.corners[from][axis]};
    };
    entry["area"] =
        hundredths(std::abs(diagonal(0, 0) * diagonal(1, 1) - diagonal(0, 1) * diagonal(1, 0)) / 2);
    entry["segmentation"] = Json::array({polygon});
    entry["angle"] = rounded(object.angle.value_or(0), 5);
  }
  if (const std::optional<Mask>& mask = object.mask) {
    entry["area"] = mask->area();
    entry["segmentation"] = {{"size", {mask->size.height, mask->size.width}}, {"counts", mask->counts()}};
  }
}

void add_keypoints(Json& entry, const std::vector<Keypoint>& points) {
  int visible = 0;
  for (const Keypoint& point : points) {
    const bool is_visible = point.score >= least_visible_score;
    entry["keypoints"].push_back(is_visible ? hundredths(point.x) : 0);
    entry["keypoints"].push_back(is_visible ? hundredths(point.y) : 0);
    entry["keypoints"].push_back(is_visible ? 2 : 0);
    visible += is_visible ? 1 : 0;
  }
  entry["num_keypoints"] = visible;
}

/// A model does not name its keypoints, but those that have 17 are taken to be COCO's.
Json keypoint_names(std::size_t count) {
  Json names = Json::array();
  if (count == coco_keypoints) names.push_back("nose");
  for (const char* part : {"eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"}) {
    if (count != coco_keypoints) break;
    for (const char* side : {"left", "right"}) names.push_back(fmt::format("{}_{}", side, part));
  }
  while (names.size() < count) names.push_back(std::to_string(names.size()));
  return names;
}

fs::path whole_path(const fs::path& path) {
  return fs::absolute(path.empty() ? "." : path).lexically_normal();
}

/// The deepest folder that holds all the photos that were named; empty if there are none.
fs::path folder_of_photos(const Streams& streams) {
  fs::path common;
  const auto hold = [&](const fs::path& folder) {
    const fs::path other = whole_path(folder) / "";
    if (common.empty()) common = other;
    while (!other.native().starts_with(common.native())) common = common.parent_path().parent_path() / "";
  };
  for (const StreamInfo* stream : streams) {
    if (!stream->plan.stills.empty()) std::ranges::for_each(stream->plan.trees, hold);
    std::optional<std::string_view> last;
    for (const StreamPlan::Still& still : stream->plan.stills) {
      const std::string_view folder = std::string_view(still.path).substr(0, still.path.rfind('/') + 1);
      if (std::exchange(last, folder) != folder) hold(folder);
    }
  }
  return common;
}

fs::path frames_beside(const fs::path& file) {
  return file.parent_path() / (file.stem().string() + "-frames");
}

class CocoSink : public DatasetSink {
 public:
  CocoSink(const Location& sink, const SinkContext& context)
      : wanted_(sink.argument),
        context_(context),
        photos_(folder_of_photos(context.streams)),
        frames_(frames_beside(wanted_), context, std::nullopt),
        classes_(context.models),
        entries_(behind_links(wanted_).parent_path()) {
    check_for_objects(sink, context.models);
    if (!context.liveness.is_live()) check_in_the_way();
    try {
      const AtomicFile trial(wanted_);  // Else a wrong path would show only at the end.
    } catch (const DiskError&) {
      if (!context.liveness.is_live()) throw;
    }
  }

  /// A live run may be killed at any time. Saving it all again must not take ever more of the disk's time.
  void flush() override {
    const std::int64_t news = entries_.bytes() - saved_bytes_;
    const double waited = seconds_since(saved_);
    if (context_.liveness.is_live() && news > 0 && waited > 2 && (news > saved_bytes_ / 8 || waited > 600))
      save();
  }

  void finish(const RunEnd& /*end*/) override {
    if (entries_.bytes() > saved_bytes_) save();
  }

 private:
  void check_in_the_way() const {
    if (!context_.options.overwrite && is_file(wanted_) && !is_empty_file(wanted_) &&
        !CocoFile::is_earlier_result(wanted_))
      refuse_to_replace(wanted_);
  }

  std::string image_entry(const Result& result, const Origin& origin) {
    std::string name;
    if (const fs::path photo = photo_of(result, origin); !photo.empty()) {
      name = whole_path(photo);
      if (name.starts_with(photos_.native())) name.erase(0, photos_.native().size());
    } else {
      const fs::path file = frames_.name(picture_alone(result), origin);
      frames_.save(file, result.picture, origin.stream);
      name = file.lexically_relative(frames_.folder());
    }
    Json entry{
        {"id", ++images_}, {"file_name", name}, {"width", result.size.width}, {"height", result.size.height}};
    if (!origin.still)
      entry.update({{"source", result.source}, {"frame", result.frame}, {"time", rounded(result.time, 6)}});
    return json_line(std::move(entry));
  }

  void label(const Result& result, const Origin& origin, bool starts_picture) override {
    is_recording_ |= origin.stream.is_live();
    std::vector<std::string> images;
    if (starts_picture) images.push_back(image_entry(result, origin));
    std::vector<std::string> annotations;
    for (const Detection& object : objects_in(result)) {
      const int number = classes_.number_of(object);
      Json entry{{"id", ++annotations_},
                 {"image_id", images_},
                 {"category_id", number + 1},
                 {"iscrowd", 0},
                 {"score", rounded(object.score, 6)}};
      add_shape(entry, object);
      if (object.track) entry["track_id"] = *object.track;
      if (!object.keypoints.empty()) {
        add_keypoints(entry, object.keypoints);
        keypoint_counts_[number] = object.keypoints.size();
      }
      annotations.push_back(json_line(std::move(entry)));
    }
    entries_.add(images, annotations);
  }

  void save() {
    saved_ = Clock::now();
    std::vector<std::string> categories;
    for (const std::string& name : classes_.names()) {
      const auto number = static_cast<int>(categories.size());
      Json entry{{"id", number + 1}, {"name", name}, {"supercategory", ""}};
      if (keypoint_counts_.contains(number))
        entry.update({{"keypoints", keypoint_names(keypoint_counts_[number])}, {"skeleton", Json::array()}});
      categories.push_back(json_line(std::move(entry)));
    }
    fs::path file = file_;
    if (file.empty() && context_.liveness.is_live())
      file = context_.guard.claim_numbered(wanted_, OutputGuard::Taking::new_name);
    if (file.empty()) check_in_the_way();
    entries_.save(file.empty() ? wanted_ : file, categories, is_recording_);
    file_ = file;
    saved_bytes_ = entries_.bytes();
  }

  const fs::path wanted_;
  const SinkContext& context_;
  const fs::path photos_;
  CleanPictures frames_;
  ClassTable classes_;
  CocoFile entries_;
  std::map<int, std::size_t> keypoint_counts_;  // By class.
  std::int64_t images_ = 0;
  std::int64_t annotations_ = 0;
  bool is_recording_ = false;
  fs::path file_;  // That of a live run, once it has one.
  std::int64_t saved_bytes_ = 0;
  Clock::time_point saved_ = Clock::now();
};

void check_coco(const Location& sink, const SinkContext& context) {
  if (extension_of(sink.argument) != ".json" || is_folder(sink.argument) || is_pipe_or_device(sink.argument))
    fail_usage("{}: it names no .json file; write it as coco:labels.json", sink.text);
  context.guard.name(sink.argument);
}

}  // namespace

SinkFactory coco_sink() {
  return {.rank = Rank::prefix,
          .forms = "coco:FILE.json",
          .accepts = [](const Location& sink, const Models&) { return sink.text.starts_with("coco:"); },
          .check = check_coco,
          .open = make_sink<CocoSink>};
}

}  // namespace inferry::pipeline
