// The one matrix kernel.

/// Highway 1.0 has no dot products, and no target that would allow their intrinsics.
template <Factors Kind>
HWY_INLINE Vector multiply_add(Vector row, Vector weights, Vector sum) {
  if constexpr (Kind == Factors::float32) sum = hn::MulAdd(row, weights, sum);
#if HWY_ARCH_X86
  if constexpr (Kind == Factors::bfloat16)
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(row.raw), "v"(weights.raw));
  if constexpr (Kind == Factors::int8 && lanes == 16)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(row.raw), "v"(weights.raw));
  if constexpr (Kind == Factors::int8 && lanes == 8)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(row.raw), "x"(weights.raw));
#else
// The assembler must allow them, and the compiler must not use anything else of that architecture.
#ifdef __ARM_FEATURE_DOTPROD
#define INFERRY_WITH_DOT ".arch_extension bf16\n"
#else
#define INFERRY_WITH_DOT ".arch armv8.2-a+dotprod+bf16\n"
#endif
  if constexpr (Kind == Factors::bfloat16)
    asm(INFERRY_WITH_DOT "bfdot %0.4s, %1.8h, %2.8h" : "+w"(sum.raw) : "w"(row.raw), "w"(weights.raw));
  if constexpr (Kind == Factors::int8)
    asm(INFERRY_WITH_DOT "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(row.raw), "w"(weights.raw));
#endif
  return sum;
}

/// With `block_rows`, these fill the registers: AVX2 has 16, and the others 32.
inline constexpr int most_vectors = lanes == 8 ? 2 : 4;

/// Walks through memory, a little for each word that is multiplied.
struct Prefetcher {
  const std::byte* next;
  Index step;
};

template <Factors Kind, int Vectors>
HWY_INLINE void store_row(const Product& product, const Vector* sums, float* out) {
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    Vector sum = sums[v];
    if constexpr (Kind == Factors::int8) {
      const auto whole = hn::Add(hn::BitCast(Ints(), sum), hn::LoadU(Ints(), product.offsets + v * lanes));
      sum = hn::MulAdd(hn::ConvertTo(Floats(), whole), load(product.scales + v * lanes),
                       load(product.bias + v * lanes));
    }
    store(sum, out + v * lanes);
  }
}

template <Factors Kind, int Count, int Vectors>
void multiply_block(const Product& product, Index first, Prefetcher& prefetcher, Prefetcher tensors) {
  Vector sums[Count][Vectors];
  const bool starts_with_bias = Kind != Factors::int8 && product.bias != nullptr;
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    const Vector start = starts_with_bias ? load(product.bias + v * lanes) : all(0);
#pragma GCC unroll 6
    for (int r = 0; r < Count; ++r) sums[r][v] = start;
  }
  const std::byte* const* pointers = product.rows.pointers + first;
  const float* weights = product.weights;
  const Index weight_stride = product.weight_stride;
  const std::byte* next = prefetcher.next;
  const Index step = prefetcher.step;
  for (const Index depth : product.rows.depths) {
    const std::byte* rows[Count];
#pragma GCC unroll 6
    for (int r = 0; r < Count; ++r) rows[r] = pointers[r];
    pointers += product.rows.count;
    for (Index at = product.rows.offset, end = at + 4 * depth; at < end; at += 4, weights += weight_stride) {
      Vector columns[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) columns[v] = load(weights + v * lanes);
      __builtin_prefetch(tensors.next += tensors.step, 0, 2);
      if (Vectors > 1) __builtin_prefetch(next += step, 0, 2);
      if (Vectors * lanes > 32) __builtin_prefetch(next += step, 0, 2);
#pragma GCC unroll 6
      for (int r = 0; r < Count; ++r) {
        float word;
        std::memcpy(&word, rows[r] + at, sizeof(word));
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add<Kind>(all(word), columns[v], sums[r][v]);
      }
    }
  }
  prefetcher.next = next;
  const Index out_stride = product.out_stride;
  float* out = product.out + first * out_stride;
#pragma GCC unroll 6
  for (int r = 0; r < Count; ++r) store_row<Kind, Vectors>(product, sums[r], out + r * out_stride);
}

template <Factors Kind, std::size_t... Shape>
constexpr auto blocks_of(std::index_sequence<Shape...> /*shapes*/) {
  return std::array{multiply_block<Kind, Shape / most_vectors + 1, Shape % most_vectors + 1>...};
}

template <Factors Kind>
void multiply(const Product& product) {
  static constexpr auto blocks = blocks_of<Kind>(std::make_index_sequence<block_rows * most_vectors>());
  const Index vectors = divide_up(product.columns, lanes);
  const Index count = product.rows.count;
  const Index parts = divide_up(count, block_rows);
  Prefetcher prefetcher{reinterpret_cast<const std::byte*>(product.weights), 0};
  if (product.next_weights != nullptr) {
    const Index prefetches = parts * (vectors * lanes > 32 ? 2 : 1);
    prefetcher = {reinterpret_cast<const std::byte*>(product.next_weights),
                  std::min<Index>(divide_up(vectors * lanes * 4, prefetches), 64)};
  }
  const auto words = static_cast<unsigned>(product.rows.words);
  // Blocks of nearly one size, since a small last one would wait for its sums.
  const Index least = count / parts;
  for (Index first = 0, larger = count - least * parts; first < count; --larger) {
    const Index rows = least + (larger > 0 ? 1 : 0);
    const Upcoming::Bytes ahead =
        product.upcoming != nullptr ? product.upcoming->take(64 * words) : Upcoming::Bytes();
    const Prefetcher tensors{ahead.empty() ? prefetcher.next : ahead.data(),
                             (static_cast<unsigned>(ahead.size()) + words - 1) / words};
    blocks[(rows - 1) * most_vectors + vectors - 1](product, first, prefetcher, tensors);
    first += rows;
  }
}

float peak(Index rounds) {
  Vector sums[12];
#pragma GCC unroll 12
  for (int i = 0; i < 12; ++i) sums[i] = all(static_cast<float>(i + rounds));
  for (Index round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = hn::MulAdd(sum, all(0.5F), all(1));
  }
#pragma GCC unroll 12
  for (int i = 1; i < 12; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  return hn::GetLane(sums[0]);
}
