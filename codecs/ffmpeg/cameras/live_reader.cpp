// A camera's packets are taken by a thread of their own, since only their arrival shows that the decoder is
// behind.
#include "ffmpeg/cameras/live_reader.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/threads/cpu_gate.h"
#include "ffmpeg/cameras/camera_input.h"
#include "ffmpeg/decoding/codec.h"
#include "ffmpeg/decoding/frame_converter.h"
#include "ffmpeg/decoding/skipper.h"
#include "ffmpeg/writing/packet_tap.h"

namespace inferry::media::ffmpeg {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto most_lag = 500ms;
constexpr std::size_t most_queued_bytes = std::size_t{64} << 20U;
constexpr int most_packets_before_key = 300;  // Some cameras mark none.
constexpr int most_packets_without_picture = 1000;

struct Arrival {
  Owned<AVPacket> packet{};  ///< Null for the end.
  Clock::time_point time{};
  std::int64_t skipped = 0;
};

/// Packets between the thread that receives them and the one that decodes them.
class Backlog {
 public:
  explicit Backlog(std::function<void()> on_arrival) : on_arrival_(std::move(on_arrival)) {}

  void push(Owned<AVPacket> packet) {
    const bool is_key = (packet->flags & AV_PKT_FLAG_KEY) != 0;
    const std::lock_guard lock(mutex_);
    if (bytes_ > most_queued_bytes ||
        (is_key && !queue_.empty() && Clock::now() - queue_[0].time > most_lag)) {
      skipped_ += std::ssize(queue_);
      queue_.clear();
      bytes_ = 0;
      patience_ = most_packets_before_key;
    }
    // Without a key frame first, a decoder makes up grey pictures.
    patience_ = is_key ? 0 : std::max(patience_ - 1, 0);
    if (has_begun_ || patience_ == 0) on_arrival_();
    if (patience_ > 0) {
      skipped_ += has_begun_ ? 1 : 0;
      return;
    }
    has_begun_ = true;
    bytes_ += packet->size;
    queue_.push_back({std::move(packet), Clock::now()});
    changed_.notify_one();
  }

  void close(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    failure_ = std::move(failure);
    changed_.notify_one();
  }

  /// When the next packet arrived, if one has.
  std::optional<Clock::time_point> oldest() {
    const std::lock_guard lock(mutex_);
    return queue_.empty() ? std::nullopt : std::optional(queue_[0].time);
  }

  Arrival pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !queue_.empty(); });
    if (failure_ && queue_.empty()) std::rethrow_exception(failure_);
    if (queue_.empty()) return {.time = Clock::now()};
    Arrival first = std::move(queue_.front());
    queue_.pop_front();
    bytes_ -= first.packet->size;
    first.skipped = std::exchange(skipped_, 0);
    return first;
  }

 private:
  const std::function<void()> on_arrival_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Arrival> queue_;
  std::size_t bytes_ = 0;
  std::int64_t skipped_ = 0;
  int patience_ = most_packets_before_key;
  bool has_begun_ = false;
  bool closed_ = false;
  std::exception_ptr failure_;
};

/// Holds each packet back until it is due.
class Pacer {
 public:
  void wait_for(double stamp, const CameraInput& input) {
    constexpr double longest_step = 5;  // Anything else is a jump in the timestamps.
    const double step = stamp - last_.value_or(stamp);
    last_ = stamp;
    if (step > 0 && step < longest_step)
      due_ += std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(step));
    while (Clock::now() < due_ && !input.stopped())
      std::this_thread::sleep_until(std::min(due_, Clock::now() + 50ms));
  }

 private:
  std::optional<double> last_;
  Clock::time_point due_ = Clock::now();
};

Decoding without_gate(Decoding decoding) {
  decoding.gate = nullptr;
  return decoding;
}

class LiveReader : public CameraReader {
 public:
  LiveReader(std::unique_ptr<CameraInput> input, const Decoding& decoding, std::function<void()> on_arrival)
      : input_(std::move(input)),
        gate_(decoding.gate),
        codec_(input_->track(), without_gate(decoding)),
        convert_(input_->container(), input_->track(), input_->name()),
        tick_(av_q2d(input_->track().time_base)),
        // For these, FFmpeg makes up 25 frames a second.
        has_stamps_(input_->is_recording() || (input_->container().iformat->flags & AVFMT_NOTIMESTAMPS) == 0),
        tap_(input_->track(), decoding.packets, has_stamps_),
        skipper_(input_->track(), has_stamps_ ? decoding.is_needless : nullptr),
        backlog_(std::move(on_arrival)),
        receiver_([this] { receive(); }) {}

