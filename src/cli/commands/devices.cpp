#include "inferry/devices.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "cli/commands.h"
#include "cli/terminal/json.h"
#include "inferry/device_check.h"
#include "inferry/error.h"
#include "inferry/ffmpeg_status.h"

namespace inferry::cli {
namespace {

Json as_json(const std::vector<DeviceStatus>& devices) {
  Json list = Json::array();
  for (const DeviceStatus& device : devices) {
    list.push_back({{"name", device.name},
                    {"description", device.description},
                    {"usable", device.usable},
                    {"problem", device.problem}});
  }
  return list;
}

Json as_json(const std::vector<RuntimeStatus>& all) {
  Json list = Json::array();
  for (const RuntimeStatus& runtime : all) {
    list.push_back({{"name", runtime.name},
                    {"version", runtime.version},
                    {"usable", runtime.usable},
                    {"problem", runtime.problem},
                    {"devices", as_json(runtime.devices)}});
  }
  return list;
}

Json as_json(const FfmpegStatus& ffmpeg) {
  return {{"origin", ffmpeg.origin},
          {"version", ffmpeg.version},
          {"folder", ffmpeg.folder},
          {"usable", ffmpeg.usable},
          {"problem", ffmpeg.problem},
          {"passed_over", ffmpeg.passed_over},
          {"features", as_json(ffmpeg.features)}};
}

std::string row(const std::string& name, bool usable, const std::string& about) {
  return fmt::format("  {:<18} {:<4} {}\n", name, usable ? "yes" : "no", printable(about));
}

std::string rows(const std::vector<DeviceStatus>& all) {
  std::string text;
  for (const DeviceStatus& each : all)
    text += row(each.name, each.usable, each.usable ? each.description : each.problem);
  return text;
}

std::string as_text(const FfmpegStatus& ffmpeg) {
  if (!ffmpeg.usable) return row("ffmpeg", false, ffmpeg.problem);
  std::string text = row(ffmpeg.origin, true, fmt::format("FFmpeg {}, in {}", ffmpeg.version, ffmpeg.folder));
  for (const std::string& cause : ffmpeg.passed_over) text += row("passed over", false, cause);
  return text + rows(ffmpeg.features);
}

std::string as_text() {
  std::string text = "Runtimes; auto tries those that suit the model, in this order\n";
  for (const RuntimeStatus& runtime : runtimes()) {
    if (runtime.devices.empty()) text += row(runtime.name, runtime.usable, runtime.problem);
    for (const DeviceStatus& device : runtime.devices) {
      text += row(runtime.name + ":" + device.name, device.usable,
                  device.usable ? fmt::format("{}, version {}", device.description, runtime.version)
                                : device.problem);
    }
  }
  text += "\nFFmpeg, for all media but JPEG files\n" + as_text(ffmpeg_status());
  return text + "\nDecoders\n" + rows(decoders());
}

/// The system and the board, and nothing that names the machine or its user.
std::string machine() {
  utsname system{};
  uname(&system);
  std::string board;
  std::getline(std::ifstream("/proc/device-tree/model"), board, '\0');
  return fmt::format("{} {} {}{}", system.sysname, system.release, system.machine,
                     board.empty() ? "" : ", " + board);
}

Json report_of(const std::string& name, const DeviceStatus& device, const std::string& its_version,
               const std::vector<DeviceCheck>& checks) {
  Json report{{"name", name},
              {"description", device.description},
              {"version", its_version},
              {"problem", device.problem},
              {"checks", Json::array()}};
  for (const DeviceCheck& check : checks)
    report["checks"].push_back(
        {{"what", check.what}, {"ran", check.ran}, {"passed", check.passed}, {"problem", check.problem}});
  return report;
}

Json test_device(const std::string& name, const RuntimeStatus& runtime, const DeviceStatus& device,
                 const Arguments& given) {
  return report_of(name, device, runtime.version,
                   device.usable ? check_device(name, given.model_files(), given.model_options())
                                 : std::vector<DeviceCheck>{});
}

Json test_codecs() {
  const FfmpegStatus ffmpeg = ffmpeg_status();
  return report_of("ffmpeg",
                   {.description = "video, by the " + ffmpeg.origin + " one", .problem = ffmpeg.problem},
                   ffmpeg.version, ffmpeg.usable ? check_codecs() : std::vector<DeviceCheck>{});
}

/// Those that -r names; or all, and the codecs.
Json test_devices(const Arguments& given) {
  std::vector<std::string> wanted = given.model_options().runtimes;
  std::erase(wanted, "auto");
  std::vector<std::string> unmatched = wanted;
  Json reports = Json::array();
  for (const RuntimeStatus& runtime : runtimes()) {
    for (const DeviceStatus& device :
         runtime.devices.empty() ? std::vector{DeviceStatus{.problem = runtime.problem}} : runtime.devices) {
      const std::string name = runtime.name + (device.name.empty() ? "" : ":" + device.name);
      const auto names_it = [&](const std::string& entry) {
        return entry == name || entry == runtime.name || entry.starts_with(name + ":");
      };
      std::erase_if(unmatched, names_it);
      if (wanted.empty() || std::ranges::any_of(wanted, names_it))
        reports.push_back(test_device(name, runtime, device, given));
    }
  }
  if (!unmatched.empty())
    throw UsageError(fmt::format("there is no device \"{}\"; `inferry devices` lists them", unmatched[0]));
  if (wanted.empty()) reports.push_back(test_codecs());
  return reports;
}

std::string as_markdown(const Json& report) {
  const auto text_of = [](const Json& value) { return printable(value.get<std::string>()); };
  std::string text = fmt::format("## inferry {} on {}\n", version(), text_of(report["machine"]));
  std::string absent;
  for (const Json& device : report["devices"]) {
    if (device["checks"].empty()) {
      absent += fmt::format("- {}: {}\n", text_of(device["name"]), text_of(device["problem"]));
      continue;
    }
    text += fmt::format("\n### {}: {}, version {}\n\n", text_of(device["name"]),
                        text_of(device["description"]), text_of(device["version"]));
    for (const Json& check : device["checks"]) {
      text += check["passed"] ? fmt::format("- passed: {}\n", text_of(check["what"]))
                              : fmt::format("- {}: {}: {}\n", check["ran"] ? "**FAILED**" : "skipped",
                                            text_of(check["what"]), text_of(check["problem"]));
    }
  }
  return absent.empty() ? text : text + "\n### Not usable here\n\n" + absent;
}

int test(const Arguments& given) {
  const Json report{{"version", version()}, {"machine", machine()}, {"devices", test_devices(given)}};
  given.has("--json") ? print_json(report) : print(as_markdown(report));
  bool any_ran = false;
  for (const Json& device : report["devices"]) {
    for (const Json& check : device["checks"]) {
      if (check["ran"] && !check["passed"]) return 1;
      any_ran |= check["ran"].get<bool>();
    }
  }
  return any_ran ? 0 : 1;
}

int execute_devices(const Arguments& given) {
  if (given.has("--test")) return test(given);
  if (given.has("--model")) throw UsageError("-m gives a model to test with; add --test");
  if (!given.has("--json")) {
    print(as_text());
  } else {
    print_json({{"version", version()},
                {"runtimes", as_json(runtimes())},
                {"ffmpeg", as_json(ffmpeg_status())},
                {"decoders", as_json(decoders())}});
  }
  return 0;
}

}  // namespace

const Command devices_command{
    "devices",
    "List every runtime, device and decoder: usable, or why not",
    R"(Examples:
  inferry devices
  inferry devices --json
  inferry devices --test -m net.rknn)",
    {{"--json", "", "Print it as JSON"},
     {"--test", "", "Check that each usable device and codec computes correctly, and print a report"},
     {"-m,--model", "PATH", "With --test: check this model too; RKNN and SNPE need one"}},
    Level::runtime,
    execute_devices};

}  // namespace inferry::cli
