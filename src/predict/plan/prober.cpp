#include "predict/plan/prober.h"

#include <algorithm>

#include "core/data/tensor.h"
#include "core/log.h"

namespace inferry::predict {
namespace {

/// One item's values, in the order of the input's axes.
std::vector<double> drawn(const families::Pattern& pattern, const TensorInfo& input, Size size) {
  const std::int64_t pixels = std::int64_t{size.width} * size.height;
  const bool channels_last = input.layout == Layout::nhwc;
  const std::int64_t channels = picture_shape(input, 1, size)[channels_last ? 3 : 1];
  const auto fraction = [](std::int64_t index, int length) {
    return (static_cast<float>(index) + 0.5F) / static_cast<float>(length);
  };
  std::vector<double> values(pixels * channels);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const std::int64_t pixel = channels_last ? i / channels : i % pixels;
    values[i] = pattern(fraction(pixel % size.width, size.width), fraction(pixel / size.width, size.height),
                        static_cast<int>(channels_last ? i % channels : i / pixels));
  }
  return values;
}

std::vector<double> probe_values(const Port& port, Size size, const families::Pattern& pattern) {
  if (port.role == Port::Role::constant) {
    const std::vector<float> preset = port.preset.to_floats();
    return {preset.begin(), preset.end()};
  }
  if (port.role != Port::Role::picture) return {0};
  if (pattern) return drawn(pattern, port.info, size);
  return {is_float(port.info.type) || port.info.quantization ? 0.45 : 114};
}

}  // namespace

std::vector<Tensor> Prober::run(runtime::Execution& execution, Size size,
                                const families::Pattern& pattern) const {
  std::vector<Port> ports = plan_.ports;
  fill_presets(ports, plan_.recipe, size);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    Shape shape = port.preset.data != nullptr ? port.preset.shape : port.info.shape;
    if (port.role == Port::Role::picture) shape = picture_shape(port.info, 1, size);
    if (port.role == Port::Role::data && plan_.recipe.window && !shape.empty() && shape.back() == dynamic)
      shape.back() = *plan_.recipe.window;
    std::ranges::replace(shape, dynamic, 1);
    if (port.batch_axis) shape[*port.batch_axis] = std::max<std::int64_t>(plan_.batch, 1);
    fill(execution.resize_input(i, shape), probe_values(port, size, pattern));
  }
  execution.execute();
  std::vector<Tensor> outputs;
  for (const std::size_t i : plan_.read_outputs) {
    const Tensor& output = execution.outputs()[i];
    const bool is_batch = plan_.batch > 1 && !output.shape.empty() && output.shape[0] == plan_.batch;
    outputs.push_back((is_batch ? batch_item(output, 0) : output).clone());
  }
  return outputs;
}

std::shared_ptr<runtime::Executable> Prober::compile(const runtime::Target& target,
                                                     const runtime::VariantKey& key) {
  compiled_.emplace(&target, key);
  return request_.network.compile(target, key);
}

void Prober::release() {
  for (const auto& [target, key] : compiled_) request_.network.release(*target, key);
}

std::vector<Tensor> Prober::run_fixed(Size size, const families::Pattern& pattern) {
  return runtime::with_stand_in(request_.target, [&](const runtime::Target& target) {
    runtime::Execution execution(compile(target, plan_.variant_at(size, false, request_.concurrency)));
    return run(execution, size, pattern);
  });
}

std::vector<Tensor> Prober::run_open(Size size, const families::Pattern& pattern) {
  const Size own = size_of_picture(picture_port(plan_.ports)->info);
  if ((own.width > 0 && own.width != size.width) || (own.height > 0 && own.height != size.height)) return {};
  return runtime::with_stand_in(request_.target, [&](const runtime::Target& target) {
    // A runtime that cannot even compile it must give way to the next.
    runtime::Execution execution(compile(target, plan_.variant(false, false, request_.concurrency)));
    try {
      return run(execution, size, pattern);
    } catch (const runtime::RuntimeFailure& failure) {
      if (target.stand_in && target.stand_in() != nullptr) throw;  // The size may not be to blame.
      log::debug("it does not run at {}x{}: {}", size.width, size.height, failure.what());
      return std::vector<Tensor>{};
    }
  });
}

std::optional<int> Prober::side_multiple() {
  for (const int multiple : {1, 2, 4, 8, 16, 32, 64, 128, 14}) {
    // An odd number of them cannot be halved again. One more than a power of two stays odd where halving
    // rounds up, and one fewer where it rounds down.
    const int even = 256 / multiple;
    if (!run_open({(even + 1) * multiple, (even - 1) * multiple}).empty()) return multiple;
  }
  return std::nullopt;
}

std::optional<Size> Prober::accepted_size(Size first) {
  std::vector<Size> sizes{first};
  for (const int side :
       {640, 224, 512, 320, 256, 416, 384, 448, 299, 300, 227, 518, 128, 112, 96, 64, 32, 28})
    sizes.push_back({side, side});
  sizes.insert(sizes.end(),
               {{640, 480}, {320, 48}, {320, 32}, {128, 32}, {100, 32}, {513, 513}, {1024, 1024}});
  const auto found = std::ranges::find_if(sizes, [&](Size& size) {
    const Size own = size_of_picture(picture_port(plan_.ports)->info);
    size = {own.width > 0 ? own.width : size.width, own.height > 0 ? own.height : size.height};
    return !run_open(size).empty();
  });
  return found == sizes.end() ? std::nullopt : std::optional(*found);
}

}  // namespace inferry::predict
