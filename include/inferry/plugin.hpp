// Plugins as C++ classes. It is all inline on top of plugin.h, so a plugin does not link inferry.
// A constructor is the set-up, a destructor the tear-down, and an exception a failure with its message.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "inferry/plugin.h"
#include "inferry/tensor.h"

namespace inferry::plugin {

/// The elements in place. Throws unless `T` is the tensor's type.
template <class T>
std::span<T> values(const inferry_tensor& tensor) {
  if (tensor.type != static_cast<int>(data_type_of<T>())) {
    throw std::runtime_error(std::string("\"") + (tensor.name != nullptr ? tensor.name : "") +
                             "\" has another element type; see `inferry inspect`");
  }
  return {static_cast<T*>(tensor.data), tensor.size / sizeof(T)};
}

/// Makes the input own `value`, which comes back as the result's `data`.
template <class T>
T& attach(inferry_input& input, T value) {
  if (input.release != nullptr) input.release(input.data);
  input.release = nullptr;
  T* attached = new T(std::move(value));
  input.data = attached;
  input.release = [](void* data) { delete static_cast<T*>(data); };
  return *attached;
}

/// See `inferry_host`. It is cheap to copy, and holds as long as the instance.
class Host {
 public:
  explicit Host(const inferry_host* host) : host_(host) {}

  unsigned index() const { return host_->index; }
  std::string runtime() const { return host_->runtime; }
  std::span<const inferry_tensor> inputs() const { return {host_->inputs, host_->input_count}; }
  std::span<const inferry_tensor> outputs() const { return {host_->outputs, host_->output_count}; }

  void log(int level, const std::string& text) const { host_->log(host_, level, text.c_str()); }
  bool stopping() const { return host_->stopping(host_) != 0; }

  /// Throws if it has neither a value nor a default.
  std::string option(const std::string& name) const {
    const char* value = host_->option(host_, name.c_str());
    if (value == nullptr) throw std::runtime_error("it needs --set " + name + "=...");
    return value;
  }

  template <class T>
  std::span<T> input_buffer(std::size_t index, const Shape& shape = {}) const {
    const inferry_tensor* buffer =
        host_->input_buffer(host_, index, shape.empty() ? nullptr : shape.data(), shape.size());
    if (buffer == nullptr) throw std::runtime_error("");  // The host has the reason.
    return values<T>(*buffer);
  }

  void add_detection(const inferry_detection& detection) const { host_->add_detection(host_, &detection); }
  void add_class(const inferry_class& found) const { host_->add_class(host_, &found); }
  void set_json(const std::string& json) const { host_->set_json(host_, json.c_str()); }

  // These are for the detection that was added last. They throw if the host is too old to have them.
  void add_keypoints(std::span<const inferry_keypoint> points) const {
    require(INFERRY_HAS(inferry_host, host_, add_keypoints), "keypoints");
    host_->add_keypoints(host_, points.data(), points.size());
  }

  /// `grid` has rows of `width` values, and `covered` is its x1, y1, x2 and y2; see `inferry_mask`.
  void add_mask(std::span<const float> grid, int width, std::array<float, 4> covered, float threshold) const {
    add_grid(grid, width, covered, threshold);
  }
  void add_mask(std::span<const std::uint8_t> grid, int width, std::array<float, 4> covered) const {
    add_grid(grid, width, covered, 0);
  }

 private:
  static void require(bool is_there, const std::string& what) {
    if (!is_there)
      throw std::runtime_error("this inferry is too old to take a plugin's " + what + "; upgrade it");
  }

  template <class T>
  void add_grid(std::span<const T> grid, int width, std::array<float, 4> covered, float threshold) const {
    require(INFERRY_HAS(inferry_host, host_, add_mask), "masks");
    if (width <= 0 || grid.size() % width != 0)
      throw std::runtime_error("a mask's values must be whole rows");
    const auto [x1, y1, x2, y2] = covered;
    const auto type = static_cast<int>(data_type_of<T>());
    const auto height = static_cast<int>(grid.size() / width);
    const inferry_mask mask{sizeof(mask), type, grid.data(), width, height, x1, y1, x2, y2, threshold};
    host_->add_mask(host_, &mask);
  }

