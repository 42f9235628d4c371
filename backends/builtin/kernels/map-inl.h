// The functions of functions.h over rows and columns, and softmax.

template <Function F>
HWY_INLINE Vector combine(Vector a, Vector b, const Parameters& p) {
  if constexpr (F == Function::add) return hn::Add(a, b);
  if constexpr (F == Function::subtract) return hn::Sub(a, b);
  if constexpr (F == Function::multiply) return hn::Mul(a, b);
  if constexpr (F == Function::divide) return hn::Div(a, b);
  if constexpr (F == Function::maximum) return unless_nan(b, hn::IfThenElse(hn::Lt(a, b), b, a));
  if constexpr (F == Function::minimum) return unless_nan(b, hn::IfThenElse(hn::Lt(b, a), b, a));
  if constexpr (F == Function::prelu) return hn::IfThenElse(hn::Lt(a, all(0)), hn::Mul(a, b), a);
  return hn::MulAdd(hn::Sub(b, a), all(p[0]), a);
}

/// Unlike Min and Max, it keeps a NaN on every processor.
HWY_INLINE Vector between(Vector x, float low, float high) {
  x = hn::IfThenElse(hn::Lt(x, all(low)), all(low), x);
  return hn::IfThenElse(hn::Gt(x, all(high)), all(high), x);
}

HWY_INLINE Vector over_one_plus_exp(Vector top, Vector x) {
  return hn::Div(top, hn::Add(all(1), bounded_exp(x)));
}

/// For x from 0 to 1, as twice the series of artanh(x / (2 + x)).
HWY_INLINE Vector log_of_one_plus(Vector x) {
  const Vector ratio = hn::Div(x, hn::Add(all(2), x));
  Vector series = all(0);
#pragma GCC unroll 7
  for (int power = 13; power > 0; power -= 2)
    series = hn::MulAdd(hn::Mul(series, ratio), ratio, all(2 / static_cast<float>(power)));
  return hn::Mul(series, ratio);
}

/// Abramowitz and Stegun's 7.1.26, which is within 1.5e-7.
HWY_INLINE Vector error_function(Vector x) {
  const Vector t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.3275911F), all(1)));
  Vector series = all(1.061405429F);
#pragma GCC unroll 4
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    series = hn::MulAdd(series, t, all(term));
  return hn::CopySign(hn::NegMulAdd(hn::Mul(series, t), bounded_exp(hn::Neg(hn::Mul(x, x))), all(1)), x);
}

template <Function F>
HWY_INLINE Vector change(Vector a, const Parameters& p) {
  if constexpr (F == Function::clip) return between(hn::MulAdd(a, all(p[0]), all(p[1])), p[2], p[3]);
  if constexpr (F == Function::absolute) return hn::Abs(a);
  if constexpr (F == Function::square_root) return hn::Sqrt(a);
  if constexpr (F == Function::exp) {
    const Vector root = bounded_exp(hn::Mul(a, all(0.5F)));  // Its square overflows where it should.
    return unless_nan(a, hn::Mul(root, root));
  }
  if constexpr (F == Function::sigmoid) return unless_nan(a, over_one_plus_exp(all(1), hn::Neg(a)));
  if constexpr (F == Function::silu) return over_one_plus_exp(a, hn::Neg(a));
  if constexpr (F == Function::tanh)
    return unless_nan(a, hn::Sub(all(1), over_one_plus_exp(all(2), hn::Add(a, a))));
  if constexpr (F == Function::softplus) {
    const Vector tail = log_of_one_plus(bounded_exp(hn::Neg(hn::Abs(a))));
    return hn::Add(hn::IfThenZeroElse(hn::Lt(a, all(0)), a), tail);
  }
  if constexpr (F == Function::erf) return error_function(a);
  if constexpr (F == Function::round_to_steps || F == Function::to_steps) {
    // As in ONNX Runtime, a NaN becomes a number here.
    const Vector steps = hn::Round(hn::Min(hn::Max(hn::Mul(a, all(1 / p[0])), all(p[1])), all(p[2])));
    return F == Function::to_steps ? hn::Add(steps, all(p[3])) : hn::Mul(steps, all(p[0]));
  }
  return a;
}

template <Function F, class In = float, class Out = float>
void map_with(const MapCall& given) {
  constexpr bool is_binary = F < Function::copy;
  const MapCall call = given;  // The compiler must assume that the stores below change the original.
  const bool is_dense =
      call.out.column_stride == 1 && call.a.column_stride == 1 && (!is_binary || call.b.column_stride == 1);
  const Index whole = is_dense ? call.columns / lanes * lanes : 0;
  for (Index row = 0; row < call.rows; ++row) {
    Out* out = static_cast<Out*>(call.out.data) + row * call.out.row_stride;
    const In* a = static_cast<const In*>(call.a.data) + row * call.a.row_stride;
    const float* b = static_cast<const float*>(call.b.data) + row * call.b.row_stride;
    for (Index i = 0; i < whole; i += lanes) {
      const Vector x = load(a + i);
      store(is_binary ? combine<F>(x, load(b + i), call.parameters) : change<F>(x, call.parameters), out + i);
    }
    for (Index i = whole; i < call.columns; i += lanes) {
      const Index count = call.columns - i;
      const Vector x = load_some(a + i * call.a.column_stride, count, call.a.column_stride);
      const Vector y = is_binary ? load_some(b + i * call.b.column_stride, count, call.b.column_stride) : x;
      store_some(is_binary ? combine<F>(x, y, call.parameters) : change<F>(x, call.parameters),
                 out + i * call.out.column_stride, count, call.out.column_stride);
    }
  }
}

