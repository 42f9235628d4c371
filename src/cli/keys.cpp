#include "keys.h"

#include <fmt/format.h>

namespace inferry::cli {

void KeyFlags::declare(Command& command, const char* group, const std::string& names, const char* value,
                       const char* help) {
  Flag& flag = flags_.emplace_back(Flag{names.substr(names.find("--") + 2)});
  command.parameters.push_back({names, value, help, &flag.values, group});
}

void KeyFlags::declare_for_runtime(Command& command) {
  const char* group = "Runtime";
  const auto add = [&](const char* names, const char* value, const char* help) {
    declare(command, group, names, value, help);
  };
  add("-r,--runtime", "LIST", "In order of preference, each runtime[:device]; default auto");
  add("--strict", "", "Only the listed runtimes: no fallback to the CPU");
  add("--profile", "NAME", "latency (default), throughput or power-saving");
  add("--precision", "NAME", "float32 (default), float16 or bfloat16");
  add("--threads", "N", "For workers, runtimes and decoders together; default all cores");
  add("--as-exported", "", "Run the graph exactly as saved");
  add("-p,--plugin", "NAME", "Load a plugin, by name or path; repeatable");
  add("--set", "KEY=VALUE", "An option of a plugin; repeatable");

  add("--ops", "[OP=]FORM", "Run custom ops as their kernel or their lowering; repeatable");
}

void KeyFlags::declare_for_model(Command& command) {
  declare_for_runtime(command);
  const char* group = nullptr;
  const auto add = [&](const char* names, const char* value, const char* help) {
    declare(command, group, names, value, help);
  };
  group = "Recipe: how a picture becomes a tensor (default: MODEL.toml, then the model itself)";
  add("--recipe-file", "FILE", "Read these options from a TOML file; flags win");
  add("--size", "WxH", "The tensor's size");
  add("--resize", "MODE", "letterbox, stretch or crop");
  add("--align", "WHERE", "In a letterbox: center or top-left");
  add("--pad", "LEVEL", "A letterbox's grey, 0 to 255");
  add("--crop", "FRACTION", "How much of the short side a crop keeps");
  add("--antialias", "BOOL", "Average when shrinking, as Pillow does");
  add("--interpolation", "NAME", "bilinear or bicubic");
  add("--color", "ORDER", "rgb or bgr");
  add("--mean", "A,B,C", "Subtracted, on the 0 to 255 scale");
  add("--std", "A,B,C", "Then divided by, on the same scale");
  add("--layout", "ORDER", "nchw or nhwc, where the shape does not tell");

  group = "Recipe: how outputs are read";
  add("--task", "NAME", "detect, segment, pose, classify or raw");
  add("--head", "NAME", "yolov5, yolov8, yolox, end2end or detr");
  add("--activation", "NAME", "What the scores still need: none, sigmoid or softmax");
  add("--anchors", "W,H,...", "Of raw YOLOv5 heads, in pixels, the finest grid first");
  add("--keypoints", "17x3", "How many an object has, and the numbers of each");
  add("--labels", "FILE", "Class names: text, JSON or YAML, or a,b,c");
  add("--conf", "SCORE", "The least score to report");
  add("--iou", "OVERLAP", "Boxes that overlap a better one by more are removed");
  add("--classes", "LIST", "Report only these, by name or number");
  add("--max-detections", "N", "For each picture; default 300");
  add("--top-k", "N", "Classes to report; default 5");
  add("--plugin-task", "NAME", "Which task, where the plugins have several");

  group = "Recipe: tensors and sound";
  add("--outputs", "A,B", "Read these tensors or layers instead of the model's outputs");
  add("--shape", "NAME=1x3xHxW", "Fix an input's shape; repeatable");
  add("--constants", "NAME=A,B", "Give an input a fixed value; repeatable");
  add("--feedback", "OUT=IN", "Feed an output back to an input, for each source; repeatable");
  add("--sample-rate", "HZ", "Resample sound to this rate");
  add("--window", "SAMPLES", "Of each input");
  add("--hop", "SAMPLES", "From one window to the next; default the window");
}

void KeyFlags::apply(RunFile& run) const {
  for (const auto& [key, values] : flags_) {
    if (!values.empty() && (key == "runtime" || key == "classes" || key == "outputs")) {
      run.set(key, fmt::format("{}", fmt::join(values, ",")));
      continue;
    }
    for (const std::string& value : values) run.set(key, value);
  }
}

ModelOptions KeyFlags::model_options() const {
  RunFile run{.models = {{}}};
  apply(run);
  run.models[0].options.threads = run.options.threads;
  return run.models[0].options;
}

}  // namespace inferry::cli
