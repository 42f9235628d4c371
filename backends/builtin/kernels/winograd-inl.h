// Winograd's transforms of one tile. steps/winograd.cpp has those of the weights, for the same points.

/// For each point, the product of (x - q) over the other points q, with d[i] in the place of x^i.
template <Tiling Kind>
HWY_INLINE void spread(const Vector* d, Vector* out) {
  if constexpr (Kind == Tiling::f2) {
    out[0] = hn::Sub(d[2], d[0]);
    out[1] = hn::Add(d[2], d[1]);
    out[2] = hn::Sub(d[2], d[1]);
    out[3] = hn::Sub(d[3], d[1]);
  } else if constexpr (Kind == Tiling::f4) {
    constexpr float a = f4_point;
    constexpr float b = 1 / f4_point;
    const Vector even_a = hn::NegMulAdd(all(b * b), d[2], d[4]);
    const Vector odd_a = hn::NegMulAdd(all(b * b), d[1], d[3]);
    const Vector even_b = hn::NegMulAdd(all(a * a), d[2], d[4]);
    const Vector odd_b = hn::NegMulAdd(all(a * a), d[1], d[3]);
    out[0] = hn::NegMulAdd(all(a * a + b * b), d[2], hn::Add(d[0], d[4]));
    out[1] = hn::MulAdd(all(a), odd_a, even_a);
    out[2] = hn::NegMulAdd(all(a), odd_a, even_a);
    out[3] = hn::MulAdd(all(b), odd_b, even_b);
    out[4] = hn::NegMulAdd(all(b), odd_b, even_b);
    out[5] = hn::NegMulAdd(all(a * a + b * b), d[3], hn::Add(d[1], d[5]));
  } else {
    const Vector p = all(stride2_point);
    const Vector upper = hn::NegMulAdd(p, d[4], d[6]);
    const Vector lower = hn::NegMulAdd(p, d[2], d[4]);
    out[3] = hn::Sub(d[6], d[2]);
    out[0] = hn::MulAdd(p, hn::Sub(d[0], d[4]), out[3]);
    out[1] = hn::Add(upper, lower);
    out[2] = hn::Sub(upper, lower);
    out[4] = hn::NegMulAdd(p, out[3], hn::Sub(d[8], d[4]));
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) out[5 + i] = d[2 * i + 1];
  }
}

/// out[i] is the sum of each point's i-th power times its product. Infinity counts only for the last.
template <Tiling Kind>
HWY_INLINE void collect(const Vector* m, Vector* out) {
  const Vector sum = hn::Add(m[1], m[2]);
  const Vector difference = hn::Sub(m[1], m[2]);
  if constexpr (Kind == Tiling::f2) {
    out[0] = hn::Add(m[0], sum);
    out[1] = hn::Add(difference, m[3]);
  } else if constexpr (Kind == Tiling::f4) {
    constexpr float a = f4_point;
    constexpr float b = 1 / f4_point;
    const Vector sum_b = hn::Add(m[3], m[4]);
    const Vector difference_b = hn::Sub(m[3], m[4]);
    out[0] = hn::Add(hn::Add(m[0], sum), sum_b);
    out[1] = hn::MulAdd(all(a), difference, hn::Mul(all(b), difference_b));
    out[2] = hn::MulAdd(all(a * a), sum, hn::Mul(all(b * b), sum_b));
    out[3] = hn::MulAdd(all(a * a * a), difference, hn::MulAdd(all(b * b * b), difference_b, m[5]));
  } else {
    constexpr float p = stride2_point;
    out[0] = hn::Add(hn::Add(m[0], sum), hn::Add(m[3], m[5]));
    out[1] = hn::MulAdd(all(p), m[3], hn::Add(difference, m[6]));
    out[2] = hn::MulAdd(all(p * p), m[3], hn::Add(sum, m[7]));
    out[3] = hn::MulAdd(all(p * p * p), m[3], hn::Add(hn::Add(difference, m[4]), m[8]));
  }
}

/// `IsWhole` promises a whole vector of channels, and no padding.
template <Tiling Kind, bool IsWhole>
void transform_channels(const InputTile& tile, Index channel) {
  constexpr int n = inputs_of(Kind);
  Vector down[n][n];
  Vector line[n];
  for (int x = 0; x < n; ++x) {
    const float* column = tile.data + channel + std::max<Index>(tile.columns[x], 0);
#pragma GCC unroll 9
    for (int y = 0; y < n; ++y) {
      const bool is_padding = !IsWhole && (tile.rows[y] | tile.columns[x]) < 0;
      line[y] =
          is_padding ? all(0) : load_some(column + tile.rows[y], IsWhole ? lanes : tile.channels - channel);
    }
    spread<Kind>(line, down[x]);
  }
  float* out = tile.out + channel;
  const Index stride = tile.position_stride;
  for (int y = 0; y < n; ++y) {
    Vector across[n];
#pragma GCC unroll 9
    for (int x = 0; x < n; ++x) line[x] = down[x][y];
    spread<Kind>(line, across);
#pragma GCC unroll 9
    for (int x = 0; x < n; ++x, out += stride) store(across[x], out);
  }
}

template <Tiling Kind>
void transform_input(const InputTile& tile) {
  constexpr int last = inputs_of(Kind) - 1;
  const bool is_inside = (tile.rows[0] | tile.rows[last] | tile.columns[0] | tile.columns[last]) >= 0;
  Index channel = 0;
  for (; is_inside && channel + lanes <= tile.channels; channel += lanes)
    transform_channels<Kind, true>(tile, channel);
  for (; channel < tile.channels; channel += lanes) transform_channels<Kind, false>(tile, channel);
}

template <Tiling Kind>
void transform_output(const OutputTile& given) {
  constexpr int n = inputs_of(Kind);
  constexpr int m = outputs_of(Kind);
  const OutputTile tile = given;  // The compiler must assume that the stores below change the original.
  for (Index channel = 0; channel < tile.channels; channel += lanes) {
    Vector across[n][m];
    Vector line[n];
    const float* product = tile.products + channel;
#pragma GCC unroll 9
    for (int y = 0; y < n; ++y) {
#pragma GCC unroll 9
      for (int x = 0; x < n; ++x, product += tile.position_stride) line[x] = load(product);
      collect<Kind>(line, across[y]);
    }
    const Vector bias = load(tile.bias + channel);
#pragma GCC unroll 4
    for (int x = 0; x < m; ++x) {
      Vector down[m];
#pragma GCC unroll 9
      for (int y = 0; y < n; ++y) line[y] = across[y][x];
      collect<Kind>(line, down);
#pragma GCC unroll 4
      for (int y = 0; y < m; ++y)
        store(hn::Add(down[y], bias), tile.out + y * tile.row_stride + x * tile.channels + channel);
    }
  }
}
