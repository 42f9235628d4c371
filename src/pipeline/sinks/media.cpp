#include <algorithm>
#include <ctime>
#include <utility>

#include "core/error.h"
#include "media/image.h"
#include "media/video_writer.h"
#include "pipeline/sinks/network.h"
#include "sdk/annotate.h"

namespace inferry::pipeline {
namespace {

bool names_folder(const std::string& path) { return path.ends_with('/') || is_folder(path); }

/// A name from a source or a model, as a harmless part of a file's name.
std::string file_part(std::string name, std::size_t longest = 100) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c == '/' || c == ':'; }, '_');
  if (name.empty() || name == "-" || name.starts_with('.')) name.insert(0, "source");
  std::size_t length = std::min(name.size(), longest);
  while (length < name.size() && (name[length] & 0xC0) == 0x80) --length;  // Not within a character.
  return name.substr(0, length);
}

/// In UTC, which has no hour twice.
std::string stamp_of(double clock) {
  const auto seconds = static_cast<std::time_t>(clock);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
  return text.data();
}

/// Annotated pictures and videos: in one file, in numbered ones after it, or in a folder by their sources'
/// names.
class MediaSink : public Sink {
 public:
  MediaSink(const std::string& path, Claims& claims, CpuGate* gate)
      : path_(path), is_folder_(names_folder(path)), claims_(claims), gate_(gate) {
    if (is_folder_ || path_.has_parent_path()) create_folders(is_folder_ ? path_ : path_.parent_path());
  }

  void write(const Result& result, const Item& item) override {
    if (result.picture.empty()) {
      fail("{}: {} gives no picture to draw on; write its results to a .jsonl file", path_.string(),
           result.source);
    }
    if (!item.file.empty() && item.route->plan.stills.empty()) claims_.expect_more_inputs();
    if (item.route->plan.options.events && !is_video()) return;
    const CpuGate::Turn turn(gate_, 1);
    if (is_folder_ ? !item.still : is_video()) return write_frame(result, item);
    result.save(claim(stem_of(result, *item.route), extension_of(result.source) == ".png" ? ".png" : ".jpg"));
  }

  /// An object has one file, which gets its best picture when it has gone.
  void illustrate(Event& event, const Route& route) override {
    if (is_video()) return;
    const std::pair object{&route, event.result.detections.at(0).track.value()};
    if (event.kind == Event::Kind::appeared) portraits_[object] = claim_portrait(event.result, route);
    event.file = portraits_.at(object);
    if (event.kind == Event::Kind::gone) portraits_.erase(object);
    const CpuGate::Turn turn(gate_, 1);
    event.result.save(event.file);
  }

  void end(const Route& route) override {
    const auto ended = videos_.extract(&route);
    if (!ended) return;
    for (const auto& [model, video] : ended.mapped()) {
      if (video.writer) video.writer->finish();
    }
  }

  void finish() override {
    std::exception_ptr failure;
    while (!videos_.empty()) {
      try {
        end(*videos_.begin()->first);
      } catch (const Error&) {
        failure = std::current_exception();  // The other videos must still be closed.
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

 private:
  struct Video {
    std::string source;
    Size size;
    std::unique_ptr<media::VideoWriter> writer;
    int frames = 0;
  };

  bool is_video() const { return !is_folder_ && extension_of(path_) == ".mp4"; }

  static std::string stem_of(const Result& result, const Route& route) {
    const std::string stem =
        route.plan.is_camera ? slug_of(result.source) : file_part(fs::path(result.source).stem().string());
    return result.model.empty() ? stem : stem + "-" + file_part(result.model);
  }

  fs::path claim(std::string stem, std::string_view extension) {
    return claims_.claim_numbered(is_folder_ ? path_ / (stem += extension) : path_);
  }

  fs::path claim_portrait(const Result& result, const Route& route) {
    const Detection& object = result.detections[0];
    const std::string what = fmt::format("{}-{}", file_part(slug_of(object.label), 40), object.track.value());
    if (!result.clock) return claim(stem_of(result, route) + "-" + what, ".jpg");
    // With the time in their names, they outlast restarts, and months of them need not be remembered.
    const fs::path start = is_folder_ ? path_ / "" : path_.parent_path() / (path_.stem().string() + "-");
    const std::string stem =
        fmt::format("{}{}-{}-{}", start.string(), stem_of(result, route), stamp_of(*result.clock), what);
    const std::string extension = is_folder_ ? ".jpg" : path_.extension().string();
    fs::path file = stem + extension;
    for (int number = 2; is_file(file); ++number) file = fmt::format("{}-{}{}", stem, number, extension);
    return file;
  }

  void write_frame(const Result& result, const Item& item) {
    Video& video = videos_[item.route][result.model];
    const std::string source = item.still ? "" : result.source;
    if (!video.writer || video.source != source) {
      if (video.writer) std::exchange(video.writer, {})->finish();
      const Size size = media::video_size_for(result.size);
      video = {source, size,
               std::make_unique<media::VideoWriter>(claim(stem_of(result, *item.route), ".mp4"), size)};
    }
    Frame frame = annotated(result, video.size);
    frame.time = item.still ? video.frames / stills_a_second : result.time;
    video.writer->write(frame);
    ++video.frames;
  }

  fs::path path_;
  bool is_folder_;
  Claims& claims_;
  CpuGate* gate_;
  std::map<const Route*, std::map<std::string, Video>> videos_;          // By route and model.
  std::map<std::pair<const Route*, std::int64_t>, fs::path> portraits_;  // By route and track.
};

}  // namespace

bool is_media_sink(const std::string& path) {
  return names_folder(path) || media::can_write_image(path) || extension_of(path) == ".mp4";
}

SinkPtr open_media(const std::string& path, Claims& claims, CpuGate* gate) {
  return std::make_unique<MediaSink>(path, claims, gate);
}

}  // namespace inferry::pipeline
