#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "media/module/media.h"
#include "media/pictures/image.h"
#include "pipeline/setup/stream_planner.h"

namespace inferry::pipeline {
namespace {

/// Seconds since the first picture, through all outages. Timestamps give the steps, since pictures arrive
/// unevenly, but count only while they roughly agree with the clock.
class Timeline {
 public:
  double time_of(const media::CameraReader::Picture& picture) {
    constexpr double most_disagreement = 3;
    constexpr double least_step = 1e-3;
    if (!start_) start_ = picture.arrived;
    const double elapsed = std::chrono::duration<double>(picture.arrived - *start_).count();
    const auto fits = [&](double time) {
      return time > last_ && std::abs(time - elapsed) < most_disagreement;
    };
    if (picture.stamp && origin_ && fits(*picture.stamp - *origin_)) return last_ = *picture.stamp - *origin_;
    last_ = std::max(elapsed, last_ + least_step);
    origin_ = picture.stamp ? std::optional(*picture.stamp - last_) : std::nullopt;
    return last_;
  }

  /// The time that a timestamp will get, unless it disagrees with the clock.
  std::optional<double> foresee(double stamp) const {
    return origin_ ? std::optional(stamp - *origin_) : std::nullopt;
  }

  void interrupt() { origin_.reset(); }

 private:
  std::optional<Clock::time_point> start_;
  std::optional<double> origin_;
  double last_ = -1;
};

/// It connects when it is read, and again whenever the connection is lost, for as long as the run lasts.
/// If the address turns out to hold a recording, that is read once, as a file is.
class CameraSource : public Source {
 public:
  CameraSource(media::Camera camera, const SourceOptions& options, SourceContext context)
      : camera_(std::move(camera)),
        timeout_(options.timeout),
        plays_live_(options.live),
        context_(std::move(context)),
        backoff_(options.max_backoff) {
    camera_.shown = context_.connection->name();
    block_broken_pipe_signal();
  }

  ItemPtr read() override {
    while (!*context_.stop && !recorded_) {
      try {
        if (!reader_) connect();
        if (!reader_) break;
        std::optional<media::CameraReader::Picture> picture = reader_->next();
        if (picture) return item_of(*picture);
        if (count_ > 0) break;
        recover("it holds no picture; check the path");
      } catch (const media::BadRecording& error) {
        if (!was_live_ && count_ == 0) fail("{}: {}", context_.connection->name(), error.what());
        recover(error.what());
      } catch (const Error& error) {
        recover(error.what());
      }
    }
    return recorded_ ? about(context_.connection->name(), [&] { return read_recorded(); }) : nullptr;
  }

 private:
  void connect() {
    auto input = media::codecs().connect(camera_, timeout_, context_.stop);
    // Its pictures would pass for the present, and its end for the camera's.
    if (was_live_ && input->is_recording())
      fail("it gives a recording or a single picture in place of its stream; check the camera");
    was_live_ = !input->is_recording();
    recorded_ = input->is_recording() && (!plays_live_ || !input->picture().empty());
    if (recorded_) {
      unread_ = std::move(input);
    } else {
      reader_ = media::codecs().read_live(std::move(input), decoding_by_stamps(),
                                          std::bind_front(&Heartbeat::beat, context_.heartbeat));
    }
  }

  /// A camera's reader knows only the camera's own times.
  media::Decoding decoding_by_stamps() const {
    media::Decoding decoding = context_.decoding;
    decoding.is_needless = [this, by_time = decoding.is_needless](double earlier, double later) {
      const std::optional<double> from = timeline_.foresee(earlier);
      const std::optional<double> to = timeline_.foresee(later);
      return by_time && from && to && by_time(*from, *to);
    };
    return decoding;
  }

  ItemPtr read_recorded() {
    if (std::unique_ptr<media::CameraConnection> input = std::move(unread_)) {
      if (!plays_live_) context_.on_recording();
      context_.connection->up();  // Not before, or it would count as a camera that has answered.
      if (!input->picture().empty()) {
        ItemPtr item =
            make_item({.input = {.picture = media::read_picture(input->picture())}, .still = true});
        // Cameras have an address for snapshots, which is easily taken for that of their stream.
        log::warning("{}: it gave a single picture; to watch a camera, name its stream",
                     context_.connection->name());
        return item;
      }
      recording_ = media::codecs().read_recording(std::move(input), context_.decoding);
    }
    std::optional<Frame> frame = recording_ ? recording_->next() : std::nullopt;
    return frame ? item_of_frame(std::move(*frame), count_++) : nullptr;
  }

  ItemPtr item_of(media::CameraReader::Picture& picture) {
    context_.connection->up();
    picture.frame.time = timeline_.time_of(picture);
    ItemPtr item = item_of_frame(std::move(picture.frame), count_ + picture.skipped);
    item->input.after_gap = std::exchange(was_lost_, false) || picture.skipped > 0;
    item->arrived = picture.arrived;
    item->skipped = picture.skipped;
    count_ = item->frame + 1;
    return item;
  }

  void recover(const std::string& cause) {
    reader_.reset();
    if (*context_.stop) return;
    ConnectionState& connection = *context_.connection;
    const double lasted = connection.seconds_online();
    connection.down(cause);
    timeline_.interrupt();
    was_lost_ = count_ > 0;
    sleep_until(Clock::now() + backoff_.next(lasted), *context_.stop);
  }

  media::Camera camera_;
  const double timeout_;
  const bool plays_live_;
  const SourceContext context_;
  Backoff backoff_;
  Timeline timeline_;
  std::unique_ptr<media::CameraReader> reader_;
  std::unique_ptr<media::CameraConnection> unread_;  // A recording that has just been found.
  std::unique_ptr<media::VideoReader> recording_;
  std::int64_t count_ = 0;
  bool was_lost_ = false;
  bool was_live_ = false;
  bool recorded_ = false;
};

/// A camera that has a name goes by that in errors too, since any part of its address may be a secret.
std::optional<media::Camera> camera_of(const std::string& source, const SourceOptions& options) {
  try {
    std::optional<media::Camera> camera = media::Camera::named(source);
    if (camera && camera->url && camera->url->scheme != "rtsp") camera->trust = Trust::of(options.ca_file);
    if (camera) camera->choose_transport(options.rtsp_transport);
    return camera;
  } catch (const UsageError& error) {
    const std::string address = shown_form(source);
    const std::string_view message = error.what();
    if (options.name.empty() || !message.starts_with(address)) throw;
    fail_usage("{}{}", options.name, message.substr(address.size()));
  }
}

bool plan_camera(const Location& source, StreamPlanner& planner) {
  const std::optional<media::Camera> camera = camera_of(source.text, planner.common.options);
  if (!camera) return false;
  if (planner.common.input_kind != InputKind{})
    fail_usage("{}: a camera gives pictures, and the model takes sound or text; pipe that in as \"-\"",
               camera->shown);
  // Calling again and again would not bring an FFmpeg.
  about(planner.common.options.name.empty() ? camera->shown : planner.common.options.name, media::codecs);
  StreamPlan& stream =
      planner.add_stream(camera->shown, [camera](const StreamPlan& own, const SourceContext& context) {
        return std::make_unique<CameraSource>(*camera, own.options, context);
      });
  stream.flow = Flow::live;
  stream.is_camera = true;
  return true;
}

}  // namespace

SourceFactory camera_source() { return {Rank::url, plan_camera}; }

}  // namespace inferry::pipeline