void map_one_by_one(const MapCall& call) {
  for (Index row = 0; row < call.rows; ++row) {
    for (Index column = 0; column < call.columns; ++column) {
      const auto at = [&](const Block& block) {
        return static_cast<float*>(block.data) + row * block.row_stride + column * block.column_stride;
      };
      const float b = call.b.data != nullptr ? *at(call.b) : 0;
      *at(call.out) = static_cast<float>(evaluate(call.function, *at(call.a), b, call.parameters));
    }
  }
}

/// Four floats from each of several places, `stride` apart.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const float* from, Index stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    constexpr Index places = hn::MaxLanes(half) / 4;
    return hn::Combine(tag, load_fours(half, from + places * stride, stride), load_fours(half, from, stride));
  }
}

/// Turns four rows by a vector of columns, whose rows lie side by side in `from`.
HWY_INLINE void transpose_block(const float* from, Index from_stride, float* to, Index to_stride) {
  const Floats floats;
  Vector in[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) in[i] = load_fours(floats, from + i * from_stride, 4 * from_stride);
  const Vector low_even = hn::InterleaveLower(floats, in[0], in[2]);
  const Vector low_odd = hn::InterleaveLower(floats, in[1], in[3]);
  const Vector high_even = hn::InterleaveUpper(floats, in[0], in[2]);
  const Vector high_odd = hn::InterleaveUpper(floats, in[1], in[3]);
  store(hn::InterleaveLower(floats, low_even, low_odd), to);
  store(hn::InterleaveUpper(floats, low_even, low_odd), to + to_stride);
  store(hn::InterleaveLower(floats, high_even, high_odd), to + 2 * to_stride);
  store(hn::InterleaveUpper(floats, high_even, high_odd), to + 3 * to_stride);
}

/// Changes of layout have ways of their own. Their last blocks overlap those before.
void copy(const MapCall& given) {
  const MapCall call = given;
  const auto* in = static_cast<const float*>(call.a.data);
  auto* out = static_cast<float*>(call.out.data);
  const Index stride = call.a.column_stride;
  const bool turns = call.a.row_stride == 1 && stride > 1 && call.out.column_stride == 1;
  if (turns && call.columns == 3 && call.out.row_stride == 3 && call.rows >= lanes) {
    for (Index next = 0; next < call.rows; next += lanes) {
      const Index row = std::min(next, call.rows - lanes);
      hn::StoreInterleaved3(load(in + row), load(in + stride + row), load(in + 2 * stride + row), Floats(),
                            out + 3 * row);
    }
  } else if (turns && call.columns >= lanes && call.rows >= 4) {
    for (Index next_column = 0; next_column < call.columns; next_column += lanes) {
      const Index column = std::min(next_column, call.columns - lanes);
      for (Index next = 0; next < call.rows; next += 4) {
        const Index row = std::min(next, call.rows - 4);
        transpose_block(in + column * stride + row, stride, out + row * call.out.row_stride + column,
                        call.out.row_stride);
      }
    }
  } else {
    map_with<Function::copy>(call);
  }
}

template <std::size_t... Number>
constexpr auto maps_of(std::index_sequence<Number...> /*numbers*/) {
  return std::array{map_with<static_cast<Function>(Number)>...};
}

void map(const MapCall& call) {
  constexpr auto among_floats = static_cast<std::size_t>(Function::from_float16);
  static constexpr auto maps = maps_of(std::make_index_sequence<among_floats>());
  if (call.function >= Function::power) return map_one_by_one(call);
  switch (call.function) {
    case Function::copy: return copy(call);
    case Function::from_float16: return map_with<Function::copy, hwy::float16_t>(call);
    case Function::from_uint8: return map_with<Function::copy, std::uint8_t>(call);
    case Function::from_int8: return map_with<Function::copy, std::int8_t>(call);
    case Function::to_float16: return map_with<Function::copy, float, hwy::float16_t>(call);
    case Function::to_bfloat16: return map_with<Function::copy, float, std::uint16_t>(call);
    case Function::to_steps: return map_with<Function::to_steps, float, std::uint8_t>(call);
    default: return maps[static_cast<std::size_t>(call.function)](call);
  }
}

void softmax(const float* in, float* out, Index length) {
  const Floats floats;
  const float lowest = -std::numeric_limits<float>::infinity();
  Vector most = all(lowest);
  for (Index i = 0; i < length; i += lanes)
    most = hn::Max(most, hn::IfThenElse(hn::FirstN(floats, std::min(length - i, lanes)),
                                        load_some(in + i, length - i), most));
  most = hn::MaxOfLanes(floats, most);
  Vector sum = all(0);
  for (Index i = 0; i < length; i += lanes) {
    const Vector below = hn::Sub(load_some(in + i, length - i), most);
    // What is left of a very low value would make denormal numbers, which are slow.
    const Vector weight = hn::IfThenZeroElse(hn::Lt(below, all(-70)), unless_nan(below, bounded_exp(below)));
    sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(floats, std::min(length - i, lanes)), weight));
    store_some(weight, out + i, length - i);
  }
  const Vector scale = hn::Div(all(1), hn::SumOfLanes(floats, sum));
  for (Index i = 0; i < length; i += lanes)
    store_some(hn::Mul(load_some(out + i, length - i), scale), out + i, length - i);
}