  const inferry_host* host_;
};

namespace detail {

template <class Lent, class Body>
int guarded(const Lent* host, Body&& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return INFERRY_OK;
    } else {
      return body();
    }
  } catch (const std::exception& error) {
    return host->fail(host, error.what());
  } catch (...) {
    return host->fail(host, "it threw something that is no std::exception");
  }
}

template <class T>
int open(const inferry_host* host, const char* argument, void** state) {
  return guarded(host, [&] {
    if constexpr (requires { T{Host(host), std::string(argument)}; }) {
      *state = new T{Host(host), std::string(argument)};
    } else if constexpr (requires { T{Host(host)}; }) {
      *state = new T{Host(host)};
    } else {
      *state = new T{};
    }
  });
}

template <class T>
void close(const inferry_host* /*host*/, void* state) {
  delete static_cast<T*>(state);
}

/// Tables must outlive the process's static objects, so they are never freed.
template <class Table>
inferry_interface lasting(const char* id, const Table& table) {
  return {id, new Table(table)};
}

}  // namespace detail

// Each `T` below is made from (Host, std::string argument), from (Host), or from nothing.

/// `T` has `int read(inferry_input&)`, which returns INFERRY_OK, INFERRY_END or INFERRY_AGAIN.
template <class T>
inferry_interface source(const char* name, int flow = INFERRY_FLOW_FILE) {
  const auto read = [](const inferry_host* host, void* state, inferry_input* input) {
    const int status = detail::guarded(host, [&] { return static_cast<T*>(state)->read(*input); });
    if (status != INFERRY_OK && input->release != nullptr) input->release(input->data);
    return status;
  };
  return detail::lasting(INFERRY_SOURCE, inferry_source{sizeof(inferry_source), flow, name, detail::open<T>,
                                                        read, detail::close<T>});
}

/// `T` has `void preprocess(const inferry_input&)`, or
/// `void decode(const inferry_input&, std::span<const inferry_tensor> outputs)`, or both.
template <class T>
inferry_interface task(const char* name) {
  const auto create = [](const inferry_host* host, void** state) { return detail::open<T>(host, "", state); };
  inferry_task table{sizeof(inferry_task), name, create, nullptr, nullptr, detail::close<T>};
  if constexpr (requires { &T::preprocess; }) {
    table.preprocess = [](const inferry_host* host, void* state, const inferry_input* input) {
      return detail::guarded(host, [&] { static_cast<T*>(state)->preprocess(*input); });
    };
  }
  if constexpr (requires { &T::decode; }) {
    table.decode = [](const inferry_host* host, void* state, const inferry_input* input,
                      const inferry_tensor* outputs, std::size_t count) {
      return detail::guarded(host,
                             [&] { static_cast<T*>(state)->decode(*input, std::span(outputs, count)); });
    };
  }
  return detail::lasting(INFERRY_TASK, table);
}

/// `T` has `void write(const inferry_result&)`, and may have `void finish()` for last work that can fail.
template <class T>
inferry_interface sink(const char* name) {
  const auto write = [](const inferry_host* host, void* state, const inferry_result* result) {
    return detail::guarded(host, [&] { static_cast<T*>(state)->write(*result); });
  };
  const auto close = [](const inferry_host* host, void* state) {
    return detail::guarded(host, [&] {
      const std::unique_ptr<T> closing(static_cast<T*>(state));
      if constexpr (requires { closing->finish(); }) closing->finish();
    });
  };
  return detail::lasting(INFERRY_SINK,
                         inferry_sink{sizeof(inferry_sink), name, detail::open<T>, write, close});
}

/// Declares the options that `--set` may give, and what the plugin asks of the host.
inline inferry_interface config(std::vector<inferry_option> options,
                                int (*configure)(const inferry_host*, inferry_needs*) = nullptr) {
  struct Config {
    inferry_config table;
    std::vector<inferry_option> options;
  };
  auto* kept = new Config{{}, std::move(options)};
  kept->table = {sizeof(inferry_config), kept->options.data(), kept->options.size(), configure, nullptr};
  return {INFERRY_CONFIG, &kept->table};
}

}  // namespace inferry::plugin
