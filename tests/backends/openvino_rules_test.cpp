// What the OpenVINO backend asks of devices that are not at hand.
#include <gmock/gmock.h>

#include "openvino/device_rules.h"

namespace inferry::openvino {
namespace {

TEST(OpenvinoRules, TheNpuIsAskedForNoPrecisionAndItsHalfIsAnnounced) {
  std::vector<std::string> warnings;
  const auto hint_for = [&](const char* device, Precision precision) {
    return precision_hint({.device = device, .precision = precision, .warn = [&](const std::string& text) {
                             warnings.push_back(text);
                           }});
  };
  EXPECT_EQ(hint_for("cpu", Precision::float32), Precision::float32);
  EXPECT_EQ(hint_for("gpu.1", Precision::float16), Precision::float16);
  EXPECT_EQ(hint_for("npu", Precision::float16), std::nullopt);
  EXPECT_THAT(warnings, testing::IsEmpty());
  EXPECT_EQ(hint_for("npu", Precision::float32), std::nullopt);
  EXPECT_EQ(hint_for("npu.3720", Precision::bfloat16), std::nullopt);
  EXPECT_THAT(warnings,
              testing::AllOf(testing::SizeIs(2), testing::Each(testing::HasSubstr("half precision"))));
}

}  // namespace
}  // namespace inferry::openvino
