#include "config/option_table.h"

#include <algorithm>

#include "config/decoders.h"
#include "config/option_rows.h"

namespace inferry {
namespace {

using detail::Option;

/// In the order of `--help`, in which flags are applied too.
std::vector<OptionRow> make_table() {
  using namespace values;
  using enum Option::Type;
  using Level = Option::Level;
  using Source = SourceOptions;
  using Run = PipelineOptions;
  constexpr Option::Group runtime{Level::runtime, "Runtime"};
  constexpr Option::Group picture{
      Level::model, "Recipe: how a picture becomes a tensor (default: MODEL.toml, then the model itself)"};
  constexpr Option::Group decoding{Level::model, "Recipe: how outputs are read"};
  constexpr Option::Group tensors{Level::model, "Recipe: tensors and sound"};
  constexpr Option::Group workers{Level::workers, "Scheduling"};
  constexpr Option::Group pace{Level::run, "Scheduling"};
  constexpr Option::Group storage{Level::run, "Files"};
  constexpr Option::Group cameras{Level::run, "Cameras"};
  constexpr Option::Group tracking{Level::run, "Tracking and events"};
  constexpr Option::Group gallery{Level::run, "Galleries"};
  constexpr Option::Group cascade{Level::files_only, "Cascades"};
  constexpr int most_samples = 1 << 26;
  std::vector<std::string_view> tasks;
  for (const TaskInfo& task : task_table) tasks.push_back(task.name);
  // clang-format off
  std::vector<OptionRow> table{
    row<&ModelOptions::runtimes, words>({runtime, "runtime", "LIST",
        "In order of preference, each runtime[:device]; default auto", list, 'r'}),
    row<&ModelOptions::strict, flag>({runtime, "strict", "",
        "Only the listed runtimes: no fallback to the CPU"}),
    row<&ModelOptions::profile>({runtime, "profile", "NAME",
        "latency (default), throughput or power-saving"}, {"latency", "throughput", "power_saving"}),
    row<&ModelOptions::precision>({runtime, "precision", "NAME",
        "float32 (default), float16 or bfloat16"}, {"float32", "float16", "bfloat16"}),
    row<&Run::threads, whole<0, 4096>>({runtime, "threads", "N",
        "For workers, runtimes and decoders together; default all cores"}),
    row<&ModelOptions::as_exported, flag>({runtime, "as_exported", "", "Run the graph exactly as saved"}),
    row<add_plugins>({runtime, "plugin", "NAME", "Load a plugin, by name or path; repeatable", files, 'p'}),
    row<&ModelOptions::settings, settings>({runtime, "set", "KEY=VALUE",
        "An option of a plugin, or RUNTIME.KEY of a runtime; repeatable", entries}),
    row<&ModelOptions::op_forms, op_forms>({runtime, "ops", "[OP=]FORM",
        "Run custom ops as their kernel or their lowering; repeatable", entries}),

    row<add_recipe_file>({picture, "recipe_file", "FILE",
        "Read these options from a TOML file; flags win", file}),
    row<&Recipe::size, picture_size>({picture, "size", "WxH", "The tensor's size"}),
    row<&Recipe::resize>({picture, "resize", "MODE", "{}"}, {"letterbox", "stretch", "crop"}),
    row<&Recipe::align>({picture, "align", "WHERE", "In a letterbox: {}"}, {"center", "top_left"}),
    row<&Recipe::pad, whole<0, 255>>({picture, "pad", "LEVEL", "A letterbox's grey, 0 to 255"}),
    row<&Recipe::crop, fraction>({picture, "crop", "FRACTION", "How much of the short side a crop keeps"}),
    row<&Recipe::antialias, flag>({picture, "antialias", "BOOL", "Average when shrinking, as Pillow does"}),
    row<&Recipe::interpolation>({picture, "interpolation", "NAME", "{}"}, {"bilinear", "bicubic"}),
    row<&Recipe::color>({picture, "color", "ORDER", "{}"}, {"rgb", "bgr"}),
    row<&Recipe::mean, per_channel>({picture, "mean", "A,B,C", "Subtracted, on the 0 to 255 scale"}),
    row<&Recipe::std, per_channel>({picture, "std", "A,B,C", "Then divided by, on the same scale"}),
    row<&Recipe::layout>({picture, "layout", "ORDER",
        "nchw or nhwc, where the shape does not tell"}, {"any", "nchw", "nhwc"}),

    row<&Recipe::task>({decoding, "task", "NAME", "{}; custom is a plugin's"}, tasks),
    row<&Recipe::head>({decoding, "head", "NAME", "{}"}, {head_names.begin(), head_names.end()}),
    row<&Recipe::activation>({decoding, "activation", "NAME",
        "What the scores still need: {}"}, {"none", "sigmoid", "softmax"}),
    row<&Recipe::anchors, numbers<float>>({decoding, "anchors", "W,H,...",
        "Of raw YOLOv5 heads, in pixels, the finest grid first"}),
    row<&Recipe::keypoints, keypoints>({decoding, "keypoints", "17x3",
        "How many an object has, and the numbers of each"}),
    row<&Recipe::labels, labels>({decoding, "labels", "FILE",
        "Class names: text, JSON or YAML, or the names, as a,b,c", file}),
    row<&Recipe::conf, fraction>({decoding, "conf", "SCORE", "The least score to report"}),
    row<&Recipe::iou, fraction>({decoding, "iou", "OVERLAP",
        "Boxes that overlap a better one by more are removed"}),
    row<&Recipe::agnostic, flag>({decoding, "agnostic", "", "Boxes of any class suppress each other"}),
    row<&Recipe::classes, names>({decoding, "classes", "LIST", "Report only these, by name or number", list}),
    row<&Recipe::max_detections, whole<1, 1'000'000>>({decoding, "max_detections", "N",
        "For each picture; default 300"}),
    row<&Recipe::top_k, whole<1, 1'000'000>>({decoding, "top_k", "N", "Classes to report; default 5"}),
    row<&Recipe::plugin_task, text>({decoding, "plugin_task", "NAME",
        "Which task, where the plugins have several"}),

    row<&Recipe::outputs, names>({tensors, "outputs", "A,B",
        "Read these tensors or layers instead of the model's outputs", list}),
    row<&Recipe::shape, table_of<shape>>({tensors, "shape", "NAME=1x3xHxW",
        "Fix an input's shape; repeatable", entries}),
    row<&Recipe::constants, table_of<numbers<double>>>({tensors, "constants", "NAME=A,B",
        "Give an input a fixed value; repeatable", entries}),
    row<&Recipe::feedback, table_of<text>>({tensors, "feedback", "OUT=IN",
        "Feed an output back to an input, for each source; repeatable", entries}),
    row<&Recipe::sample_rate, whole<1000, 768'000>>({tensors, "sample_rate", "HZ",
        "Resample sound to this rate"}),
    row<&Recipe::window, whole<1, most_samples>>({tensors, "window", "SAMPLES", "Of each input"}),
    row<&Recipe::hop, whole<1, most_samples>>({tensors, "hop", "SAMPLES",
        "From one window to the next; default the window"}),

