// The makers' converters are Python programs, so this command only reads its arguments and hands them on.
// Help, completions and recipe flags then have one source.
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "cli/commands.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* cure =
    "install its wheel with: pip install 'inferry[convert]'; INFERRY_PYTHON names another Python";

// The first line keeps the user's own files from standing in for modules.
constexpr const char* program = R"(import sys; sys.path = [folder for folder in sys.path if folder]
import importlib.util, os
if importlib.util.find_spec("inferry") is None:
    sys.exit(f"inferry: error: convert needs inferry's Python package, which {sys.executable} lacks; {sys.argv[1]}")
from inferry._convert import main
sys.exit(main(os.environ.pop("INFERRY_CONVERT_REQUEST"))))";

std::string python() {
  if (const char* chosen = std::getenv("INFERRY_PYTHON"); chosen != nullptr && *chosen != '\0') return chosen;
  const fs::path of_build_tree = fs::canonical("/proc/self/exe").replace_filename("inferry-python");
  return fs::exists(of_build_tree) ? of_build_tree.string() : "python3";
}

/// A path need not be UTF-8, so each byte goes as the code point of its value.
std::string as_latin1(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? 0x80 | (byte & 0x3F) : byte);
  }
  return text;
}

int execute_convert(const Arguments& arguments) {
  arguments.model_options();  // A wrong value is told at once.
  nlohmann::json given;
  for (const Parameter& parameter : arguments.parameters) {
    const std::string key = parameter.last_name().substr(2);
    if (key == "verbose" || key == "quiet") continue;
    for (const std::string& value : parameter.given) given[key].push_back(as_latin1(value));
  }
  const nlohmann::json request{{"log_level", arguments.log_level()}, {"given", given}};
  // Other users could read an argument, and a URL in it may hold a password.
  setenv("INFERRY_CONVERT_REQUEST", request.dump(-1, ' ', true).c_str(), 1);
  std::array<std::string, 4> words{python(), "-c", program, cure};
  const std::array<char*, 5> pointers{words[0].data(), words[1].data(), words[2].data(), words[3].data()};
  execvp(pointers[0], pointers.data());
  throw Error("convert needs inferry's Python package, and " + words[0] + " does not start (" +
              std::generic_category().message(errno) + "); " + cure);
}

}  // namespace

const Command convert_command{
    "convert",
    "Quantize a model, or convert it with Rockchip's or Qualcomm's tools",
    R"(Examples:
  inferry convert -m yolov8n.onnx --to int8 --calibrate photos/
  inferry convert -m yolov8n.onnx --to int8 --target tensorrt --calibrate photos/
  inferry convert -m yolov8n.onnx --to rknn --target rk3588 --calibrate photos/ --python rknn-env/bin/python
  inferry convert -m yolov8n.onnx --to dlc --calibrate clip.mp4

It needs inferry's Python package, with its extra `convert`.)",
    {{"-m,--model", "PATH", "An ONNX file, or hf://OWNER/REPO/FILE"},
     {"--to", "FORMAT", "int8, rknn or dlc", {"int8", "rknn", "dlc"}},
     {"-o,--output", "FILE", "By default in this folder, named after the model and the target"},
     {"--target", "NAME", "For int8, tensorrt or qnn; for rknn and dlc a chip, such as rk3588 or sm8550"},
     {"--calibrate", "PATH",
      "Pictures like those that it will see: folders, globs, lists or videos; repeatable"},
     {"--samples", "N", "How many of them to calibrate with; default 100"},
     {"--float", "", "For rknn and dlc: do not quantize, and use the pictures only for the check"},
     {"--no-check", "", "Keep the model even if its results differ from the original's"},
     {"--overwrite", "", "Replace an ONNX file that inferry did not write"},
     {"--python", "PATH", "The Python that has rknn-toolkit2; default INFERRY_RKNN_PYTHON, or this one"}},
    Level::model,
    execute_convert};

}  // namespace inferry::cli
