#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <mutex>

#include "inferry/inferry.h"

namespace inferry::test {

/// An ONNX file from a graph in ONNX's text syntax.
std::string onnx_from(const std::string& graph);

inline Model model_from(const std::string& graph, const ModelOptions& options = {}) {
  const std::string bytes = onnx_from(graph);
  return Model(ModelBytes{std::as_bytes(std::span(bytes))}, options);
}

inline Tensor tensor_of(const std::vector<float>& values, Shape shape) {
  return Tensor::wrap(values, std::move(shape)).clone();
}

/// The message of what `body` throws.
template <class Body>
std::string error_of(Body&& body) {
  try {
    std::forward<Body>(body)();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// Collects the log while it lives.
class LogCapture {
 public:
  LogCapture() {
    set_log_callback([this](const LogMessage& message) {
      const std::lock_guard lock(mutex_);
      lines_.push_back(std::string(message.origin) + ": " + std::string(message.text));
    });
  }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { set_log_callback({}); }

  std::vector<std::string> lines() const {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

  std::ptrdiff_t count(std::string_view part) const {
    return std::ranges::count_if(
        lines(), [&](const std::string& line) { return line.find(part) != std::string::npos; });
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
};

}  // namespace inferry::test