    row<&Run::workers, whole<0, 4096>>({workers, "workers", "N",
        "Inputs to work on at once; default one a core"}),
    row<&Run::batch, whole<0, 4096>>({workers, "batch", "N", "For a model with a dynamic batch; default 1"}),
    row<&Run::batch_wait, seconds>({workers, "batch_wait", "SECONDS",
        "How long an input may wait for its batch; default 10ms"}),

    // It adds models, and not a value, so run_file.cpp applies it.
    {{pace, "then", "MODEL",
        "Run this model on the crop of each object; repeatable", files, 0, Scope::model}},
    row<&Source::live, flag>({pace, "live", "", "Keep only the newest picture; files play in real time"}),
    row<&Source::max_age, seconds>({pace, "max_age", "SECONDS", "Drop live inputs that have waited longer"}),
    row<&Source::fps, amount<double>>({pace, "fps", "RATE", "Take only this many frames from each second"}),
    row<&Source::max_frames, amount<int>>({pace, "max_frames", "N", "Stop after N results a source"}),
    row<&Run::worker_timeout, seconds>({pace, "worker_timeout", "SECONDS",
        "Replace a worker that hangs; default 20 with a live source"}),
    row<&Run::stats, path>({pace, "stats", "FILE.json", "Write the run's counters", file}),
    row<&Run::reload, flag>({pace, "reload", "", "Follow changes to the run file"}),
    row<&Run::until_stopped, flag>({pace, "until_stopped", "", "Go on when no source is left"}),

