// What the formats of labels share.
#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

inline constexpr float least_visible_score = 0.5F;  // Of a keypoint.
inline constexpr std::size_t coco_keypoints = 17;

bool gives_objects(const ModelSlot& slot);

/// Throws unless a model finds objects. Tasks are known once the sinks are being opened.
void check_for_objects(const Location& sink, const Models& models);

/// Its detections, and its segments as detections. What has no finite box is left out.
std::vector<Detection> objects_in(const Result& result);

/// The file that a result is of, if that is a single picture; else empty.
fs::path photo_of(const Result& result, const Origin& origin);

/// Numbers the classes of a dataset. One model's keep their numbers; those of several are joined by name.
class ClassTable {
 public:
  explicit ClassTable(const Models& models);

  int number_of(const Detection& object);
  const std::vector<std::string>& names() const { return names_; }

 private:
  int number_by_name(const std::string& name);

  const bool has_one_model_;
  std::vector<std::string> names_;
  std::map<std::string, int> numbers_;
};

/// Takes the results of each picture that a model has looked for objects in, with or without events.
class DatasetSink : public Sink {
 public:
  bool takes_result(const Result& result, const StreamInfo& /*stream*/) const override;
  bool takes_events() const override { return false; }
  void write(const Result& result, const Origin& origin) override;

 protected:
  /// Each of a source's models gives a result of a picture. The first `starts_picture`.
  virtual void label(const Result& result, const Origin& origin, bool starts_picture) = 0;

  /// Without its model, which is not to be in the picture's name.
  static Result picture_alone(const Result& result) {
    return {.source = result.source, .frame = result.frame, .picture = result.picture, .clock = result.clock};
  }

 private:
  std::tuple<std::size_t, std::string, std::int64_t> last_;
  std::set<std::string> models_;  // That have labelled it.
};

}  // namespace inferry::pipeline
