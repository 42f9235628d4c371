#include "predict/fast_yolo/sifting.h"

#include "families/yolo/decoder.h"
#include "predict/runner.h"

namespace inferry::predict {
namespace {

/// It learns where the scores lie from whole outputs, which the decoder needs at first anyway.
class SiftingRunner : public Runner {
 public:
  using Runner::Runner;

  runtime::Execution& execution_for(const Item& item) override {
    runtime::Execution& execution = Runner::execution_for(item);
    const bool wants_all = item.job->intervention != nullptr || item.job->asked != nullptr;
    execution.sift(wants_all ? std::nullopt : sieve_);
    return execution;
  }

  void decode(const Item& item, std::span<const Tensor> outputs, Result& result) override {
    Runner::decode(item, outputs, result);
    if (!sieve_ && item.job->intervention == nullptr) sieve_ = sieve_for(outputs, item.transform.tensor);
  }

 private:
  /// Nothing unless one table holds all candidates.
  std::optional<runtime::Sieve> sieve_for(std::span<const Tensor> outputs, Size size) const {
    const auto* decoder = plan.decode.target<families::YoloDecoder>();
    const auto form = decoder != nullptr ? decoder->form_for_sifting() : std::nullopt;
    const std::size_t prototypes = has_field(plan.recipe.task.value(), ResultField::masks) ? 1 : 0;
    if (!form || outputs.size() != 1 + prototypes || outputs[0].shape.size() != 3) return std::nullopt;
    const auto arranged = families::arrange(*form, outputs.first(1), size);
    if (!arranged || !arranged->flat) return std::nullopt;
    const kernels::Matrix& gates = arranged->levels[0].gates();
    const std::ptrdiff_t offset = gates.data - static_cast<const std::byte*>(outputs[0].data);
    constexpr float slack = 0.99F;  // The decoder may round its threshold to half precision.
    return runtime::Sieve{plan.read_outputs[0], !arranged->has_channels_first(),
                          static_cast<int>(offset / gates.channel_stride), static_cast<int>(gates.channels),
                          slack * decoder->threshold(false)};
  }

  std::optional<runtime::Sieve> sieve_;
};

}  // namespace

void sift_on_device(Plan& plan) {
  if (plan.make_runner == new_runner<Runner>) plan.make_runner = new_runner<SiftingRunner>;
}

}  // namespace inferry::predict
