#include "predict/input_writer.h"

#include <utility>

#include "core/data/tensor.h"
#include "kernels/exact_resize.h"

namespace inferry::predict {

void InputWriter::fill(runtime::Execution& execution, const Plan& plan, std::size_t index,
                       std::span<const Item> batch, std::size_t slots) {
  const Port& port = plan.ports[index];
  const bool is_batch = slots > 1 && port.batch_axis;
  const std::size_t axis = port.batch_axis.value_or(0);
  Shape shape = batch[0].tensors[index].shape;
  if (is_batch) shape[axis] = static_cast<std::int64_t>(slots);
  Tensor buffer = execution.resize_input(index, shape);
  buffer.layout = port.info.layout;
  for (std::size_t slot = 0; slot < batch.size(); ++slot) {
    const Item& item = batch[slot];
    const Tensor part = is_batch ? batch_item(buffer, slot, axis) : buffer;
    if (item.tensors[index].data != nullptr) {
      copy_values(item.tensors[index], part);
      continue;
    }
    const Frame& picture = item.job->input.picture;
    if (!item.job->looks_at_inputs() && execution.preprocess(index, slot, picture, item.transform)) continue;
    // A static input keeps its memory, and nothing but pictures is written to it.
    const bool is_padded =
        is_static(execution.executable().inputs[index].shape) &&
        std::exchange(context_.last_target[part.data], item.transform.target) == item.transform.target;
    if (plan.rounds_as_opencv && kernels::is_opencvs(picture, item.transform)) {
      ImageTransform rest = item.transform;
      rest.picture = {rest.target.width, rest.target.height};
      rest.source = ImageTransform::stretch(rest.picture, rest.picture).source;
      preprocessor_.run(kernels::resize_as_opencv(picture, rest.picture), rest, part, is_padded);
    } else {
      preprocessor_.run(picture, item.transform, part, is_padded);
    }
  }
}

}  // namespace inferry::predict
