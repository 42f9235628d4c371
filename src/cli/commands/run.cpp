#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/terminal/console.h"
#include "cli/terminal/events.h"
#include "cli/terminal/running.h"
#include "cli/terminal/table.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

/// What the command line names replaces what the run file names.
RunFile describe_run(const Arguments& arguments) {
  RunFile run = arguments.configured_run();
  if (run.models[0].paths.empty())
    throw UsageError("no model is given; name one with -m MODEL, or see `inferry run --help`");
  run.edit([sources = arguments["source"], sinks = arguments["--output"]](RunFile& each) {
    if (!sources.empty()) each.sources.clear();
    for (const std::string& source : sources) each.sources.push_back({source, each.source_defaults});
    if (!sinks.empty()) each.sinks = sinks;
  });
  arguments.apply(run);
  return run;
}

/// What does not go through `print` would land on the bar's line.
void give_up_bar_on_terminal() {
  if (isatty(STDOUT_FILENO) != 0) set_progress_callback({});
}

/// For people, if they are reading and the sources agree on what to tell, now and later; else JSON lines.
void add_standard_output(Pipeline& pipeline, const RunFile& run) {
  let_printf_reach_stdout(false);
  auto with_events =
      std::ranges::count_if(run.sources, [](const auto& source) { return source.options.events; });
  if (with_events == 0 && !run.options.clips.empty()) with_events = std::ssize(run.sources);
  if (isatty(STDOUT_FILENO) == 0 || run.options.reload ||
      (with_events > 0 && with_events < std::ssize(run.sources))) {
    give_up_bar_on_terminal();
    pipeline.add_sink("-");
  } else if (with_events > 0) {
    pipeline.add_event_sink([](const Event& event) { print(as_line(event)); });
  } else {
    pipeline.add_sink([](const Result& result) { print(as_table(result)); }, inferry::Pictures::as_stored);
  }
}

int execute_run(const Arguments& arguments) {
  const RunFile run = describe_run(arguments);
  const auto has_plugins = [](const RunFile::ModelEntry& model) { return !model.options.plugins.empty(); };
  const bool prints_json = std::ranges::count(run.sinks, "-") > 0;
  const bool plugins_may_print = std::ranges::any_of(run.models, has_plugins) && !prints_json;
  let_printf_reach_stdout(plugins_may_print);
  Pipeline pipeline = run.make_pipeline();
  if (prints_json || (plugins_may_print && pipeline.has_data_sink())) give_up_bar_on_terminal();
  if (!pipeline.has_data_sink()) add_standard_output(pipeline, run);
  return run_pipeline(pipeline, arguments.has("--quiet"));
}

}  // namespace

const Command run_command{
    "run",
    "Run a model over images, folders, videos, cameras, audio, text or tensors",
    R"(Examples:
  inferry run -m yolov8n.onnx photo.jpg -o boxes.jpg
  inferry run -m yolov8n.onnx clip.mp4 --track -o results.jsonl -o boxes.mp4
  inferry run -m yolov8n.onnx 'photos/**/*.jpg' --classes person,car -o annotated/
  inferry run -m yolov8n.onnx 'rtsp://admin:${PASSWORD}@camera/stream' --events --serve 8080
  inferry run --config run.toml

Exit status: 0 all done, 1 something failed (the other inputs were processed), 2 wrong usage.)",
    {model_flag,
     {"source", "PATH",
      "Images, videos, sound, .npy or .npz files, folders, globs, lists, - for stdin, rtsp://, http:// or "
      "/dev/videoN"},
     {"-o,--output", "SINK",
      "-, x.jsonl, x.csv, x.jpg, x.png, x.mp4, x.npy, folder/, coco:x.json, yolo:folder/, crops:folder/, "
      "mqtt://, rtsp:// or https://; repeatable"},
     {"--config", "RUN.toml", "A run file; flags win"}},
    Level::run,
    execute_run,
    {"--model", "--output", "--conf", "--classes", "--labels", "--runtime", "--fps", "--track", "--events",
     "--line", "--serve", "--config"}};

}  // namespace inferry::cli
