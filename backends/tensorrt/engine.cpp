#include "engine.h"

#include <utility>

#include "core/data/tensor.h"
#include "core/error.h"

namespace inferry::tensorrt {

Engine::Engine(Library& library, std::string_view plan, const runtime::CompileRequest& request, Device device)
    : logger(library.logger), gpu(device.gpu), runtime_(library.create_runtime()) {
  if (device.dla) runtime_->setDLACore(*device.dla);
  engine_.reset(runtime_->deserializeCudaEngine(plan.data(), plan.size()));
  if (!engine_) {
    logger.fail("it refused the plan",
                fmt::format("a plan suits only the GPU and version that built it, and this is {}: give "
                            "inferry the ONNX model, and any plugins with -p",
                            library.version()));
  }
  for (std::int32_t i = 0; i < engine_->getNbIOTensors(); ++i) {
    const char* name = engine_->getIOTensorName(i);
    if (engine_->getTensorIOMode(name) == nv::TensorIOMode::kINPUT) {
      add_input(describe_tensor(name));
    } else {
      all_outputs.push_back(describe_tensor(name));
    }
  }
  bound_batch();
  if (request.format == runtime::Format::onnx) {
    // The graph describes the inputs, and may have some that TensorRT dropped.
    planned_inputs_ = std::exchange(inputs, {});
    pick(request.output_names);
  } else {
    fix_shapes(request.shapes);
    pick(request.outputs);
  }
}

TensorInfo Engine::describe_tensor(const char* name) const {
  const std::optional<DataType> type = type_of(engine_->getTensorDataType(name));
  if (!type || engine_->getTensorFormat(name) != nv::TensorFormat::kLINEAR)
    fail(
        "its tensor \"{}\" has a type or vectorised format that inferry lacks; build it with plain inputs "
        "and outputs",
        name);
  return {name, *type, shape_of(engine_->getTensorShape(name))};
}

void Engine::add_input(TensorInfo input) {
  const auto in_profile = [&](nv::OptProfileSelector which) {
    return is_static(input.shape) ? input.shape
                                  : shape_of(engine_->getProfileShape(input.name.c_str(), 0, which));
  };
  const backends::ShapeRange& range = ranges[input.name] = {
      input.name, in_profile(nv::OptProfileSelector::kMIN), in_profile(nv::OptProfileSelector::kOPT),
      in_profile(nv::OptProfileSelector::kMAX)};
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (range.least.at(axis) == range.most.at(axis)) input.shape[axis] = range.least[axis];
  }
  if (const Shape& usual = range.usual; usual.size() == 4 && !usual_picture) {
    const std::size_t rows = usual[1] != 3 && (usual[3] == 1 || usual[3] == 3) ? 1 : 2;
    usual_picture = Size{static_cast<int>(usual[rows + 1]), static_cast<int>(usual[rows])};
  }
  inputs.push_back(std::move(input));
}

void Engine::bound_batch() {
  for (const auto& [name, range] : ranges) {
    if (range.most.size() > 1 && range.least[0] != range.most[0])
      most_batch = std::min(most_batch.value_or(range.most[0]), range.most[0]);
  }
  // A profile of one shape hides which axes the model left open.
  if (!most_batch && !inputs.empty() && inputs[0].shape.size() > 1)
    most_batch = std::max<std::int64_t>(inputs[0].shape[0], 1);
}

void Engine::step_back(Shortcut& shortcut, std::string_view reason) {
  logger.forget_errors();
  if (shortcut.is_open.exchange(false))
    logger.tell(LogLevel::warning, fmt::format("{}; so {}", reason, shortcut.instead));
}

void Engine::fix_shapes(const std::map<std::string, Shape>& wanted) {
  for (const auto& [name, shape] : wanted) {
    TensorInfo& input = input_named(name);
    const backends::ShapeRange& range = ranges.at(name);
    Shape least = shape;
    for (std::size_t axis = 0; axis < std::min(least.size(), range.least.size()); ++axis) {
      if (least[axis] == dynamic) least[axis] = range.least[axis];
    }
    if (!range.holds(least))
      fail("its input \"{}\" was built for {} and cannot be {}; give inferry the ONNX model", name,
           range.describe(), format_shape(shape));
    input.shape = shape;
  }
}

std::unique_ptr<nv::IExecutionContext> Engine::create_execution() {
  for (const TensorInfo& planned : planned_inputs_) {
    const TensorInfo* declared = find_named(inputs, planned.name);
    if (declared == nullptr || declared->type != planned.type)
      fail("it takes the input \"{}\" only as {}; export the model so", planned.name,
           to_string(planned.type));
  }
  const std::lock_guard lock(mutex_);
  std::unique_ptr<nv::IExecutionContext> execution(engine_->createExecutionContext());
  if (!execution)
    logger.fail("it could not make a context", "if the GPU is out of memory, use fewer --workers");
  return execution;
}

}  // namespace inferry::tensorrt
