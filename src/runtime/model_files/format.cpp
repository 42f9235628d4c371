#include "runtime/model_files/format.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.h"
#include "core/text.h"
#include "io/bytes.h"
#include "runtime/model_files/plan_prefix.h"

namespace inferry::runtime {
namespace {

bool contains(std::string_view bytes, std::string_view part) {
  return bytes.find(part) != std::string_view::npos;
}

/// Quoted only where a shell needs it, so that the command can be pasted.
std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

/// Protobuf writes the IR version, field 1, first. A safetensors header of some lengths begins alike.
bool begins_as_onnx(std::string_view bytes) {
  return bytes.starts_with('\x08') && !slice(bytes, 8).starts_with("{\"");
}

bool begins_as_model(std::string_view bytes) {
  constexpr std::array beginnings{"RKNN", "ftrt", "ptrt", "PK\3\4", "<"};
  const bool has_plan_prefix = slice(bytes, 4).starts_with("{");
  return begins_as_onnx(bytes) || has_plan_prefix ||
         std::ranges::any_of(beginnings, [&](const char* magic) { return bytes.starts_with(magic); });
}

[[noreturn]] void explain(std::string_view bytes, const fs::path& path) {
  const std::string extension = extension_of(path);
  const std::string start = lower(trim(bytes.substr(0, 256)));
  if (bytes.empty()) fail("the file is empty; copy or download it again");
  if (start.starts_with("version https://git-lfs"))
    fail("a Git LFS pointer, not the model; run: git lfs pull");
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    fail("a web page, not the model; download the file itself, not the page that shows it");
  }
  const bool zip = bytes.starts_with("PK\3\4");
  if ((zip && contains(bytes, "data.pkl")) || bytes.starts_with("\x80\x02") || extension == ".pt" ||
      extension == ".pth") {
    fail(
        "a PyTorch checkpoint, which only PyTorch can run; export it with \"yolo export model={} "
        "format=onnx\" "
        "(Ultralytics) or torch.onnx.export",
        shell_word(path.string()));
  }
  if (slice(bytes, 8).starts_with("{\"")) {
    fail(
        "safetensors weights without a graph; export the model with \"optimum-cli export onnx\" or "
        "torch.onnx.export");
  }
  if (slice(bytes, 4).starts_with("TFL3"))
    fail("a TensorFlow Lite model; convert it with \"python -m tf2onnx.convert --tflite\"");
  if (bytes.starts_with("\x89HDF") || extension == ".keras")
    fail("a Keras model; convert it to ONNX with tf2onnx");
  if (bytes.starts_with("\xFF\xD8") || bytes.starts_with("\x89PNG") || slice(bytes, 4).starts_with("ftyp")) {
    fail("a picture or video, not a model; the order is: inferry run -m MODEL SOURCE");
  }
  if (zip) fail("a zip archive, not a model; unpack it and name the model inside");
  fail("not a model that inferry knows (ONNX, OpenVINO IR, RKNN, DLC or a TensorRT plan); export it to ONNX");
}

}  // namespace

Format sniff_format(std::string_view bytes, const fs::path& path) {
  if (bytes.starts_with("RKNN")) return Format::rknn;
  if (read_plan_file(bytes)) return Format::tensorrt_plan;
  if (bytes.starts_with("PK\3\4") && contains(bytes, "dlc.metadata")) return Format::dlc;
  if (bytes.starts_with("<") && contains(bytes.substr(0, 256), "<net ")) return Format::openvino_ir;
  if (begins_as_onnx(bytes)) return Format::onnx;
  explain(bytes, path);
}

std::string read_model_file(const fs::path& path) {
  constexpr std::size_t all = std::numeric_limits<std::size_t>::max();
  const File file(path, O_RDONLY);
  const std::string beginning = file.read(4096);
  if (!begins_as_model(beginning)) explain(beginning, path);
  return lseek(file.descriptor(), 0, SEEK_SET) == 0 ? file.read(all) : beginning + file.read(all);
}

std::string_view format_name(Format format) {
  return std::array{"ONNX", "OpenVINO IR", "RKNN", "DLC", "TensorRT plan"}.at(
      static_cast<std::size_t>(format));
}

}  // namespace inferry::runtime
