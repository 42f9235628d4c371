#include "support/support.h"

namespace inferry::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// One field of a protobuf message, with a number under 16 and fewer than 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
}

/// ONNX's text cannot say that a weight is external. But a message that is appended to another is merged into
/// it.
std::string with_weight_in(const std::string& file) {
  const std::string two_floats("\x08\x02\x10\x01");
  const std::string is_external("\x70\x01");
  const std::string tensor =
      two_floats + field(8, "w") + field(13, field(1, "location") + field(2, file)) + is_external;
  return onnx_from("g (float[1,2] x) => (float[1,2] y) { y = Add(x, w) }") + field(7, field(5, tensor));
}

TEST(ModelBytes, BringTheirExternalWeights) {
  const std::string bytes = with_weight_in("weights.bin");
  std::vector<float> weights{10, 20};
  const Model model(
      ModelBytes{std::as_bytes(std::span(bytes)), {{"weights.bin", std::as_bytes(std::span(weights))}}});
  weights = {0, 0};  // They were copied.
  EXPECT_THAT(model.predict(Input{.tensors = {tensor_of({1, 2}, {1, 2})}}).outputs.at(0).to_floats(),
              ElementsAre(11, 22));
}

TEST(ModelBytes, NameTheWeightsThatAreMissingOrShort) {
  const std::string bytes = with_weight_in("weights.bin");
  const std::array<std::byte, 7> few{};
  ModelBytes stored{std::as_bytes(std::span(bytes))};
  EXPECT_THAT(error_of([&] { const Model model(stored); }),
              HasSubstr("\"weights.bin\"; add that file to ModelBytes::weights"));
  stored.weights["weights.bin"] = few;
  EXPECT_THAT(error_of([&] { const Model model(stored); }), HasSubstr("weights.bin is truncated at 7 bytes"));
}

}  // namespace
}  // namespace inferry::test
