// Depthwise convolution and pooling.

template <bool IsMaximum>
HWY_INLINE void slide_block(const Product& product, Index first, Index column, Index count) {
  const Rows& rows = product.rows;
  Vector sums[block_rows];
  Index row[block_rows];
#pragma GCC unroll 6
  for (int r = 0; r < block_rows; ++r) {
    sums[r] = IsMaximum ? all(-std::numeric_limits<float>::infinity()) : load(product.bias + column);
    row[r] = std::min(first + r, rows.count - 1);
  }
  const std::byte* const* pointers = rows.pointers;
  for (Index tap = 0; tap < std::ssize(rows.depths); ++tap, pointers += rows.count) {
    const Vector weight = IsMaximum ? all(0) : load(product.weights + tap * product.weight_stride + column);
#pragma GCC unroll 6
    for (int r = 0; r < block_rows; ++r) {
      const Vector value =
          load_some(reinterpret_cast<const float*>(pointers[row[r]] + rows.offset) + column, count);
      sums[r] = IsMaximum ? hn::Max(value, sums[r]) : hn::MulAdd(value, weight, sums[r]);
    }
  }
  const Index out_stride = product.out_stride;
  float* out = product.out + first * out_stride + column;
#pragma GCC unroll 6
  for (int r = 0; r < block_rows; ++r) store(sums[r], out + r * out_stride);
}

template <bool IsMaximum>
void slide(const Product& product) {
  for (Index first = 0; first < product.rows.count; first += block_rows) {
    const Upcoming::Bytes ahead = product.upcoming->take(SIZE_MAX);
    for (std::size_t i = 0; i < ahead.size(); i += 64) __builtin_prefetch(&ahead[i], 0, 2);
    Index column = 0;
    for (; column + lanes <= product.columns; column += lanes)
      slide_block<IsMaximum>(product, first, column, lanes);
    if (column < product.columns) slide_block<IsMaximum>(product, first, column, product.columns - column);
  }
}
