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

/// How far two outputs are apart. Each value counts from 0 to 1, whatever its size.
struct Gap {
  double sum = 0;
  double weight = 0;  ///< Of the values that differ. One far below the floor has next to none.

  bool is_rounding() const { return sum <= 0.005 * std::max(weight, 1.0); }
  bool is_clear() const { return sum > 0.02 * std::max(weight, 1.0); }
};

/// The shorter one goes on with zeros, as a padded list does.
Gap gap_between(const std::vector<float>& a, const std::vector<float>& b, double floor) {
  Gap gap;
  for (std::size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    const double x = i < a.size() ? a[i] : 0;
    const double y = i < b.size() ? b[i] : 0;
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    const double size = std::abs(x) + std::abs(y);
    gap.sum += std::isfinite(size) ? std::abs(x - y) / (size + floor) : 1;
    gap.weight += std::isfinite(size) ? size / (size + floor) : 1;
  }
  return gap;
}

/// Values far below the usual differ by their rounding alone. But a YOLO's table has two usual sizes: a few
/// rows of pixels make its mean, and many of tiny scores its median. A fault may be in either alone.
struct Floors {
  explicit Floors(const std::vector<float>& values) {
    std::vector<float> sizes;
    for (const float value : values) {
      if (value == 0 || !std::isfinite(value)) continue;
      by_mean += 1e-3 * sizes.emplace_back(std::abs(value)) / static_cast<double>(values.size());
    }
    if (sizes.empty()) return;
    const auto middle = sizes.begin() + std::ssize(sizes) / 2;
    std::nth_element(sizes.begin(), middle, sizes.end());
    by_median = 1e-3 * *middle;
  }

  double by_mean = 0;
  double by_median = 0;
};

bool differ_clearly(const std::vector<float>& a, const std::vector<float>& b) {
  const Floors floors(a);
  return gap_between(a, b, floors.by_mean).is_clear() || gap_between(a, b, floors.by_median).is_clear();
}

/// A runtime may round otherwise in a batch. That is little beside what another input would change.
bool is_near(const std::vector<float>& found, const std::vector<float>& wanted,
             const std::vector<float>& other) {
  const auto is_within = [&](double share, double floor) {
    const Gap gap = gap_between(wanted, found, floor);
    return gap.is_rounding() || gap.sum <= share * gap_between(wanted, other, floor).sum;
  };
  const Floors floors(wanted);
  // Tiny scores come from large logits, whose rounding they magnify.
  return is_within(0.05, floors.by_mean) && is_within(0.25, floors.by_median);
}

std::vector<float> in_rising_order(std::vector<float> values) {
  std::erase_if(values, [](float value) { return std::isnan(value); });
  std::ranges::sort(values);
  return values;
}

bool is_same_result(const Tensor& in_batch, const Tensor& alone, const Tensor& of_other) {
  const std::vector<float> found = in_batch.to_floats();
  const std::vector<float> wanted = alone.to_floats();
  if (found == wanted) return true;
  const std::vector<float> other = of_other.to_floats();
  if (is_near(found, wanted, other)) return true;
  // Rounding also reorders the rows of a list whose scores nearly tie.
  if (alone.shape.size() > 3 || alone.element_count() <= 16) return false;
  const std::vector<float> all_wanted = in_rising_order(wanted);
  const std::vector<float> all_other = in_rising_order(other);
  return !gap_between(all_wanted, all_other, Floors(wanted).by_mean).is_rounding() &&
         is_near(in_rising_order(found), all_wanted, all_other);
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
        differ_clearly(first[i].to_floats(), samples_[1].alone[i].to_floats()))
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
