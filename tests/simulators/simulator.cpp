#include "simulator.h"

#include <nlohmann/json.hpp>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <mutex>

namespace inferry::simulator {
namespace {

constexpr int misuse_status = 97;

struct Ledger {
  Ledger() = default;
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { require(live == 0, "every handle must be deleted"); }

  std::atomic<int> live = 0;
  std::mutex mutex;
  int calls_of_failing = 0;
  std::vector<std::string> failing = split(environment("SIMULATOR_FAIL").value_or(""), ":");
  std::ofstream log{environment("SIMULATOR_LOG").value_or(""), std::ios::app};
};

Ledger ledger;  // It is made as the library loads, and so outlives the handles of its users.

}  // namespace

void note(const std::string& text) {
  const std::lock_guard lock(ledger.mutex);
  if (ledger.log.is_open()) ledger.log << text << std::endl;
}

std::optional<int> enter(std::string_view function) {
  note(std::string(function));
  const std::lock_guard lock(ledger.mutex);
  const std::vector<std::string>& failing = ledger.failing;
  if (failing.empty() || failing[0] != function) return std::nullopt;
  const int call = ++ledger.calls_of_failing;
  if (failing.size() == 1 ? call > 1 : call < std::stoi(failing[1])) return std::nullopt;
  return failing.size() > 2 ? std::stoi(failing[2]) : 0;
}

void require(bool kept, std::string_view rule) {
  if (kept) return;
  std::fprintf(stderr, "simulator: misuse: %.*s\n", static_cast<int>(rule.size()), rule.data());
  std::_Exit(misuse_status);
}

Counted::Counted() { ++ledger.live; }
Counted::~Counted() { --ledger.live; }

std::optional<ModelFile> ModelFile::parse(std::string_view bytes, std::string_view magic) {
  const std::size_t end = bytes.find('\n');
  if (!bytes.starts_with(magic) || end == std::string_view::npos) return std::nullopt;
  const auto settings = nlohmann::json::parse(bytes.substr(magic.size(), end - magic.size()), nullptr, false);
  if (!settings.is_object()) return std::nullopt;
  return ModelFile{settings, std::string(bytes.substr(end + 1))};
}

std::string ModelFile::serialize(std::string_view magic) const {
  return std::string(magic) + nlohmann::json(settings).dump() + "\n" + onnx;
}

std::string ModelFile::get(const std::string& key, const std::string& otherwise) const {
  return has(key) ? settings.at(key) : otherwise;
}

Quantization ModelFile::range_of(const std::string& tensor) const {
  const std::vector<std::string> ends = split(get("range." + tensor, get("range", "0 1")), " ");
  return quantization_for(std::stof(ends.at(0)), std::stof(ends.at(1)));
}

Model ModelFile::open(const Recipe& recipe) const {
  return Model(
      ModelBytes{std::as_bytes(std::span(onnx))},
      {.runtimes = {"onnxruntime"}, .strict = true, .threads = 1, .as_exported = true, .recipe = recipe});
}

Quantization quantization_for(float lowest, float highest, int steps) {
  lowest = std::min(lowest, 0.0F);
  const float scale = std::max(highest - lowest, 0.01F) / static_cast<float>(steps);
  return {scale, static_cast<std::int32_t>(std::lround(-lowest / scale))};
}

Tensor channels_last(Tensor tensor) {
  if (tensor.shape.size() != 4) return tensor;
  std::rotate(tensor.shape.begin() + 1, tensor.shape.begin() + 2, tensor.shape.end());
  std::rotate(tensor.strides.begin() + 1, tensor.strides.begin() + 2, tensor.strides.end());
  return tensor;
}

Shape channels_first(const Shape& shape) {
  return shape.size() == 4 ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape;
}

Session started(const Model& model) {
  Session session(model);
  session.execute();
  return session;
}

}  // namespace inferry::simulator
