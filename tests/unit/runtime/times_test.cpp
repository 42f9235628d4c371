#include "runtime/timing/times.h"

#include "runtime/candidates.h"
#include "support/support.h"

namespace inferry::test {
namespace {

using runtime::Times;
constexpr Precision exact = Precision::float32;
constexpr Precision lower = Precision::bfloat16;

Times judged(const Times& times) { return runtime::read_times(runtime::write_times(times)); }

std::string order_by(const Times& times, Precision precision = exact) {
  std::vector<runtime::Candidate> candidates{{"tensorrt", ""}};
  for (const char* rival : {"builtin", "onnxruntime", "openvino"})
    candidates.push_back({.runtime = rival, .device = "", .is_rival = true});
  runtime::order_by_times(candidates, judged(times), precision);
  std::string order;
  for (const runtime::Candidate& candidate : candidates) order += candidate.runtime + " ";
  return order;
}

TEST(Times, TheFirstGuessWinsUnlessAnotherIsClearlyFaster) {
  EXPECT_EQ(
      order_by({{"builtin:cpu", exact, 10}, {"onnxruntime:cpu", exact, 12}, {"openvino:cpu", exact, 9.3}}),
      "tensorrt builtin onnxruntime openvino ");
  EXPECT_EQ(
      order_by({{"builtin:cpu", exact, 10}, {"onnxruntime:cpu", exact, 12}, {"openvino:cpu", exact, 8.8}}),
      "tensorrt openvino builtin onnxruntime ");
}

TEST(Times, OneThatGaveOtherAnswersComesLast) {
  EXPECT_EQ(order_by({{"builtin:cpu", exact, 1, std::string(runtime::gives_other_answers)},
                      {"onnxruntime:cpu", exact, 12},
                      {"openvino:cpu", exact, 12}}),
            "tensorrt onnxruntime openvino builtin ");
}

TEST(Times, EachPrecisionHasItsOwnWinner) {
  const Times times{{"builtin:cpu", exact, 10},
                    {"builtin:cpu", lower, 9.5},
                    {"openvino:cpu", exact, 12},
                    {"openvino:cpu", lower, 5}};
  EXPECT_EQ(order_by(times, Precision::automatic), "tensorrt builtin onnxruntime openvino ");
  EXPECT_EQ(order_by(times, lower), "tensorrt openvino builtin onnxruntime ");
  const Times faster = runtime::faster_than_float32(judged(times));
  ASSERT_EQ(faster.size(), 1);
  EXPECT_EQ(faster[0].runtime, "openvino:cpu");
}

TEST(Times, OtherTextIsNoRecord) {
  for (const char* text : {"", "{", "7", "[{}]", R"([{"runtime": 1}])"})
    EXPECT_TRUE(runtime::read_times(text).empty()) << text;
}

}  // namespace
}  // namespace inferry::test
