// An installation has a module for each major of FFmpeg that it was built for, and may have one for an FFmpeg
// that it brings along. Whichever loads first is used for the rest of the process.
#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "io/plugins/module.h"
#include "media/module/host.h"
#include "media/module/media.h"

namespace inferry::media {
namespace {

fs::path ffmpeg_module(std::string_view name) {
  return module_folder() / "codecs" / fmt::format("ffmpeg-{}.so", name);
}

/// In the order to try them. The system's FFmpeg comes first, since a board's own has its hardware codecs.
std::vector<std::string> installed_ffmpeg_modules() {
  constexpr int oldest_major = 4;
  constexpr int far_major = 30;
  std::vector<std::string> names;
  for (int major = far_major; major >= oldest_major; --major) names.push_back(std::to_string(major));
  names.emplace_back("bundled");
  std::erase_if(names, [](const std::string& name) { return !is_file(ffmpeg_module(name)); });
  return names;
}

std::vector<std::string> wanted_ffmpeg_modules(const std::optional<std::string>& wish) {
  std::vector<std::string> names = installed_ffmpeg_modules();
  if (names.empty()) {
    fail("only JPEG files can be read and written, for {} holds no module for FFmpeg; install inferry again",
         ffmpeg_module("").parent_path().string());
  }
  if (!wish) return names;
  const std::string installed = join(names);
  std::erase_if(names,
                [&](const std::string& name) { return wish == "system" ? name == "bundled" : name != wish; });
  if (names.empty()) {
    fail_usage("INFERRY_FFMPEG is {}, and this inferry has modules for these only: {}; name one, or unset it",
               quote(*wish), installed);
  }
  return names;
}

const Media& open_ffmpeg_module(const fs::path& file) {
  // It binds every symbol at once, so a library that lacks one fails here, and not in the middle of a video.
  const auto tables = Module(file).tables<MediaTable>(MediaTable::id);
  if (tables.empty()) fail("{} belongs to another version of inferry; install again", file.string());
  return tables[0]->open({log::enabled, log::write, redacted, open_download, reach_rtsp});
}

struct ChosenFfmpeg {
  const Media& media;
  std::vector<std::string> passed_over;
};

ChosenFfmpeg choose_ffmpeg() {
  const std::optional<std::string> wish = environment("INFERRY_FFMPEG");
  std::vector<std::string> absent;
  std::vector<std::string> causes;
  for (const std::string& name : wanted_ffmpeg_modules(wish)) {
    try {
      return {open_ffmpeg_module(ffmpeg_module(name)), causes};
    } catch (const Error& error) {
      // That is the first library that a module asks for.
      if (std::string_view(error.what()).find(": libavcodec.so.") != std::string_view::npos) {
        absent.push_back(name);
      } else {
        causes.push_back(fmt::format("FFmpeg {}: {}", name, error.what()));
      }
      log::debug("FFmpeg {} is passed over: {}", name, error.what());
    }
  }
  if (!absent.empty()) causes.push_back("the system has no FFmpeg " + join(absent, " or "));
  fail("only JPEG files can be read and written without FFmpeg, and none loads ({}); {}", join(causes, "; "),
       wish ? "install it, or unset INFERRY_FFMPEG" : "install it, as by `apt install ffmpeg`");
}

/// A failure is not kept, since its cause may pass, as a want of file descriptors does.
const ChosenFfmpeg& chosen_ffmpeg() {
  static const auto* const chosen = new ChosenFfmpeg(choose_ffmpeg());
  return *chosen;
}

}  // namespace

const Media& codecs() { return chosen_ffmpeg().media; }

}  // namespace inferry::media

namespace inferry {

FfmpegStatus ffmpeg_status() try {
  FfmpegStatus status = media::codecs().status();
  status.passed_over = media::chosen_ffmpeg().passed_over;
  return status;
} catch (const Error& error) {
  return {.problem = error.what()};
}

std::vector<DeviceStatus> decoders() {
  std::vector<DeviceStatus> all;
  try {
    all = media::codecs().decoders();
  } catch (const Error&) {  // `ffmpeg_status` says why.
  }
  all.insert(all.begin(), {"jpeg", "libjpeg", true});
  return all;
}

}  // namespace inferry
