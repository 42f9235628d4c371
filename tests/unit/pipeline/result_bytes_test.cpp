#include "pipeline/outputs/result_bytes.h"

#include "support/support.h"

namespace inferry::pipeline {
namespace {

TEST(ResultBytes, MapsAndSegmentsCountAlsoInCropsAndJsonNeedsNoPixels) {
  const PixelMap map{Tensor::allocate({.shape = {500, 500}}), 0, 1};
  const Segment segment{.mask = {{500, 500}, std::vector<std::uint32_t>(25000, 10)}};
  Result result{.task = TaskKind::detect, .map = map};
  result.detections.emplace_back().then.push_back(
      {.task = TaskKind::semantic, .segments = {segment}, .map = map});
  EXPECT_NEAR(bytes_of_findings(result), 2'100'000, 2000);

  const std::string json = result.to_json();
  drop_map_pixels(result);
  EXPECT_NEAR(bytes_of_findings(result), 100'000, 2000);
  EXPECT_EQ(map.values.owner.use_count(), 1);
  EXPECT_EQ(result.to_json(), json);
}

}  // namespace
}  // namespace inferry::pipeline
