#include <algorithm>

#include "cli/commands.h"
#include "cli/terminal/console.h"
#include "cli/terminal/running.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

/// Those of a run's flags that mean something without sources and sinks.
std::vector<Parameter> serve_parameters() {
  constexpr std::array<std::string_view, 7> also{
      "then", "reload", "worker_timeout", "stats", "gallery", "min_similarity", "blur"};
  std::vector<Parameter> parameters{
      {"-m,--model", "PATH",
       "A file or hf://OWNER/REPO/FILE; repeat for other models, or other formats of one stem"},
      {"--config", "RUN.toml", "A run file, of which the models are served; flags win"},
      {"--name", "NAME", "For the one model; default its file's stem"},
      {"--port", "N", "Default 8080, unless `serve` names one; 0 takes a free one"},
      {"--host", "ADDRESS", "Default 127.0.0.1; any other needs the token"}};
  for (Parameter& flag : library_flags(Level::run)) {
    const detail::Option& option = *flag.option;
    if (option.group.level < Level::run || option.group.heading == "Serving" ||
        std::ranges::count(also, option.key) > 0)
      parameters.push_back(std::move(flag));
  }
  return parameters;
}

/// Files of one stem are one network's formats, as they are for `run`.
void part_by_stem(RunFile& run) {
  const RunFile::ModelEntry all = run.models[0];
  std::vector<RunFile::ModelEntry> parted;
  for (const std::filesystem::path& path : all.paths) {
    const std::string stem = (path.has_filename() ? path : path.parent_path()).stem().string();
    auto model = std::ranges::find(parted, stem, &RunFile::ModelEntry::name);
    if (model == parted.end()) {
      model = parted.insert(parted.end(), all);
      model->name = stem;
      model->paths.clear();
    }
    model->paths.push_back(path);
  }
  if (parted.size() > 1) run.models = std::move(parted);
}

/// --host and --port each replace their half of `serve`.
std::string address_to_serve(const std::string& serve, std::string host, std::string port) {
  const std::size_t colon = serve.rfind(':');
  if (host.empty() && colon != std::string::npos) host = serve.substr(0, colon);
  if (port.empty()) port = serve.empty() ? "8080" : serve.substr(colon + 1);
  if (host.find(':') != std::string::npos && !host.starts_with('[')) host = "[" + host + "]";
  return host.empty() || port.find(':') != std::string::npos ? port : host + ":" + port;
}

/// What the file's sources hide stays hidden.
void keep_only_models(RunFile& run) {
  for (const RunFile::SourceEntry& source : run.sources)
    std::ranges::copy(source.options.blur, std::back_inserter(run.options.blur));
  run.sources.clear();
  run.sinks.clear();
  run.options.keep_size = 0;
  run.options.keep_for = 0;
  run.options.clips.clear();
  run.options.until_stopped = true;
}

int execute_serve(const Arguments& arguments) {
  const auto last = [&](const char* flag) { return arguments.has(flag) ? arguments[flag].back() : ""; };
  RunFile run = arguments.configured_run();
  if (run.models[0].paths.empty())
    throw UsageError("no model is given; name one with -m MODEL, or see `inferry serve --help`");
  const bool has_more = !run.sinks.empty() || (!run.sources.empty() && !run.sources[0].source.empty());
  if (has_more && !arguments.has("--quiet"))
    print_note("the run file's sources and sinks are left out; `inferry run --serve` has them too");
  if (arguments.has("--model")) run.edit(part_by_stem);
  arguments.apply(run);
  run.edit([name = last("--name"), host = last("--host"), port = last("--port")](RunFile& each) {
    keep_only_models(each);
    each.options.serve = address_to_serve(each.options.serve, host, port);
    if (name.empty()) return;
    if (each.models.size() > 1) throw UsageError("--name: there are several models; name them in a run file");
    each.models[0].name = name;
  });
  Pipeline pipeline = run.make_pipeline();
  return run_pipeline(pipeline, arguments.has("--quiet"));
}

}  // namespace

const Command serve_command{"serve",      "Answer HTTP requests: pictures, KServe's protocol and DeepStack's",
                            R"(Examples:
  inferry serve -m yolov8n.onnx --port 8080
  curl --data-binary @photo.jpg 'localhost:8080/v1/predict?conf=0.5'
  curl -F image=@photo.jpg 'localhost:8080/v1/predict/yolov8n?format=jpeg' -o boxes.jpg
  INFERRY_TOKEN=SECRET inferry serve --config models.toml --host 0.0.0.0 --tls-cert site.pem

SIGTERM or Ctrl-C finishes the requests that were accepted, and exits with 0.)", serve_parameters(),
                            std::nullopt, execute_serve};

}  // namespace inferry::cli
