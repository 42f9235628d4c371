#include <fmt/format.h>

#include "commands.h"
#include "console.h"
#include "inferry/devices.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

constexpr int failed = 1;
constexpr int wrong_usage = 2;

constexpr const char* examples = R"(Examples:
  inferry run -m yolov8n.onnx photo.jpg -o boxes.jpg
  inferry inspect yolov8n.onnx
  inferry run --help)";

int dispatch(int argc, char** argv) {
  CLI::App app("Takes a trained model to the device it must run on.", "inferry");
  app.set_version_flag("--version", fmt::format("inferry {}", version()));
  app.require_subcommand(0, 1);
  app.footer(examples);
  app.get_formatter()->column_width(32);

  std::map<const CLI::App*, Action> actions;
  const auto add = [&](const char* name, const char* job, Action (*declare)(CLI::App&)) {
    CLI::App* command = app.add_subcommand(name, job);
    actions[command] = declare(*command);
    command->add_flag_callback("-v,--verbose", [] { set_log_level(LogLevel::debug); }, "Log more");
    command->add_flag_callback("-q,--quiet", [] { set_log_level(LogLevel::warning); }, "Log only warnings and errors");
  };
  add("run", "Run a model over images, folders, videos, audio, text or tensors", declare_run);
  add("inspect", "Show a model's inputs, outputs and layers, and how run would read it", declare_inspect);
  add("devices", "List every runtime, device and decoder: usable, or why not", declare_devices);
  add("new-plugin", "Write a plugin project that builds and runs", declare_new_plugin);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& shown) {
    return app.exit(shown);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw UsageError(fmt::format("{}; see `inferry {}--help`", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return wrong_usage;
  }
  return actions.at(app.get_subcommands()[0])();
}

}  // namespace
}  // namespace inferry::cli

int main(int argc, char** argv) {
  using namespace inferry;
  try {
    cli::open_console();
    return cli::dispatch(argc, argv);
  } catch (const UsageError& error) {
    cli::print_error(error.what());
    return cli::wrong_usage;
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    return cli::failed;
  }
}
