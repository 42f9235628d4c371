#include "config/option_table.h"

#include <algorithm>

#include "config/decoders.h"
#include "config/option_rows.h"

namespace inferry {
namespace {

using detail::Option;

/// In the order in which flags are applied. The `///` comment above a row goes into the docs' reference.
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
    /// `latency` puts all threads on one execution, and `throughput` gives each execution one. `power_saving`
    /// uses half of the threads, which sleep while they wait.
    row<&ModelOptions::profile>({runtime, "profile", "NAME",
        "latency (default), throughput or power-saving"}, {"latency", "throughput", "power_saving"}),
    row<&ModelOptions::precision>({runtime, "precision", "NAME",
        "float32 (default), float16, bfloat16, or auto: the fastest that agrees"},
        {"float32", "float16", "bfloat16", "auto"}),
    row<&Run::threads, whole<0, 4096>>({runtime, "threads", "N",
        "For workers, runtimes and decoders together; default all cores"}),
    /// This turns off the rewrites that make a YOLO faster. A quantized ONNX model's still pictures are then
    /// resized exactly as OpenCV does it, which is slower.
    row<&ModelOptions::as_exported, flag>({runtime, "as_exported", "", "Run the graph exactly as saved"}),
    /// A path has a `/` or ends in `.so`. A name is looked for as `NAME.so` and `libNAME.so`, in
    /// `INFERRY_PLUGIN_PATH` and then in the installation's `lib/inferry/plugins`, and never in the working
    /// folder.
    row<add_plugins>({runtime, "plugin", "NAME", "Load a plugin, by name or path; repeatable", files, 'p'}),
    /// `KEY=VALUE` goes to the plugins that declare the key, and `PLUGIN.KEY=VALUE` to one of them. A key
    /// that none declares is an error. In a run file, it is a table.
    row<&ModelOptions::settings, settings>({runtime, "set", "KEY=VALUE",
        "An option of a plugin, or RUNTIME.KEY of a runtime; repeatable", entries}),
    /// For example `kernel`, `lowering` or `HSwish=kernel`. In C++, `op_forms`.
    row<&ModelOptions::op_forms, op_forms>({runtime, "ops", "[OP=]FORM",
        "Run custom ops as their kernel or their lowering; repeatable", entries}),

    row<add_recipe_file>({picture, "recipe_file", "FILE",
        "Read these options from a TOML file; flags win", file}),
    /// Width and height, as `"640x384"` or `[640, 384]`. The default is the model's. A dynamic model gets its
    /// exported size, or 640 (224 for a classifier), or else the first usual size that its graph accepts. A
    /// model of a fixed size refuses any other, unless it is a YOLO that inferry can resize.
    row<&Recipe::size, picture_size>({picture, "size", "WxH", "The tensor's size"}),
    /// The default depends on the head. A box that reaches into a letterbox's padding is clipped, and one
    /// that lies within it is left out.
    row<&Recipe::resize>({picture, "resize", "MODE", "{}"}, {"letterbox", "stretch", "crop"}),
    /// The default is `center`.
    row<&Recipe::align>({picture, "align", "WHERE", "In a letterbox: {}"}, {"center", "top_left"}),
    /// The default is 114.
    row<&Recipe::pad, whole<0, 255>>({picture, "pad", "LEVEL", "A letterbox's grey, 0 to 255"}),
    /// The default is 0.875 for a classifier, and 1 where a plugin decodes.
    row<&Recipe::crop, fraction>({picture, "crop", "FRACTION", "How much of the short side a crop keeps"}),
    /// `false` shrinks as OpenCV's bilinear does. The default depends on the head, and is `true` for a crop.
    row<&Recipe::antialias, flag>({picture, "antialias", "BOOL", "Average when shrinking, as Pillow does"}),
    /// The default is `bilinear`. `bicubic` is Pillow's, and antialiases.
    row<&Recipe::interpolation>({picture, "interpolation", "NAME", "{}"}, {"bilinear", "bicubic"}),
    /// The default depends on the head.
    row<&Recipe::color>({picture, "color", "ORDER", "{}"}, {"rgb", "bgr"}),
    /// One number or three, in the tensor's channel order. The default depends on the head.
    row<&Recipe::mean, per_channel>({picture, "mean", "A,B,C", "Subtracted, on the 0 to 255 scale"}),
    row<&Recipe::std, per_channel>({picture, "std", "A,B,C", "Then divided by, on the same scale"}),
    row<&Recipe::layout>({picture, "layout", "ORDER",
        "nchw or nhwc, where the shape does not tell"}, {"any", "nchw", "nhwc"}),

