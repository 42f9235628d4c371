#include "api/frame_checks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "api/model_access.h"
#include "config/decoders.h"
#include "core/data/device_pixels.h"
#include "core/data/frame.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "kernels/input_check.h"
#include "kernels/preprocess.h"
#include "media/module/media.h"
#include "runtime/execution.h"

namespace inferry {
namespace {

constexpr Size sample_size{640, 360};
constexpr int sample_frames = 5;

/// What keeps a check from running, which is no fault of the device's.
class NotCheckable : public Error {
 public:
  using Error::Error;
};

DeviceCheck outcome_of(std::string what, const std::function<void()>& body) {
  try {
    body();
    return {std::move(what), true, true};
  } catch (const NotCheckable& reason) {
    return {std::move(what), false, false, reason.what()};
  } catch (const Error& error) {
    return {std::move(what), true, false, error.what()};
  }
}

/// Red, green and blue each slope another way, and each frame is brighter than the last.
Frame sample_frame(int number) {
  Frame rgb = allocate_frame(PixelFormat::rgb, sample_size);
  rgb.time = number / 25.0;
  std::uint8_t* pixel = pixels_of(rgb);
  for (int y = 0; y < sample_size.height; ++y) {
    for (int x = 0; x < sample_size.width; ++x) {
      const int across = 160 * x / sample_size.width;
      for (const int level : {across, 160 * y / sample_size.height, 160 - across})
        *pixel++ = static_cast<std::uint8_t>(20 + 12 * number + level);
    }
  }
  return rgb;
}

/// A short video in memory, written as a sink writes one.
class SampleVideo {
 public:
  SampleVideo() : file_(in_memory()) {
    const auto writer = media::codecs().write_mp4(path(), sample_size, {});
    for (int number = 0; number < sample_frames; ++number) writer->write(sample_frame(number));
    writer->finish();
  }

  /// Throws if that decoder gives way to software.
  std::vector<Frame> decoded_by(const std::string& decoder, MemoryKind memory) const {
    const auto on_choice = [](std::string_view /*decoder*/, const std::string& fallback) {
      if (!fallback.empty()) throw Error(fallback);
    };
    const auto reader = media::codecs().read_video(
        ByteStream(path()), {.decoder = decoder, .on_choice = on_choice, .memory = memory});
    std::vector<Frame> frames;
    while (std::optional<Frame> frame = reader->next()) frames.push_back(std::move(*frame));
    if (frames.size() != sample_frames) fail("it gave {} frames of {}", frames.size(), sample_frames);
    return frames;
  }

 private:
  static File in_memory() {
    const int descriptor = memfd_create("sample", MFD_CLOEXEC);
    if (descriptor < 0) throw NotCheckable("there is no memory for a sample video");
    File file(descriptor, "the sample video");
    close(descriptor);
    return file;
  }
  fs::path path() const { return fmt::format("/proc/self/fd/{}", file_.descriptor()); }

  File file_;
};

std::vector<DeviceStatus> hardware_decoders() {
  std::vector<DeviceStatus> all = decoders();
  std::erase_if(all,
                [](const DeviceStatus& each) { return std::ranges::count(decoder_names, each.name) == 0; });
  return all;
}

void require_h264_sample() {
  const FfmpegStatus ffmpeg = ffmpeg_status();
  const DeviceStatus* output = find_named(ffmpeg.features, "h264-output");
  if (output == nullptr || !output->usable)
    throw NotCheckable("no sample can be made: " + (output != nullptr ? output->problem : ffmpeg.problem));
}

void require_same_frames(const std::vector<Frame>& found, const std::function<Frame(int)>& wanted) {
  const ImageTransform unchanged = ImageTransform::stretch(sample_size, sample_size);
  Tensor pixels = Tensor::allocate({.type = DataType::uint8,
                                    .shape = {1, sample_size.height, sample_size.width, 3},
                                    .layout = Layout::nhwc});
  for (int number = 0; number < sample_frames; ++number) {
    if (found[number].size != sample_size) fail("frame {} has another size", number);
    kernels::Preprocessor().run(found[number], unchanged, pixels);
    about(fmt::format("frame {}", number),
          [&] { kernels::require_as_on_host(pixels, wanted(number), unchanged); });
  }
}

/// One input for pictures, on a device that may prepare them.
class DeviceInput {
 public:
  explicit DeviceInput(std::shared_ptr<runtime::Executable> executable) : execution_(std::move(executable)) {
    const runtime::Executable& compiled = execution_.executable();
    const std::vector<predict::Port> ports =
        predict::ports_of(compiled.inputs, compiled.outputs, {}, nullptr);
    const predict::Port* port = predict::picture_port(ports);
    if (port == nullptr || !is_static(port->info.shape))
      throw NotCheckable("it has no input of a fixed size for pictures");
    index_ = port - ports.data();
    info_ = port->info;
  }

