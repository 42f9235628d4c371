#include "predict/runner.h"

#include <algorithm>

#include "core/data/tensor.h"
#include "core/error.h"

namespace inferry::predict {

Tensor Slot::share_of(const Tensor& output, std::size_t axis) const {
  if (count == 1) return output;
  if (axis >= output.shape.size() || output.shape[axis] != static_cast<std::int64_t>(count)) {
    fail_usage("the output \"{}\" is {}, which cannot be split among a batch of {}; use a batch of 1",
               output.name, describe(output), count);
  }
  return batch_item(output, index, axis);
}

void Runner::prepare(Item& item) {
  item.has_picture = !item.job->input.picture.empty();
  if (item.has_picture && picture_port(plan.ports) == nullptr)
    fail_usage(
        "the model has no input of 1 or 3 channels for a picture; give it tensors in an .npy or .npz file");
  if (item.has_picture && !plan.unread.empty()) throw UsageError(plan.unread);
  item.tensors = assign_to_ports(plan.ports, item.job->input.tensors, item.has_picture);
}

/// Where pictures choose their sizes, a runtime on the processor takes all in one variant, so that memory
/// does not grow with their number. An accelerator wants fixed shapes, but a stored model has what it has.
bool Runner::compiles_each_size() const {
  return plan.input_size && !target.capabilities.has_cheap_variants && target.artifact->graph &&
         !target.artifact->engine;
}

void Runner::warm_up() {
  if (!compiles_each_size()) whole_model(picture_port(plan.ports) != nullptr);
}

runtime::Execution& Runner::execution_for(const Item& item) {
  if (!item.has_picture || !compiles_each_size()) return whole_model(item.has_picture);
  const Size size = item.transform.tensor;
  if (const auto found = std::ranges::find(sized_, size, &Sized::size); found != sized_.end()) {
    sized_.splice(sized_.begin(), sized_, found);
  } else {
    make_room_for(size);
    const runtime::VariantKey key = plan.variant_at(size, context_.batch > 1, context_.concurrency);
    try {
      sized_.push_front({size, key, runtime::Execution(context_.network.compile(target, key))});
    } catch (const runtime::RuntimeFailure& failure) {
      // A runtime that has taken no size, and fails on a usual one, is itself to blame.
      constexpr std::int64_t usual_pixels = std::int64_t{1} << 20;
      if (sized_.empty() && std::int64_t{size.width} * size.height <= usual_pixels) throw;
      throw runtime::UnfitInput(failure.what());
    }
  }
  return sized_.front().execution;
}

/// There is room for all the widths of lines of text, but only for a few sizes of whole pictures.
void Runner::make_room_for(Size size) {
  constexpr std::size_t most_sizes = 32;
  constexpr std::int64_t most_pixels = std::int64_t{1} << 23;
  const auto pixels_in = [](Size one) { return std::int64_t{one.width} * one.height; };
  std::int64_t pixels = pixels_in(size);
  for (const Sized& kept : sized_) pixels += pixels_in(kept.size);
  while (!sized_.empty() && (sized_.size() >= most_sizes || pixels > most_pixels)) {
    const runtime::VariantKey key = sized_.back().key;
    pixels -= pixels_in(sized_.back().size);
    sized_.pop_back();
    context_.network.release(target, key);
    context_.last_target.clear();  // A new buffer may get the address of one that was padded.
  }
}

runtime::Execution& Runner::whole_model(bool for_pictures) {
  std::optional<runtime::Execution>& execution = executions_[for_pictures ? 1 : 0];
  if (!execution)
    execution.emplace(context_.network.compile(
        target, plan.variant(for_pictures, context_.batch > 1, context_.concurrency)));
  return *execution;
}

std::vector<Tensor> Runner::outputs_of(const Item& /*item*/, std::span<const Tensor> all, Slot slot) {
  std::vector<Tensor> outputs;
  outputs.reserve(plan.read_outputs.size());
  for (const std::size_t i : plan.read_outputs) outputs.push_back(slot.share_of(all[i]));
  return outputs;
}

void Runner::decode(const Item& item, std::span<const Tensor> outputs, Result& result) {
  if (!plan.decode) {
    for (const Tensor& output : outputs) result.outputs.push_back(output.clone());
    return;
  }
  if (const Shape& shape = item.tensors[0].shape; item.alone && shape.size() > 1 && shape[0] > 1)
    fail_usage("it holds a batch of {}, but a result is of one item; split it, or use --task raw", shape[0]);
  plan_for(item).decode(outputs, item.transform, result);
}

}  // namespace inferry::predict