  ~LiveReader() override {
    input_->cancel();
    receiver_.join();
  }

  std::optional<Picture> next() override {
    if (!held_ && skipper_.due() == 0) held_ = next_decoded();
    if (skipper_.due() == 0) return std::exchange(held_, std::nullopt);
    return Picture{.arrived = arrived_, .stamp = static_cast<double>(skipper_.take_due()) * tick_};
  }

 private:
  std::optional<Picture> next_decoded() {
    int fed = 0;
    std::int64_t skipped = 0;
    // One turn lasts until a picture is ready, and after a long wait for it, until the newest is.
    std::optional<CpuGate::Turn> turn;
    Clock::time_point catch_up_to;
    while (!input_->stopped()) {
      const bool has_frame = codec_.receive(*frame_) >= 0;
      if (has_frame) skipper_.note_shown(*frame_);
      const std::optional<Clock::time_point> waiting = backlog_.oldest();
      if (has_frame && !(waiting && *waiting < catch_up_to)) return picture(skipped);
      if (has_frame) {
        ++skipped;
        fed = 0;
        continue;
      }
      if (draining_) break;
      if (++fed > most_packets_without_picture)
        fail("its video cannot be decoded; set the camera to H.264 or H.265");
      if (!waiting) turn.reset();
      const Arrival arrival = backlog_.pop();
      if (!turn) {
        const Clock::time_point asked = Clock::now();
        turn.emplace(gate_, 1);
        if (gate_ != nullptr && Clock::now() - asked > 20ms) catch_up_to = Clock::now();
      }
      arrived_ = arrival.time;
      skipped += arrival.skipped;
      draining_ = !arrival.packet;
      if (draining_ || !codec_.is_software() || !skipper_.skips(*arrival.packet))
        codec_.send(arrival.packet.get());  // Damage passes with the next key frame.
    }
    skipper_.note_end();
    return std::nullopt;
  }

  Picture picture(std::int64_t skipped) {
    Picture made{.frame = convert_(*frame_), .arrived = arrived_, .skipped = skipped};
    if (has_stamps_ && frame_->best_effort_timestamp != AV_NOPTS_VALUE)
      made.stamp = static_cast<double>(frame_->best_effort_timestamp) * tick_;
    return made;
  }

  void receive() {
    try {
      Pacer pacer;
      double stamp = 0;
      while (Owned<AVPacket> packet = input_->read()) {
        if (input_->stopped()) break;
        stamp = packet->dts != AV_NOPTS_VALUE ? static_cast<double>(packet->dts) * tick_
                                              : stamp + static_cast<double>(packet->duration) * tick_;
        if (input_->comes_in_bursts()) pacer.wait_for(stamp, *input_);
        // Before the backlog, which skips what there is no time to decode.
        tap_.take(*packet, std::chrono::duration<double>(Clock::now().time_since_epoch()).count());
        backlog_.push(std::move(packet));
      }
      backlog_.close(nullptr);
    } catch (const std::exception&) {
      backlog_.close(std::current_exception());
    }
  }

  const std::unique_ptr<CameraInput> input_;
  CpuGate* gate_;
  Codec codec_;
  FrameConverter convert_;
  const double tick_;
  const bool has_stamps_;
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  Clock::time_point arrived_;
  bool draining_ = false;
  PacketTap tap_;
  Skipper skipper_;
  std::optional<Picture> held_;  // Undecoded ones come before it.
  Backlog backlog_;
  std::thread receiver_;
};

}  // namespace

std::unique_ptr<CameraReader> open_live(std::unique_ptr<CameraInput> input, const Decoding& decoding,
                                        std::function<void()> on_arrival) {
  return std::make_unique<LiveReader>(std::move(input), decoding, std::move(on_arrival));
}

}  // namespace inferry::media::ffmpeg