    row<&Recipe::task>({decoding, "task", "NAME", "{}; custom is a plugin's"}, tasks),
    row<&Recipe::head>({decoding, "head", "NAME", "{}"}, {head_names.begin(), head_names.end()}),
    row<&Recipe::activation>({decoding, "activation", "NAME",
        "What the scores still need: {}"}, {"none", "sigmoid", "softmax"}),
    /// By default those of the family, which is announced.
    row<&Recipe::anchors, numbers<float>>({decoding, "anchors", "W,H,...",
        "Of raw YOLOv5 heads, in pixels, the finest grid first"}),
    /// Each has 2 or 3 numbers. The default comes from the metadata, or else is COCO's 17.
    row<&Recipe::keypoints, keypoints>({decoding, "keypoints", "17x3",
        "How many an object has, and the numbers of each"}),
    /// By default from the metadata, or COCO's names for 80 classes. A value without a comma is a file if one
    /// has that name, or if it has a `/` or an extension. Otherwise it is the one class's name. A comma after
    /// it makes any text a name: `tv/monitor,`.
    row<&Recipe::labels, labels>({decoding, "labels", "FILE",
        "Class names: text, JSON or YAML, or the names, as a,b,c", file}),
    /// The default depends on the head, and is 0.25 for YOLO. A classifier has none. Under `[[source]]`, it
    /// holds for that source alone.
    row<&Recipe::conf, fraction>({decoding, "conf", "SCORE", "The least score to report"}),
    /// Only boxes of one class suppress each other. The default depends on the head, and 1 turns NMS off.
    row<&Recipe::iou, fraction>({decoding, "iou", "OVERLAP",
        "Boxes that overlap a better one by more are removed"}),
    /// Where `iou` is none or 1, it then is 0.7.
    row<&Recipe::agnostic, flag>({decoding, "agnostic", "", "Boxes of any class suppress each other"}),
    /// Each box has one class, its best.
    row<&Recipe::classes, names>({decoding, "classes", "LIST", "Report only these, by name or number", list}),
    /// A warning tells when the default leaves out a box that scores over 0.25.
    row<&Recipe::max_detections, whole<1, 1'000'000>>({decoding, "max_detections", "N",
        "For each picture; default 300"}),
    row<&Recipe::top_k, whole<1, 1'000'000>>({decoding, "top_k", "N", "Classes to report; default 5"}),
    row<&Recipe::plugin_task, text>({decoding, "plugin_task", "NAME",
        "Which task, where the plugins have several"}),

