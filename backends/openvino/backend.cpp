#include "runtime/backend.h"

#include <openvino/core/op_extension.hpp>
#include <openvino/core/version.hpp>
#include <openvino/frontend/manager.hpp>
#include <openvino/runtime/core.hpp>

#include <algorithm>
#include <mutex>
#if __has_include(<openvino/core/log.hpp>)
#include <openvino/core/log.hpp>
#endif

#include "convert.h"
#include "core/error.h"
#include "device_rules.h"
#include "wrapper_op.h"

namespace inferry::openvino {
namespace {

using runtime::CompileRequest;

std::string upper(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return text;
}

/// OpenVINO computes 64-bit tensors in 32 bits, and would silently change what does not fit.
void check_fits_32_bits(const ov::Tensor& tensor) {
  const auto check = [&](const auto* values, double limit) {
    const auto is_lost = [&](auto value) {
      return std::abs(static_cast<double>(value)) > limit && !std::isinf(static_cast<double>(value));
    };
    if (std::any_of(values, values + tensor.get_size(), is_lost))
      throw std::runtime_error("an input has a value that does not fit the 32 bits that it computes in");
  };
  const void* data = tensor.data();
  if (tensor.get_element_type() == ov::element::i64) check(static_cast<const std::int64_t*>(data), INT32_MAX);
  if (tensor.get_element_type() == ov::element::u64)
    check(static_cast<const std::uint64_t*>(data), INT32_MAX);
  if (tensor.get_element_type() == ov::element::f64)
    check(static_cast<const double*>(data), std::numeric_limits<float>::max());
}

class Context : public runtime::Context {
 public:
  Context(ov::InferRequest request, std::vector<ov::Output<const ov::Node>> inputs)
      : request_(std::move(request)),
        output_count_(request_.get_compiled_model().outputs().size()),
        inputs_(std::move(inputs)) {}

  void bind_input(std::size_t index, const Tensor& tensor) override {
    if (inputs_[index].get_node() == nullptr) return;
    with_plain_errors([&] { request_.set_tensor(inputs_[index], bound_inputs_[index] = wrap(tensor)); });
  }

  void bind_output(std::size_t index, const Tensor& tensor) override {
    bound_outputs_[index] = wrap(tensor);
    with_plain_errors([&] { request_.set_output_tensor(index, bound_outputs_[index]); });
    bound_shapes_[index] = bound_outputs_[index].get_shape();
  }

  void execute() override {
    for (const auto& [index, tensor] : bound_inputs_) check_fits_32_bits(tensor);
    with_plain_errors([&] { request_.infer(); });
    check_no_map_vanished();
    // It silently shrinks a bound tensor that is too large for a dynamic output.
    for (auto& [index, tensor] : bound_outputs_) {
      if (tensor.get_shape() == bound_shapes_[index]) continue;
      const std::string actual = tensor.get_shape().to_string();
      tensor.set_shape(bound_shapes_[index]);
      fail("output {} is {}, but it is bound as {}", index, actual, bound_shapes_[index].to_string());
    }
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    ov::Tensor output = request_.get_output_tensor(index);
    const ov::Shape& shape = output.get_shape();
    tensor.shape.assign(shape.begin(), shape.end());
    tensor.data = output.data();
  }

 private:
  /// Where a dynamic graph's shapes do not broadcast, it gives no error, but 0 for each open axis. Masks may
  /// rightly be so where nothing was found, and a list beside them is then empty too.
  void check_no_map_vanished() {
    const auto is_empty = [](const auto& bound) { return bound.second.get_size() == 0; };
    if (std::ranges::any_of(bound_inputs_, is_empty)) return;
    std::map<std::size_t, ov::Shape> vanished;
    bool has_empty_list = false;
    for (std::size_t index = 0; index < output_count_; ++index) {
      if (bound_outputs_.contains(index)) continue;
      const ov::Shape shape = request_.get_output_tensor(index).get_shape();
      const auto empty_axes = std::ranges::count(shape, 0U);
      has_empty_list |= empty_axes == 1;
      if (shape.size() >= 3 && empty_axes >= 2) vanished[index] = shape;
    }
    for (const auto& [index, shape] : vanished) {
      if (!has_empty_list || (shape.size() >= 4 && shape[0] > 0))
        fail("output {} came out as {}, so the graph does not accept this input's shape", index,
             shape.to_string());
    }
  }

