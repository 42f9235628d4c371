#include <fstream>
#include <thread>

#include "inferry/opencv.h"
#include "support/support.h"

namespace inferry::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

const std::string echo = "g (float[1,3] x) => (float[1,3] y) { y = Identity(x) }";

/// Gives the mean of each channel.
Model channel_means(TaskKind task = TaskKind::raw) {
  return model_from(
      "g (float[1,3,8,8] x) => (float[1,3] y) { y = ReduceMean<axes = [2, 3], keepdims = 0>(x) }",
      {.recipe = {
           .mean = {{0, 0, 0}}, .std = {{1, 1, 1}}, .task = task, .labels = {"red", "green", "blue"}}});
}

TEST(Fallback, TakesTheFirstUsableRuntimeAndSaysWhyNotTheOthers) {
  const LogCapture log;
  const RuntimeChoice choice =
      model_from(echo, {.runtimes = {"fake:absent", "tensorrt", "fake:steady"}}).runtime();
  EXPECT_EQ(choice.runtime, "fake:steady");
  EXPECT_EQ(choice.version, "1.2.3");
  ASSERT_EQ(choice.rejected.size(), 2U);
  EXPECT_EQ(choice.rejected[0].reason, "it is not plugged in");
  EXPECT_EQ(log.count("falling back to fake:steady"), 1);
}

TEST(Fallback, EndsOnTheCpu) {
  const LogCapture log;
  EXPECT_THAT(model_from(echo, {.runtimes = {"fake:absent"}}).runtime().runtime, testing::EndsWith(":cpu"));
  EXPECT_EQ(log.count("not plugged in"), 1);
}

TEST(Fallback, StrictModeListsEveryAttemptInstead) {
  EXPECT_THAT(error_of([] {
                model_from(echo, {.runtimes = {"fake:absent", "rknn"}, .strict = true});
              }),
              AllOf(HasSubstr("[fake:absent] it is not plugged in"), HasSubstr("[rknn]")));
  EXPECT_THROW(model_from(echo, {.runtimes = {"onnxruntim"}}), UsageError);
}

TEST(Predict, TakesEveryPixelFormatWithPaddedRows) {
  const Model model = channel_means();
  constexpr int width = 6;
  constexpr int height = 4;
  constexpr int stride = 32;
  const auto means_of = [&](PixelFormat format, const std::vector<std::vector<std::uint8_t>>& planes) {
    std::vector<std::uint8_t> memory;
    for (std::size_t plane = 0; plane < planes.size(); ++plane) {
      const std::size_t pitch = planes.size() == 3 && plane > 0 ? stride / 2 : stride;
      for (int y = 0; y < (plane == 0 ? height : height / 2); ++y) {
        const std::size_t end = memory.size() + pitch;
        for (int x = 0; x < (plane == 0 ? width : width / 2); ++x)
          memory.insert(memory.end(), planes[plane].begin(), planes[plane].end());
        memory.resize(end, 255);
      }
    }
    const Result result = model.predict(Frame::wrap(format, memory.data(), width, height, stride));
    EXPECT_EQ(result.size, (Size{width, height}));
    return result.outputs[0].to_floats();
  };
  const auto is_orange = Pointwise(FloatNear(1.5F), std::vector{200.0F, 100.0F, 50.0F});
  EXPECT_THAT(means_of(PixelFormat::rgb, {{200, 100, 50}}), is_orange);
  EXPECT_THAT(means_of(PixelFormat::bgr, {{50, 100, 200}}), is_orange);
  EXPECT_THAT(means_of(PixelFormat::nv12, {{123}, {91, 175}}), is_orange);
  EXPECT_THAT(means_of(PixelFormat::i420, {{123}, {91}, {175}}), is_orange);
  EXPECT_THAT(means_of(PixelFormat::gray, {{77}}), testing::Each(FloatNear(77, 0.01F)));
}

TEST(Predict, TakesARegionOfAnOpenCvMatrix) {
  cv::Mat image(20, 20, CV_8UC3, cv::Scalar(255, 0, 0));
  const cv::Rect region(5, 5, 8, 8);
  image(region).setTo(cv::Scalar(0, 0, 9));
  EXPECT_EQ(channel_means(TaskKind::classify).predict(image(region)).classes.at(0).label, "red");
  EXPECT_THAT(error_of([] { channel_means().predict(cv::Mat()); }), HasSubstr("empty"));
}

TEST(Predict, RefusesAStrideThatIsTooShort) {
  const std::vector<std::uint8_t> pixels(300);
  EXPECT_THAT(error_of([&] { Frame::wrap(PixelFormat::rgb, pixels.data(), 10, 10, 10); }),
              HasSubstr("stride in bytes"));
}

TEST(Predict, MayBeCalledFromManyThreads) {
  const Model model = channel_means();
  std::vector<std::jthread> threads;
  for (const std::uint8_t level : {10, 20, 30, 40}) {
    threads.emplace_back([&model, level] {
      for (int i = 0; i < 50; ++i) {
        ASSERT_NEAR(model.predict(Frame::wrap(PixelFormat::gray, &level, 1, 1)).outputs[0].to_floats()[0],
                    level, 0.01);
      }
    });
  }
}

TEST(Predict, ResultsOutliveTheModel) {
  const Result result = model_from(echo).predict(Input{.tensors = {tensor_of({1, 2, 3}, {3})}});
  EXPECT_THAT(result.outputs[0].to_floats(), ElementsAre(1, 2, 3));
}

TEST(Log, CarriesTheRuntimesAndFfmpegsMessages) {
  const std::filesystem::path damaged = testing::TempDir() + "inferry-damaged.png";
  std::ofstream(damaged) << "\x89PNG\r\n\x1a\n" << std::string(40, 'x');
  const LogCapture log;
  set_log_level(LogLevel::debug);
  model_from(echo, {.precision = Precision::float16}).runtime();
  EXPECT_THROW(Frame::read(damaged), Error);
  set_log_level(LogLevel::info);
  std::filesystem::remove(damaged);
  EXPECT_GT(log.count("onnxruntime: ") + log.count("openvino: "), 0);
  EXPECT_GT(log.count("ffmpeg: "), 0);
}

}  // namespace
}  // namespace inferry::test