    row<&Recipe::outputs, names>({tensors, "outputs", "A,B",
        "Read these tensors or layers instead of the model's outputs", list}),
    /// In a file: `shape = { images = [1, 3, 384, 640] }`.
    row<&Recipe::shape, table_of<shape>>({tensors, "shape", "NAME=1x3xHxW",
        "Fix an input's shape; repeatable", entries}),
    /// One number, or one for each element. In a file: `constants = { sr = 16000 }`.
    row<&Recipe::constants, table_of<numbers<double>>>({tensors, "constants", "NAME=A,B",
        "Give an input a fixed value; repeatable", entries}),
    /// This state starts as zeros, and is left out of results. After an input was dropped or has failed, it
    /// starts from zeros again, and the result has `state_reset`. Sampling pictures with `fps` is no such
    /// gap.
    row<&Recipe::feedback, table_of<text>>({tensors, "feedback", "OUT=IN",
        "Feed an output back to an input, for each source; repeatable", entries}),
    /// It is mixed to one channel too.
    row<&Recipe::sample_rate, whole<1000, 768'000>>({tensors, "sample_rate", "HZ",
        "Resample sound to this rate"}),
    /// Every `hop` samples, the model gets the last `window`. Silence fills the first and the last.
    row<&Recipe::window, whole<1, most_samples>>({tensors, "window", "SAMPLES", "Of each input"}),
    row<&Recipe::hop, whole<1, most_samples>>({tensors, "hop", "SAMPLES",
        "From one window to the next; default the window"}),

    /// A single picture, live source or stateful source gets one worker with all cores instead, unless the
    /// profile is `throughput` or the run has `until_stopped` or `reload`. Sources that join later share the
    /// workers of the start.
    row<&Run::workers, whole<0, 4096>>({workers, "workers", "N",
        "Inputs to work on at once; default one a core"}),
    /// Batches gain little on a CPU. A model with a fixed batch always gets that, filled from all its
    /// sources.
    row<&Run::batch, whole<0, 4096>>({workers, "batch", "N", "For a model with a dynamic batch; default 1"}),
    /// A batch also goes when it is full, or when no more can come. A short one is padded.
    row<&Run::batch_wait, seconds>({workers, "batch_wait", "SECONDS",
        "How long an input may wait for its batch; default 10ms"}),

    // It adds models, and not a value, so run_file.cpp applies it.
    {{pace, "then", "MODEL",
        "Run this model on the crop of each object; repeatable", files, 0, Scope::model}},
    /// Cameras are always live. Of small inputs, such as sound, the newest 64 are kept.
    row<&Source::live, flag>({pace, "live", "", "Keep only the newest picture; files play in real time"}),
    row<&Source::max_age, seconds>({pace, "max_age", "SECONDS", "Drop live inputs that have waited longer"}),
    /// The first frame of each interval of the source's own time is taken. The others count as `dropped`, and
    /// as `sampled`.
    row<&Source::fps, amount<double>>({pace, "fps", "RATE", "Take only this many frames from each second"}),
    row<&Source::max_frames, amount<int>>({pace, "max_frames", "N", "Stop after N results a source"}),
    /// That holds for a request too, and grows to three times what the model has lately taken if that is
    /// more. Compiling does not count. A run over files has no limit unless you set one, since an input may
    /// rightly take long; it only warns.
    row<&Run::worker_timeout, seconds>({pace, "worker_timeout", "SECONDS",
        "Replace a worker that hangs; default 20 with a live source"}),
    row<&Run::stats, path>({pace, "stats", "FILE.json", "Write the run's counters", file}),
    row<&Run::reload, flag>({pace, "reload", "", "Follow changes to the run file"}),
    /// Such a run is live from the start.
    row<&Run::until_stopped, flag>({pace, "until_stopped", "", "Go on when no source is left"}),

    /// Output folders are left out. Links are followed, but none that leads up, and no folder is read twice.
    row<&Source::recursive, flag>({storage, "recursive", "",
        "Read subfolders too, and keep their tree in output folders"}),
    /// Even so, no output replaces an input or another output.
    row<&Run::overwrite, flag>({storage, "overwrite", "", "Replace files that inferry did not write"}),
    /// Both limits count and delete only what inferry wrote from live sources, in any run: videos, clips,
    /// events' pictures, crops, and YOLO datasets' pictures with their labels. They do not cover `.npy` files
    /// or COCO datasets. With a limit, videos are cut into parts of five minutes or a tenth of the limit. A
    /// file that is being written stays.
    row<&Run::keep_size, bytes>({storage, "keep_size", "SIZE",
        "Delete a folder's oldest recordings beyond this, such as 20GB"}),
    /// The age counts from a file's last write. Without a limit, nothing is deleted.
    row<&Run::keep_for, age>({storage, "keep_for", "TIME",
        "Delete a folder's recordings at this age, such as 30d"}),
    /// If no source has `events`, all get them. Otherwise only those that have them get clips.
    row<&Run::clips, output_folder>({storage, "clips", "FOLDER/", "Write a video around each event", file}),
    /// Up to 600. It counts from the object's sighting, and not from when the event is told.
    row<&Run::clip_before, seconds>({storage, "clip_before", "SECONDS", "Before the event; default 3"}),
    /// Up to 600. It counts from when the event is told.
    row<&Run::clip_after, seconds>({storage, "clip_after", "SECONDS", "After the event; default 3"}),

    row<&Source::decoder, decoder>({cameras, "decoder", "NAME",
        "auto (default), software, rkmpp, jetson, nvdec, vaapi or v4l2"},
        {decoder_names.begin(), decoder_names.end()}),
    /// Seconds without video after which the connection counts as lost; 0 for no limit.
    row<&Source::timeout, seconds>({cameras, "timeout", "SECONDS", "Call a silent camera again; default 10"}),
    /// Pauses double from 0.25 seconds up to this.
    row<&Source::max_backoff, seconds>({cameras, "max_backoff", "SECONDS",
        "The longest pause between attempts; default 10"}),
    /// It takes the place of the system's authorities. A server that holds the key of a certificate in it is
    /// trusted whatever its name and dates, so it can be a camera's own.
    row<&Source::ca_file, path>({cameras, "ca_file", "FILE.pem",
        "Trust this certificate for rtsps:// and https:// sources", file}),
    /// `udp` is for `rtsp://` only, and takes video only from the camera's address. The camera may name
    /// another address, which then gets the receiver's reports, and never the login.
    row<&Source::rtsp_transport, rtsp_transport>({cameras, "rtsp_transport", "NAME", "tcp (default) or udp"},
        {rtsp_transports.begin(), rtsp_transports.end()}),

    /// By name or number: `thresholds = { person = 0.6, dog = 0.15 }`. A score may lie below `conf`.
    row<&Source::thresholds, thresholds>({tracking, "thresholds", "CLASS=SCORE,...",
        "The least score to report, for these classes", entries}),
    /// A box counts if its centre lies inside. In a file: `[0, 0.3, 1, 1]`, or `[[0, 0], [1, 0], [0, 1]]`, or
    /// a list of these. The model still sees the whole picture. In C++, further regions are `more_rois`.
    row<set_regions>({tracking, "roi", "X,Y,X,Y,...",
        "Report only this rectangle or polygon, in fractions; repeatable", regions}),
    row<&Source::track, flag>({tracking, "track", "", "Give each object an id"}),
    /// This turns tracking on.
    row<&Source::events, flag>({tracking, "events", "",
        "Report objects as they appear and go, not each frame"}),
    /// It must also have been seen three times. With 0, it appears at first sight.
    row<&Source::appear_after, seconds>({tracking, "appear_after", "SECONDS",
        "How long an object must be seen; default 0.5"}),
    /// Tracks also end when a camera has sent no picture for this long, and at least a second. Raise it for a
    /// camera whose pictures are further apart.
    row<&Source::gone_after, seconds>({tracking, "gone_after", "SECONDS",
        "How long it may be missed; default 3"}),

    row<&GalleryOptions::folder, path>({gallery, "gallery", "FOLDER",
        "Label embeddings by its photos: NAME.jpg or NAME/*.jpg", file}),
    /// From 0 to 1.
    row<&GalleryOptions::min_similarity, fraction>({gallery, "min_similarity", "COSINE",
        "The least that makes a match; default 0.4"}),

    /// They are the first model's, by name or number.
    row<&CascadeOptions::on, names>({cascade, "on", "LIST", "The classes to look at; default all", list}),
    /// As a fraction of the box's own width or height; default 0.
    row<&CascadeOptions::margin, amount<float, 10>>({cascade, "margin", "FRACTION",
        "Added to each side of a box"}),
    /// A box is passed over if it is fewer pixels wide or high; default 0.
    row<&CascadeOptions::min_size, amount<float>>({cascade, "min_size", "PIXELS", "Pass over smaller boxes"}),
    /// `true` aligns for any model, such as a classifier of expressions, and `false` for none.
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
