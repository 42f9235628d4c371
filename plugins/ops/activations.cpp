#include "kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "activations.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inferry::ops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <Activation Kind, class Tag>
HWY_INLINE void apply(Tag tag, float alpha, const float* x, float* y) {
  const auto value = hn::LoadU(tag, x);
  if constexpr (Kind == Activation::leaky_relu) {
    hn::StoreU(hn::IfThenElse(hn::Lt(value, hn::Zero(tag)), hn::Mul(value, hn::Set(tag, alpha)), value), tag,
               y);
  } else {
    // Comparisons, unlike Min and Max, let a NaN through on every instruction set.
    const auto one = hn::Set(tag, 1.0F);
    const auto line = hn::MulAdd(value, hn::Set(tag, 1.0F / 6), hn::Set(tag, 0.5F));
    const auto gate =
        hn::IfThenZeroElse(hn::Lt(line, hn::Zero(tag)), hn::IfThenElse(hn::Gt(line, one), one, line));
    hn::StoreU(Kind == Activation::hard_swish ? hn::Mul(value, gate) : gate, tag, y);
  }
}

template <Activation Kind>
void apply_to_all(float alpha, const float* x, float* y, std::size_t count) {
  const hn::ScalableTag<float> tag;
  std::size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag)) apply<Kind>(tag, alpha, x + i, y + i);
  for (; i < count; ++i) apply<Kind>(hn::CappedTag<float, 1>(), alpha, x + i, y + i);
}

void activate(Activation kind, float alpha, const float* x, float* y, std::size_t count) {
  if (kind == Activation::leaky_relu) apply_to_all<Activation::leaky_relu>(alpha, x, y, count);
  if (kind == Activation::hard_sigmoid) apply_to_all<Activation::hard_sigmoid>(alpha, x, y, count);
  if (kind == Activation::hard_swish) apply_to_all<Activation::hard_swish>(alpha, x, y, count);
}

}  // namespace inferry::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inferry::ops {

HWY_EXPORT(activate);

void activate(Activation kind, float alpha, const float* x, float* y, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(activate)(kind, alpha, x, y, count);
}

}  // namespace inferry::ops
#endif