  /// Letterboxed, stretched in the other order of colours, and cropped.
  void require_prepared(const std::vector<Frame>& frames) {
    const Size size = predict::size_of_picture(info_);
    std::array<ImageTransform, 3> transforms{};
    transforms.fill(ImageTransform::stretch(sample_size, size));
    const Size inner = letterboxed(sample_size, size, Alignment::center);
    transforms[0].target = {(size.width - inner.width) / 2, (size.height - inner.height) / 2, inner.width,
                            inner.height};
    transforms[0].pad = 114;
    transforms[1].color = ColorOrder::bgr;
    transforms[2].source = {100, 50, 420, 290};
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const ImageTransform& transform = transforms.at(i % transforms.size());
      const Frame picture = pinned(frames[i]);
      Tensor input = batch_item(execution_.resize_input(index_, info_.shape), 0);
      input.layout = info_.layout;
      if (!execution_.preprocess(index_, 0, picture, transform))
        throw NotCheckable("the device leaves this model's pictures to the processor; -v may say why");
      execution_.fetch_input(index_);
      kernels::require_as_on_host(input, picture, transform);
      execution_.execute();
    }
  }

 private:
  runtime::Execution execution_;
  std::size_t index_ = 0;
  TensorInfo info_;
};

std::vector<Frame> frames_in(MemoryKind memory) {
  std::string reason = "no decoder here leaves its frames in this device's memory";
  for (const DeviceStatus& decoder : hardware_decoders()) {
    if (!decoder.usable) continue;
    require_h264_sample();
    try {
      std::vector<Frame> frames = SampleVideo().decoded_by(decoder.name, memory);
      if (frames[0].memory == memory) return frames;
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  throw NotCheckable(reason);
}

}  // namespace

std::vector<DeviceCheck> check_frame_paths(const std::string& name, const Model& model) {
  predict::LoadedModel& loaded = detail::ModelAccess::loaded_model(model);
  MemoryKind memory = MemoryKind::host;
  std::shared_ptr<runtime::Executable> executable;
  loaded.network().attempt([&](const runtime::Target& target) {
    memory = target.capabilities.reads_frames_in;
    executable = loaded.network().compile(target, loaded.stated_variant(*target.artifact));
  });
  std::vector<DeviceCheck> checks;
  if (memory == MemoryKind::host) return checks;
  if (memory == MemoryKind::cuda) {
    checks.push_back(outcome_of(name + ": prepares pictures from the host", [&] {
      DeviceInput(executable).require_prepared({sample_frame(0), sample_frame(1), sample_frame(2)});
    }));
  }
  checks.push_back(outcome_of(name + ": takes a decoder's frames without a copy",
                              [&] { DeviceInput(executable).require_prepared(frames_in(memory)); }));
  return checks;
}

std::vector<DeviceCheck> check_codecs() {
  const FfmpegStatus ffmpeg = ffmpeg_status();
  if (!ffmpeg.usable) return {{.what = "video", .problem = ffmpeg.problem}};
  std::vector<DeviceCheck> checks;
  for (const DeviceStatus& feature : ffmpeg.features) {
    if (feature.name.starts_with("h264_"))
      checks.push_back({"encoding by " + feature.name, true, feature.usable, feature.problem});
  }
  std::optional<SampleVideo> video;
  std::vector<Frame> wanted;
  checks.push_back(outcome_of("a video is written and read back", [&] {
    wanted = video.emplace().decoded_by("software", MemoryKind::host);
    require_same_frames(wanted, sample_frame);
  }));
  for (const DeviceStatus& decoder : hardware_decoders()) {
    checks.push_back(outcome_of("decoding by " + decoder.name, [&] {
      if (!decoder.usable) throw NotCheckable(decoder.problem);
      if (wanted.empty()) throw NotCheckable("there is no sample video");
      require_h264_sample();
      require_same_frames(video->decoded_by(decoder.name, MemoryKind::host),
                          [&](int number) { return wanted[number]; });
    }));
  }
  return checks;
}

}  // namespace inferry
