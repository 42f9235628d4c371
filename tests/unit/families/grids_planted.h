// Outputs on grids, in each layout and type that a runtime may give them.
#pragma once

#include <cmath>
#include <random>

#include "unit/families/planted.h"

namespace inferry::families::planted_grids {

using Row = std::vector<float>;

/// Not square, so that an exchange of the axes shows. Its grids are 24x16, 12x8, 6x4 and 3x2.
inline constexpr Size wide{192, 128};

enum class Form { table, unbatched, transposed, nchw, nhwc };

inline Size cells_at(int stride, Size size = wide) {
  return {(size.width + stride - 1) / stride, (size.height + stride - 1) / stride};
}

inline Rows idle_grid(int stride, const Row& idle, int anchors = 1, Size size = wide) {
  const Size cells = cells_at(stride, size);
  return Rows(static_cast<std::size_t>(cells.width) * cells.height * anchors, idle);
}

inline Row joined(std::initializer_list<Row> parts) {
  Row row;
  for (const Row& part : parts) row.insert(row.end(), part.begin(), part.end());
  return row;
}

inline Row one_of(std::size_t count, std::size_t which, float value, float others) {
  Row row(count, others);
  row[which] = value;
  return row;
}

inline float logit(float probability) { return std::log(probability / (1 - probability)); }

/// In a map, the rows of one cell's anchors take turns in its channels.
inline Tensor shaped(const Rows& rows, Form form, int stride = 0) {
  if (form == Form::table || form == Form::transposed) return table_of(rows, "y", form == Form::transposed);
  const Row values = table_of(rows).to_floats();
  if (form == Form::unbatched) return test::tensor_of(values, {std::ssize(rows), std::ssize(rows[0])});
  const Size cells = cells_at(stride);
  const std::int64_t count = std::int64_t{cells.width} * cells.height;
  const std::int64_t channels = std::ssize(values) / count;
  if (form == Form::nhwc) return test::tensor_of(values, {1, cells.height, cells.width, channels});
  Row planes(values.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    planes[i % channels * count + i / channels] = values[i];
  return test::tensor_of(planes, {1, channels, cells.height, cells.width});
}

inline std::vector<Tensor> shuffled(std::vector<Tensor> outputs, unsigned seed) {
  std::ranges::shuffle(outputs, std::mt19937(seed));
  return outputs;
}

/// As an NPU gives it, with one scale for its whole range.
inline Tensor as_int8(const Tensor& tensor) {
  const Row values = tensor.to_floats();
  const float least = std::min(std::ranges::min(values), 0.0F);
  const float scale = (std::max(std::ranges::max(values), 0.01F) - least) / 255;
  Tensor stored = Tensor::allocate(
      {.type = DataType::int8,
       .shape = tensor.shape,
       .quantization = Quantization{scale, static_cast<int>(std::lround(-128 - least / scale))}});
  fill(stored, std::vector<double>(values.begin(), values.end()));
  return stored;
}

struct Model : Planted {
  explicit Model(std::vector<Tensor> outputs, Size size = wide) : Planted(std::move(outputs)) {
    facts.size = size;
  }

  /// Opens it, and again with its complete recipe as an engine file does, which must change and announce
  /// nothing.
  Result open_twice(const Recipe& stated = {}) {
    Result first = open(stated);
    const std::string complete = recipe.to_toml();
    const test::LogCapture log;
    EXPECT_EQ(open(recipe).to_json(), first.to_json());
    EXPECT_EQ(recipe.to_toml(), complete);
    EXPECT_THAT(log.lines(), testing::IsEmpty());
    return first;
  }

  std::string error(const Recipe& stated = {}) {
    return test::error_of([&] { open(stated); });
  }

  /// Whether that head reads it unasked. Another family may, or may refuse it.
  bool is_read_as(Head head) { return error() == "nothing was thrown" && recipe.head == head; }
};

inline void expect_points(const Result& result, const Row& wanted) {
  ASSERT_EQ(result.detections.size(), 1);
  Row found;
  for (const Keypoint& point : result.detections[0].keypoints) found.insert(found.end(), {point.x, point.y});
  EXPECT_THAT(found, testing::Pointwise(testing::FloatNear(1e-3F), wanted));
}

}  // namespace inferry::families::planted_grids
