#include "inferry/devices.h"

#include <fmt/format.h>

#include "commands.h"
#include "json.h"

namespace inferry::cli {
namespace {

constexpr const char* examples = R"(Examples:
  inferry devices
  inferry devices --json)";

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

std::string row(const std::string& name, bool usable, const std::string& about) {
  return fmt::format("  {:<18} {:<4} {}\n", name, usable ? "yes" : "no", printable(about));
}

std::string as_text() {
  std::string text = "Runtimes, in the order that auto tries them\n";
  for (const RuntimeStatus& runtime : runtimes()) {
    if (runtime.devices.empty()) text += row(runtime.name, runtime.usable, runtime.problem);
    for (const DeviceStatus& device : runtime.devices) {
      text += row(runtime.name + ":" + device.name, device.usable,
                  device.usable ? fmt::format("{}, version {}", device.description, runtime.version)
                                : device.problem);
    }
  }
  text += "\nDecoders\n";
  for (const DeviceStatus& decoder : decoders())
    text += row(decoder.name, decoder.usable, decoder.usable ? decoder.description : decoder.problem);
  return text;
}

}  // namespace

Command devices_command() {
  const auto json = std::make_shared<std::vector<std::string>>();
  const auto execute = [json] {
    if (json->empty()) {
      print(as_text());
    } else {
      print_json(
          {{"version", version()}, {"runtimes", as_json(runtimes())}, {"decoders", as_json(decoders())}});
    }
    return 0;
  };
  return {"devices",
          "List every runtime, device and decoder: usable, or why not",
          examples,
          {{"--json", "", "Print it as JSON", json.get()}},
          execute};
}

}  // namespace inferry::cli
