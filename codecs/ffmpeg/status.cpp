#include "ffmpeg/status.h"

#include <algorithm>

#include "core/error.h"
#include "ffmpeg/decoding/codec.h"
#include "ffmpeg/decoding/hardware.h"
#include "ffmpeg/libraries.h"
#include "ffmpeg/writing/hardware_encoder.h"
#include "ffmpeg/writing/video_encoder.h"

namespace inferry::media::ffmpeg {
namespace {

DeviceStatus feature(const char* name, const char* description, bool is_there, std::string_view part) {
  return {name, description, is_there, is_there ? "" : describe_lack(part)};
}

DeviceStatus h264_output(const std::vector<DeviceStatus>& hardware) {
  const auto usable = std::ranges::find(hardware, true, &DeviceStatus::usable);
  if (const char* name = usable != hardware.end() ? usable->name.c_str() : h264_encoder())
    return {"h264-output", fmt::format("Video is written as H.264, by {}", name), true};
  return {.name = "h264-output", .problem = describe_lack_of_h264()};
}

DeviceStatus v4l2_input() try {
  load_device_library();
  return feature("v4l2-input", "V4L2 cameras", av_find_input_format("v4l2") != nullptr, "reader for V4L2");
} catch (const Error& error) {
  return {.name = "v4l2-input", .problem = error.what()};
}

}  // namespace

FfmpegStatus own_status() {
  const auto reads = [](const char* format) { return av_find_input_format(format) != nullptr; };
  const auto writes = [](const char* format) { return av_guess_format(format, nullptr, nullptr) != nullptr; };
  const std::vector<DeviceStatus> encoders = hardware_encoder_statuses();
  FfmpegStatus status{
      .usable = true,
      .origin = is_bundled ? "bundled" : "system",
      .version = av_version_info(),
      .folder = path_of_avformat().parent_path().lexically_normal().string(),
      .features = {
          feature("rtsp-input", "RTSP cameras", reads("rtsp"), "reader for RTSP"),
          feature("hls-input", "HLS streams", reads("hls"), "reader for HLS"), v4l2_input(),
          feature("png-output", "PNG files", avcodec_find_encoder(AV_CODEC_ID_PNG) != nullptr, "PNG encoder"),
          feature("mp4-output", "MP4 files", writes("mp4"), "writer for MP4"),
          feature("rtsp-output", "Publishing over RTSP", writes("rtsp"), "writer for RTSP"),
          h264_output(encoders)}};
  status.features.insert(status.features.end(), encoders.begin(), encoders.end());
  return status;
}

std::vector<DeviceStatus> decoder_statuses() {
  std::vector<DeviceStatus> all;
  for (const char* name :
       {"png", "webp", "tiff", "bmp", "gif", "h264", "hevc", "vp9", "av1", "mpeg4", "mjpeg"}) {
    if (const AVCodec* codec = software_decoder(avcodec_descriptor_get_by_name(name)->id)) {
      all.push_back({name, fmt::format("FFmpeg {}, {}, in software", av_version_info(), codec->name), true});
    } else {
      all.push_back({.name = name, .problem = describe_lack("such decoder")});
    }
  }
  for (DeviceStatus& hardware : hardware_statuses()) all.push_back(std::move(hardware));
  return all;
}

}  // namespace inferry::media::ffmpeg
