#include "predict/plan/batch_trial.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"

namespace inferry::predict {
namespace {

/// How far two outputs are apart. Each value counts from 0 to 1, so that scores weigh as much as pixels.
struct Gap {
  double sum = 0;
  std::size_t differing = 0;

  bool is_rounding() const { return sum <= 0.005 * static_cast<double>(differing); }
  bool is_clear() const { return sum > 0.02 * static_cast<double>(differing); }
};

/// The shorter one goes on with zeros, as a padded list does.
Gap gap_between(const std::vector<float>& a, const std::vector<float>& b) {
  const std::size_t count = std::max(a.size(), b.size());
  double floor = 0;  // Values far below the usual differ by their rounding alone.
  for (const float value : a)
    floor += std::isfinite(value) ? 1e-3 * std::abs(value) / static_cast<double>(count) : 0;
  Gap gap;
  for (std::size_t i = 0; i < count; ++i) {
    const double x = i < a.size() ? a[i] : 0;
    const double y = i < b.size() ? b[i] : 0;
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    gap.sum += std::isfinite(x - y) ? std::abs(x - y) / (std::abs(x) + std::abs(y) + floor) : 1;
    ++gap.differing;
  }
  return gap;
}

std::vector<float> in_rising_order(std::vector<float> values) {
  std::erase_if(values, [](float value) { return std::isnan(value); });
  std::ranges::sort(values);
  return values;
}

/// A runtime may round otherwise in a batch. That is little beside what another input would change.
bool is_same_result(const Tensor& in_batch, const Tensor& alone, const Tensor& of_other) {
  const auto is_near = [](const auto& found, const auto& wanted, const auto& other) {
    const Gap gap = gap_between(wanted, found);
    return gap.is_rounding() || gap.sum <= 0.05 * gap_between(wanted, other).sum;
  };
  const std::vector<float> found = in_batch.to_floats();
  const std::vector<float> wanted = alone.to_floats();
  const std::vector<float> other = of_other.to_floats();
  if (is_near(found, wanted, other)) return true;
  // Rounding also reorders the rows of a list whose scores nearly tie.
  return alone.shape.size() <= 3 && alone.element_count() > 16 &&
         !gap_between(in_rising_order(wanted), in_rising_order(other)).is_rounding() &&
         is_near(in_rising_order(found), in_rising_order(wanted), in_rising_order(other));
}

/// Puts levels up to `brightest` in place of its picture and its real numbers. Tokens and states stay.
void make_noise(Item& item, const Plan& plan, unsigned brightest) {
  for (std::size_t i = 0; i < plan.ports.size(); ++i) {
    TensorInfo info = plan.ports[i].info;
    const bool is_picture = plan.ports[i].role == Port::Role::picture;
    if (plan.ports[i].has_preset() || !(is_picture || is_float(info.type) || info.quantization)) continue;
    const double mean = is_picture && plan.recipe.mean ? (*plan.recipe.mean)[0] : 0;
    const double deviation = is_picture && plan.recipe.std ? (*plan.recipe.std)[0] : 256;
    std::minstd_rand random(brightest);
    std::vector<double> values(1009);  // A prime, so that no two rows are alike.
    for (double& value : values) value = (static_cast<double>(1 + random() % brightest) - mean) / deviation;
    info.shape = item.tensors[i].shape;
    item.tensors[i] = Tensor::allocate(std::move(info));
    fill(item.tensors[i], values);
  }
}

}  // namespace

BatchTrial::BatchTrial(const BatchMeans& means, const Item& like) : means_(means), plan_(means.runner.plan) {
  take(samples_[0], like);
  make_noise(samples_[0].item, plan_, 64);
  run_alone(samples_[0]);
}

void BatchTrial::take(Sample& sample, const Item& item) {
  sample.job = *item.job;
  sample.job.intervention = &none_;
  sample.item = item;
  sample.item.job = &sample.job;
}

bool BatchTrial::contrasts_with(const Item& item) {
  take(samples_[1], item);
  return contrasts();
}

bool BatchTrial::contrasts_with_noise() {
  take(samples_[1], samples_[0].item);
  make_noise(samples_[1].item, plan_, 255);
  return contrasts();
}

/// Beside a list, a map such as masks' prototypes proves nothing, for it differs while the list is empty.
bool BatchTrial::contrasts() {
  run_alone(samples_[1]);
  const Outputs& first = samples_[0].alone;
  const auto is_list = [](const Tensor& output) { return output.shape.size() <= 3; };
  const bool has_list = std::ranges::any_of(first, is_list);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (is_list(first[i]) == has_list &&
        gap_between(first[i].to_floats(), samples_[1].alone[i].to_floats()).is_clear())
      return true;
  }
  return false;
}

void BatchTrial::run_alone(Sample& sample) {
  const std::vector<Item> copies(std::max<std::int64_t>(plan_.batch, 1), sample.item);
  sample.alone = share_of(execute(copies), {0, copies.size()});
  for (Tensor& output : sample.alone) output = output.clone();
}

std::span<const Tensor> BatchTrial::execute(std::span<const Item> batch) {
  runtime::Execution& execution = means_.runner.execution_for(batch[0]);
  for (std::size_t i = 0; i < plan_.ports.size(); ++i) {
    means_.context.last_target.clear();  // Noise covers the padding.
    means_.inputs.fill(execution, plan_, i, batch, batch.size());
  }
  execution.execute();
  return execution.outputs();
}

BatchTrial::Outputs BatchTrial::share_of(std::span<const Tensor> all, Slot slot) const {
  Outputs outputs;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto fed = std::ranges::find_if(plan_.ports, [&](const Port& port) {
      return port.role == Port::Role::state && port.state_output == i;
    });
    outputs.push_back(slot.share_of(all[i], fed == plan_.ports.end() ? 0 : fed->batch_axis.value_or(0)));
  }
  return outputs;
}

bool BatchTrial::holds(std::int64_t count) {
  const std::size_t slots = plan_.batch == dynamic ? count : plan_.batch;
  // Each slot gets both inputs. In halves and in turns, they also show slots that trade places.
  const auto holds_for = [&](const auto& is_second) {
    std::vector<Item> batch;
    batch.reserve(slots);
    for (std::size_t slot = 0; slot < slots; ++slot) batch.push_back(samples_[is_second(slot)].item);
    const std::span<const Tensor> all = execute(batch);
    for (std::size_t slot = 0; std::cmp_less(slot, count); ++slot) {
      const Outputs found = share_of(all, {slot, slots});
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (!is_same_result(found[i], samples_[is_second(slot)].alone[i],
                            samples_[!is_second(slot)].alone[i]))
          return false;
      }
    }
    return true;
  };
  try {
    return holds_for([&](std::size_t slot) { return slot < slots / 2; }) &&
           holds_for([&](std::size_t slot) { return slot >= slots / 2; }) &&
           (slots == 2 || holds_for([](std::size_t slot) { return slot % 2 == 0; }));
  } catch (const Error& error) {
    if (plan_.batch != dynamic) throw;  // It has run in this very shape, so the batch is not to blame.
    log::debug("a batch of {} fails: {}", count, error.what());
    return false;
  }
}

}  // namespace inferry::predict