  static ov::Tensor wrap(const Tensor& tensor) {
    const ov::Shape shape(tensor.shape.begin(), tensor.shape.end());
    const ov::element::Type type = element_types.at(static_cast<std::size_t>(tensor.type));
    return ov::shape_size(shape) == 0 ? ov::Tensor(type, shape) : ov::Tensor(type, shape, tensor.data);
  }

  ov::InferRequest request_;
  std::size_t output_count_;
  std::vector<ov::Output<const ov::Node>> inputs_;
  std::map<std::size_t, ov::Tensor> bound_inputs_;
  std::map<std::size_t, ov::Tensor> bound_outputs_;
  std::map<std::size_t, ov::Shape> bound_shapes_;
};

class Executable : public runtime::Executable {
 public:
  Executable(ov::CompiledModel compiled, const CompileRequest& request) : compiled_(std::move(compiled)) {
    // An ONNX input that nothing reads is dropped, and keeps an empty port here.
    for (const std::string& name : request.input_names) {
      const auto& ports = compiled_.inputs();
      const auto port =
          std::ranges::find_if(ports, [&](const auto& it) { return it.get_names().count(name) > 0; });
      input_ports_.push_back(port == ports.end() ? ov::Output<const ov::Node>() : *port);
    }
    if (request.format != runtime::Format::onnx) {
      input_ports_ = compiled_.inputs();
      for (const auto& port : input_ports_)
        inputs.push_back(describe(port, name_of(port, "input", inputs.size())));
    }
    const auto& names = request.outputs.empty() ? request.output_names : request.outputs;
    for (const auto& port : compiled_.outputs()) {
      const std::size_t index = outputs.size();
      outputs.push_back(describe(port, names.empty() ? name_of(port, "output", index) : names.at(index)));
    }
  }

  std::unique_ptr<runtime::Context> create_context() override {
    return with_plain_errors(
        [&] { return std::make_unique<Context>(compiled_.create_infer_request(), input_ports_); });
  }

 private:
  static std::string name_of(const ov::Output<const ov::Node>& port, const char* role, std::size_t index) {
    return port.get_names().empty() ? role + std::to_string(index) : port.get_any_name();
  }

  static TensorInfo describe(const ov::Output<const ov::Node>& port, const std::string& name) {
    return {name, to_data_type(port.get_element_type()), to_shape(port.get_partial_shape())};
  }

  ov::CompiledModel compiled_;
  std::vector<ov::Output<const ov::Node>> input_ports_;
};

ov::AnyMap settings_for(const CompileRequest& request) {
  constexpr std::array precisions{ov::element::f32, ov::element::f16, ov::element::bf16};
  const int workers = request.concurrency.workers;
  const int threads = request.concurrency.threads;
  ov::AnyMap settings{ov::hint::performance_mode(workers > 1 ? ov::hint::PerformanceMode::THROUGHPUT
                                                             : ov::hint::PerformanceMode::LATENCY)};
  if (const std::optional<Precision> hint = precision_hint(request))
    settings.insert(ov::hint::inference_precision(precisions.at(static_cast<std::size_t>(*hint))));
  if (request.device == "cpu") {
    settings.insert({ov::num_streams(workers), ov::inference_num_threads(workers * threads),
                     ov::hint::enable_cpu_pinning(false), ov::hint::enable_hyper_threading(true)});
    // A stream keeps so many kernels of each kind, for the shapes that it has seen. Each may take 100 kB.
    settings.insert({"CPU_RUNTIME_CACHE_CAPACITY", "1024"});
    if (request.precision == Precision::float32)
      settings.insert(ov::hint::dynamic_quantization_group_size(0));
  }
  return settings;
}

/// Applies to an IR model what ONNX models arrive with.
std::shared_ptr<ov::Model> customised(std::shared_ptr<ov::Model> model, const CompileRequest& request) {
  if (!request.outputs.empty()) {
    ov::OutputVector outputs;
    for (const std::string& name : request.outputs) {
      const auto layers = model->get_ordered_ops();
      const auto layer = std::ranges::find(layers, name, &ov::Node::get_friendly_name);
      const bool by_layer = layer != layers.end() && (*layer)->get_output_size() == 1;
      outputs.push_back(by_layer ? (*layer)->output(0) : model->add_output(name).get_node()->input_value(0));
    }
    model = std::make_shared<ov::Model>(outputs, model->get_parameters());
  }
  std::map<std::string, ov::PartialShape> shapes;
  for (const auto& [name, shape] : request.shapes) shapes[name] = ov::PartialShape(shape);
  if (!shapes.empty()) model->reshape(shapes);
  return model;
}

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host) : log_(host.log) {
    core_.add_extension(std::make_shared<ov::OpExtension<WrapperOp>>());  // For loading saved models.
#if __has_include(<openvino/core/log.hpp>)
    ov::util::set_log_callback(forward_log_);
#endif
  }

