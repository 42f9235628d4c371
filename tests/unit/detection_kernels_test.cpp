#include <cmath>
#include <random>

#include "each_target.h"
#include "kernels/nms.h"
#include "kernels/peaks.h"

namespace inferry::test {
namespace {

using kernels::Matrix;
using kernels::Peak;

std::vector<Peak> plain_peaks(const Matrix& scores, float threshold) {
  std::vector<Peak> peaks;
  for (std::int64_t cell = 0; cell < scores.cells; ++cell) {
    Peak best{cell, 0, scores.at(cell, 0)};
    for (int channel = 1; channel < scores.channels; ++channel) {
      if (scores.at(cell, channel) > best.value) best = {cell, channel, scores.at(cell, channel)};
    }
    if (best.value > threshold) peaks.push_back(best);
  }
  return peaks;
}

class Peaks : public EachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, Peaks, EachTarget::all(), EachTarget::name);

TEST_P(Peaks, MatchTheScalarReference) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
    const auto type =
        std::array{DataType::float32, DataType::float16, DataType::int8, DataType::uint8}[seed % 4];
    TensorInfo info{.type = type, .shape = {between(1, 150), between(1, 150)}};
    if (!is_float(type)) info.quantization = Quantization{1.0F / 64, type == DataType::int8 ? -20 : 100};
    const Tensor tensor = Tensor::allocate(info);
    std::vector<double> values(tensor.element_count());
    for (double& value : values) value = between(0, 60) == 0 ? between(0, 64) / 64.0 : between(-64, 8) / 64.0;
    fill(tensor, values);

    const std::size_t channel_axis = between(0, 1);
    const Matrix scores = Matrix::of(tensor, channel_axis, 1 - channel_axis, 1 - channel_axis);
    const float threshold = static_cast<float>(between(-4, 8)) / 8;
    ASSERT_EQ(kernels::find_peaks(scores, threshold), plain_peaks(scores, threshold)) << "seed " << seed;
  }
}

TEST_P(Peaks, DoNotHideANaN) {
  for (const DataType type : {DataType::float32, DataType::float16}) {
    const Tensor tensor = Tensor::allocate({.type = type, .shape = {100, 100}});
    store_value(static_cast<std::byte*>(tensor.data) + 4242 * size_of(type), type, std::nullopt, NAN);
    for (const std::size_t axis : {0, 1}) {
      const auto peaks = kernels::find_peaks(Matrix::of(tensor, axis, 1 - axis, 1 - axis), 0.5F);
      ASSERT_EQ(peaks.size(), 1U);
      EXPECT_TRUE(std::isnan(peaks[0].value));
    }
  }
}

TEST(Suppression, KeepsTheBestOfEachClassAndLetsARemovedBoxHideNothing) {
  std::vector<kernels::Candidate> boxes{{{3, 0, 13, 10}, 0.8F, 0},
                                        {{0, 0, 10, 10}, 0.9F, 0},
                                        {{6, 0, 16, 10}, 0.7F, 0},
                                        {{0, 0, 10, 10}, 0.6F, 1},
                                        {{50, 0, 60, 10}, 0.5F, 0}};
  kernels::suppress(boxes, 0.5F, 3);
  ASSERT_EQ(boxes.size(), 3U);
  EXPECT_EQ(boxes[0].score, 0.9F);
  EXPECT_EQ(boxes[1].score, 0.7F);
  EXPECT_EQ(boxes[2].score, 0.6F);
}

}  // namespace
}  // namespace inferry::test