    row<&Source::recursive, flag>({storage, "recursive", "",
        "Read subfolders too, and keep their tree in output folders"}),
    row<&Run::overwrite, flag>({storage, "overwrite", "", "Replace files that inferry did not write"}),
    row<&Run::keep_size, bytes>({storage, "keep_size", "SIZE",
        "Delete a folder's oldest recordings beyond this, such as 20GB"}),
    row<&Run::keep_for, age>({storage, "keep_for", "TIME",
        "Delete a folder's recordings at this age, such as 30d"}),
    row<&Run::clips, path>({storage, "clips", "FOLDER/", "Write a video around each event", file}),
    row<&Run::clip_before, seconds>({storage, "clip_before", "SECONDS", "Before the event; default 3"}),
    row<&Run::clip_after, seconds>({storage, "clip_after", "SECONDS", "After the event; default 3"}),

    row<&Source::decoder, decoder>({cameras, "decoder", "NAME",
        "auto (default), software, rkmpp, nvdec, vaapi or v4l2"},
        {decoder_names.begin(), decoder_names.end()}),
    row<&Source::timeout, seconds>({cameras, "timeout", "SECONDS", "Call a silent camera again; default 10"}),
    row<&Source::max_backoff, seconds>({cameras, "max_backoff", "SECONDS",
        "The longest pause between attempts; default 10"}),
    row<&Source::ca_file, path>({cameras, "ca_file", "FILE.pem",
        "Trust this certificate for rtsps:// and https:// sources", file}),
    row<&Source::rtsp_transport, rtsp_transport>({cameras, "rtsp_transport", "NAME", "tcp (default) or udp"},
        {rtsp_transports.begin(), rtsp_transports.end()}),

    row<&Source::thresholds, thresholds>({tracking, "thresholds", "CLASS=SCORE,...",
        "The least score to report, for these classes", entries}),
    row<set_regions>({tracking, "roi", "X,Y,X,Y,...",
        "Report only this rectangle or polygon, in fractions; repeatable", regions}),
    row<&Source::track, flag>({tracking, "track", "", "Give each object an id"}),
    row<&Source::events, flag>({tracking, "events", "",
        "Report objects as they appear and go, not each frame"}),
    row<&Source::appear_after, seconds>({tracking, "appear_after", "SECONDS",
        "How long an object must be seen; default 0.5"}),
    row<&Source::gone_after, seconds>({tracking, "gone_after", "SECONDS",
        "How long it may be missed; default 3"}),

    row<&GalleryOptions::folder, path>({gallery, "gallery", "FOLDER",
        "Label embeddings by its photos: NAME.jpg or NAME/*.jpg", file}),
    row<&GalleryOptions::min_similarity, fraction>({gallery, "min_similarity", "COSINE",
        "The least that makes a match; default 0.4"}),

    row<&CascadeOptions::on, names>({cascade, "on", "LIST", "The classes to look at; default all", list}),
    row<&CascadeOptions::margin, amount<float, 10>>({cascade, "margin", "FRACTION",
        "Added to each side of a box"}),
    row<&CascadeOptions::min_size, amount<float>>({cascade, "min_size", "PIXELS", "Pass over smaller boxes"}),
    row<&CascadeOptions::align_faces, flag>({cascade, "align_faces", "BOOL",
        "By their five keypoints; default for the task embed"}),
  };
  // clang-format on
  for (const auto part : {counting_options, filter_options, serving_options})
    std::ranges::copy(part(), std::back_inserter(table));
  return table;
}

}  // namespace

std::span<const OptionRow> option_table() {
  static const auto& table = *new std::vector(make_table());  // Never destroyed: threads may outlive `main`.
  return table;
}

std::vector<Option> detail::all_options() { return {option_table().begin(), option_table().end()}; }

const Option* detail::find_option(std::string_view key) { return find_row(key); }

const OptionRow* find_row(std::string_view key) {
  const std::string name = Setting{.key = std::string(key)}.name();
  const std::span table = option_table();
  const bool is_plural = name == "plugins" || name == "lines" || name == "zones";
  const auto found =
      std::ranges::find(table, name.substr(0, name.size() - (is_plural ? 1 : 0)), &Option::key);
  return found == table.end() ? nullptr : &*found;
}

bool apply_option(const Setting& setting, OptionTarget target) {
  const OptionRow* found = find_row(setting.key);
  if (found == nullptr || found->apply == nullptr || found->scope != static_cast<Scope>(target.index()))
    return false;
  found->apply(*found, setting, target);
  return true;
}

}  // namespace inferry
