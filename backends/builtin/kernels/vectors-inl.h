// Loading, storing and the exponential. Like each *-inl.h, it is a part of kernels.cpp.

using Floats = hn::ScalableTag<float>;
using Ints = hn::Rebind<std::int32_t, Floats>;
using Vector = hn::Vec<Floats>;
inline constexpr Index lanes = hn::MaxLanes(Floats());

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }

/// `std::uint16_t` stands for the bits of a bfloat16.
template <class T>
HWY_INLINE Vector load(const T* from) {
  const auto stored = hn::LoadU(hn::Rebind<T, Floats>(), from);
  if constexpr (std::is_same_v<T, float>) {
    return stored;
  } else if constexpr (std::is_same_v<T, hwy::float16_t>) {
    return hn::PromoteTo(Floats(), stored);
  } else {
    return hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), stored));
  }
}

template <class T>
HWY_INLINE void store(Vector value, T* to) {
  const hn::Rebind<T, Floats> stored;
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(value, stored, to);
  } else if constexpr (std::is_same_v<T, hwy::float16_t>) {
    hn::StoreU(hn::DemoteTo(stored, value), stored, to);
  } else if constexpr (std::is_same_v<T, std::uint16_t>) {
    const hn::RebindToUnsigned<Floats> words;
    const auto bits = hn::BitCast(words, value);
    const auto half = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1)), hn::Set(words, 0x7FFF));
    hn::StoreU(hn::TruncateTo(stored, hn::ShiftRight<16>(hn::Add(bits, half))), stored, to);
  } else {
    // Adding this rounds, and leaves the integer in the lowest bits, signed or not.
    const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), hn::Add(value, all(0x1.8p23F)));
    hn::StoreU(hn::TruncateTo(stored, bits), stored, to);
  }
}

/// The first `count` lanes, from elements that lie `stride` apart.
template <class T>
HWY_INLINE Vector load_some(const T* from, Index count, Index stride = 1) {
  if (stride == 1 && count >= lanes) return load(from);
  if constexpr (std::is_same_v<T, float>) {
    if (stride == 0) return all(*from);
    if (!HWY_MEM_OPS_MIGHT_FAULT && stride == 1)
      return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
  }
  std::array<T, lanes> gathered{};
  for (Index i = 0; i < std::min(count, lanes); ++i) gathered[i] = from[i * stride];
  return load(gathered.data());
}

template <class T>
HWY_INLINE void store_some(Vector value, T* to, Index count, Index stride = 1) {
  if (stride == 1 && count >= lanes) return store(value, to);
  if constexpr (std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT) {
    if (stride == 1) return hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
  }
  std::array<T, lanes> stored;
  store(value, stored.data());
  for (Index i = 0; i < std::min(count, lanes); ++i) to[i * stride] = stored[i];
}

/// e^x, with x held between -87 and 87. It may make a number of a NaN.
HWY_INLINE Vector bounded_exp(Vector x) {
  x = hn::Min(hn::Max(x, all(-87)), all(87));
  const Vector shifted = hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(0x1.8p23F));
  const Vector rest = hn::NegMulAdd(hn::Sub(shifted, all(0x1.8p23F)), all(std::numbers::ln2_v<float>), x);
  Vector series = all(1.0F / 720);
#pragma GCC unroll 6
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = hn::MulAdd(series, rest, all(term));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(Ints(), shifted));
  return hn::BitCast(Floats(), hn::Add(hn::BitCast(Ints(), series), exponent));
}

/// A NaN must reach the outputs, where it is reported.
HWY_INLINE Vector unless_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }
