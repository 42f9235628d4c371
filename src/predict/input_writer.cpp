#include "predict/input_writer.h"

#include <atomic>
#include <utility>

#include "core/data/device_pixels.h"
#include "core/data/tensor.h"
#include "core/log.h"
#include "kernels/exact_resize.h"
#include "kernels/input_check.h"

namespace inferry::predict {

InputWriter::Trust& InputWriter::trust_for(const Place& place, const Frame& picture, const Item& item) {
  constexpr std::size_t most_kinds = 1024;
  if (trust_.size() > most_kinds) trust_.clear();
  // A decoder's size decides how its buffers are laid out. Photos each have their own, which decides nothing.
  const Size size = picture.device ? picture.size : Size{};
  const auto number = [](auto value) { return static_cast<int>(value); };
  return trust_[{&place.execution.executable(),
                 {number(picture.memory), number(picture.format), number(picture.matrix),
                  number(picture.range), number(picture.orientation), size.width, size.height,
                  number(item.transform.antialias) + number(item.transform.bicubic),
                  number(item.job->region.has_value()), number(place.slot > 0)}}];
}

InputWriter::Offer InputWriter::offer_to_device(const Place& place, const Item& item) {
  const Frame picture = pinned(item.job->input.picture);
  Trust& trust = trust_for(place, picture, item);
  if (trust.is_refused || item.job->looks_at_inputs()) return Offer::declined;
  std::int64_t& copied = item.job->result.timing.copied_bytes;
  try {
    const std::int64_t before = place.execution.copied_bytes();
    if (!place.execution.preprocess(place.input, place.slot, picture, item.transform)) return Offer::declined;
    context_.last_target.erase(place.memory.data);
    copied += place.execution.copied_bytes() - before + take_copied_bytes(picture);
    if (trust.pictures_until_check-- > 0) return Offer::taken;

    place.execution.fetch_input(place.input);
    const kernels::Proven proven = kernels::require_as_on_host(place.memory, picture, item.transform);
    if (proven != kernels::Proven::nothing) {
      // A camera may be grey all night, or for good.
      trust.pictures_until_check = proven == kernels::Proven::colours ? INT64_MAX : 100;
      take_copied_bytes(picture);  // So rare a check is no cost of a frame's.
    }
    return Offer::taken;
  } catch (const Error& error) {
    static std::atomic<bool> has_warned = false;
    log::write(has_warned.exchange(true) ? LogLevel::debug : LogLevel::warning, "inferry",
               fmt::format("pictures are prepared by the processor, not by the device: {}; "
                           "`inferry devices --test` gives a report",
                           error.what()));
    context_.last_target.erase(place.memory.data);
    trust.is_refused = true;
    return Offer::failed;
  }
}

void InputWriter::write_on_host(const Place& place, const Plan& plan, const Item& item) {
  const Frame& picture = item.job->input.picture;
  const Rect& target = item.transform.target;
  // A static input keeps its memory, and nothing but pictures is written to it.
  const bool is_padded = is_static(place.execution.executable().inputs[place.input].shape) &&
                         std::exchange(context_.last_target[place.memory.data], target) == target;
  if (plan.rounds_as_opencv && kernels::is_opencvs(picture, item.transform)) {
    ImageTransform rest = item.transform;
    rest.picture = {target.width, target.height};
    rest.source = ImageTransform::stretch(rest.picture, rest.picture).source;
    preprocessor_.run(kernels::resize_as_opencv(picture, rest.picture), rest, place.memory, is_padded);
  } else {
    preprocessor_.run(picture, item.transform, place.memory, is_padded);
  }
  const std::int64_t all = std::int64_t{item.transform.tensor.width} * item.transform.tensor.height;
  const std::int64_t written = is_padded ? std::int64_t{target.width} * target.height : all;
  item.job->result.timing.copied_bytes += static_cast<std::int64_t>(place.memory.byte_size()) / all * written;
}

void InputWriter::fill(runtime::Execution& execution, const Plan& plan, std::size_t index,
                       std::span<const Item> batch, std::size_t slots) {
  const Port& port = plan.ports[index];
  const bool is_batch = slots > 1 && port.batch_axis;
  const std::size_t axis = port.batch_axis.value_or(0);
  Shape shape = batch[0].tensors[index].shape;
  if (is_batch) shape[axis] = static_cast<std::int64_t>(slots);
  Tensor buffer = batch[0].tensors[index].data == nullptr ? execution.resize_picture_input(index, shape)
                                                          : execution.resize_input(index, shape);
  buffer.layout = port.info.layout;
  for (std::size_t slot = 0; slot < batch.size(); ++slot) {
    const Item& item = batch[slot];
    const Place place{execution, index, slot, is_batch ? batch_item(buffer, slot, axis) : buffer};
    if (item.tensors[index].data != nullptr) {
      copy_values(item.tensors[index], place.memory);
      if (port.role == Port::Role::picture)
        item.job->result.timing.copied_bytes += static_cast<std::int64_t>(place.memory.byte_size());
    } else if (const Offer offer = offer_to_device(place, item); offer == Offer::declined) {
      write_on_host(place, plan, item);
    } else if (offer == Offer::failed) {
      return fill(execution, plan, index, batch, slots);  // Only so does the device give an item back.
    }
    item.job->result.timing.copied_bytes += take_copied_bytes(item.job->input.picture);
  }
}

}  // namespace inferry::predict