  std::string version() const override {
    const std::string build = ov::get_openvino_version().buildNumber;
    return build.substr(0, build.find('-'));
  }

  runtime::Capabilities capabilities(const std::string& device) const override {
    // With signed activations, its 8-bit passes spoil a convolution that follows a Split and a Concat.
    return {.has_cheap_variants = !is_npu(device),
            .needs_unsigned_activations = true,
            .lower_precision = lower_precision_of(device)};
  }

  std::vector<std::string> device_names() const override { return {"cpu", "gpu", "npu"}; }

  DeviceStatus device(const std::string& name) const override {
    const std::string kind = name.substr(0, name.find('.'));
    if (std::ranges::count(device_names(), kind) == 0) return no_such_device(name);
    try {
      if (!core_.get_property(upper(kind), ov::available_devices).empty())
        return {.name = name,
                .description = core_.get_property(upper(name), ov::device::full_name),
                .usable = true};
    } catch (const ov::Exception& error) {
      log_(LogLevel::debug, "openvino", error.what());
    }
    return {.name = name,
            .problem = "it found no Intel " + upper(name) + "; install its driver and join the render group"};
  }

  std::unique_ptr<runtime::Executable> compile(const CompileRequest& request) override {
    if (!request.settings.empty())
      fail_usage("--set openvino.{}: openvino has no options; see --profile, --precision and --threads",
                 request.settings.begin()->first);
    return with_plain_errors([&] {
      const ov::AnyMap settings = settings_for(request);
      const std::string device = upper(request.device);
      const WrapperOp::Scope kernels(request);
      std::istringstream saved{std::string(request.is_saved ? request.bytes : "")};
      auto compiled = request.is_saved ? core_.import_model(saved, device, settings)
                                       : core_.compile_model(read(request), device, settings);
      if (request.save_to != nullptr) {
        std::ostringstream stream;
        compiled.export_model(stream);
        *request.save_to = std::move(stream).str();
      }
      if (const auto asked = settings.find(ov::hint::inference_precision.name()); asked != settings.end()) {
        const ov::element::Type used = compiled.get_property(ov::hint::inference_precision);
        if (used != asked->second.as<ov::element::Type>()) {
          request.warn("the " + request.device + " lacks the precision that was asked for, and computes in " +
                       used.get_type_name());
        }
      }
      return std::make_unique<Executable>(std::move(compiled), request);
    });
  }

 private:
  std::optional<Precision> lower_precision_of(const std::string& device) const {
    if (is_npu(device)) return std::nullopt;  // It has no other.
    try {
      // What it would choose by itself, as it does only where the hardware has it.
      const ov::element::Type usual = core_.get_property(upper(device), ov::hint::inference_precision);
      if (usual == ov::element::bf16) return Precision::bfloat16;
      if (usual == ov::element::f16) return Precision::float16;
    } catch (const ov::Exception& error) {
      log_(LogLevel::debug, "openvino", error.what());
    }
    return std::nullopt;
  }

  std::shared_ptr<ov::Model> read(const CompileRequest& request) {
    if (request.format == runtime::Format::openvino_ir) {
      const std::filesystem::path weights = std::filesystem::path(request.path).replace_extension(".bin");
      if (!std::filesystem::exists(weights) && request.bytes.find("type=\"Const\"") != std::string_view::npos)
        fail("its weights file {} is missing; copy it beside the model", weights.string());
      return customised(core_.read_model(request.path.string()), request);
    }
    const std::lock_guard lock(frontend_mutex_);
    const auto frontend = frontends_.load_by_framework("onnx");
    frontend->add_extension(WrapperOp::onnx_extension());
    std::istringstream stream{std::string(request.bytes)};
    // External weights are looked for beside this path; the file itself is not opened.
    const std::string location = (request.path / "model.onnx").string();
    return frontend->convert(frontend->load(static_cast<std::istream*>(&stream), location));
  }

  runtime::Log log_;
  // OpenVINO keeps a reference to this.
  std::function<void(std::string_view)> forward_log_ = [this](std::string_view text) {
    log_(LogLevel::debug, "openvino", text);
  };
  ov::Core core_;
  std::mutex frontend_mutex_;
  ov::frontend::FrontEndManager frontends_;
};

}  // namespace
}  // namespace inferry::openvino

INFERRY_BACKEND(openvino)
