#include "commands.h"
#include "inferry/error.h"
#include "keys.h"

namespace inferry::cli {
namespace {

constexpr const char* examples = R"(Examples:
  inferry build -m yolov8n.onnx -o yolov8n.ferry
  inferry build -m net.onnx -m net.rknn -r onnxruntime,openvino -p my-ops -o net.ferry
  inferry build -m net.onnx -p my-ops -o lowered.onnx)";

struct Arguments {
  std::vector<std::string> output;
  std::vector<std::string> no_portable;
  KeyFlags flags;
};

int execute(const Arguments& arguments) {
  if (arguments.flags.model_files().empty() || arguments.output.size() != 1)
    throw UsageError("name a model and one file: inferry build -m MODEL -o FILE.ferry");
  arguments.flags.open_model().save(arguments.output[0], {.portable = arguments.no_portable.empty()});
  return 0;
}

}  // namespace

Command build_command() {
  const auto arguments = std::make_shared<Arguments>();
  Command command{
      "build",
      "Compile once into an engine file, for each runtime that -r lists",
      examples,
      {{"-o,--output", "FILE", "x.ferry; or x.onnx, with every custom op lowered", &arguments->output},
       {"--no-portable", "", "Leave out the ONNX weights: smaller, but only for this runtime and device",
        &arguments->no_portable}},
      [arguments] { return execute(*arguments); }};
  arguments->flags.declare_model_files(command);
  arguments->flags.declare_for_model(command);
  return command;
}

}  // namespace inferry::cli
