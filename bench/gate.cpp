// What the motion gate costs a frame of 1080p, with the frame's way through the pipeline: gate MODEL
// The frames are still, which is the worst case, since the gate stops at the first movement.
#include <fmt/format.h>
#include <inferry/inferry.h>

#include <algorithm>
#include <ctime>
#include <future>
#include <random>

namespace {

constexpr int width = 1920;
constexpr int height = 1080;
constexpr int frames = 1000;
constexpr int rounds = 5;

/// A grey scene with noise, in more buffers than a cache holds.
std::vector<inferry::Frame> noisy_frames() {
  std::minstd_rand random(1);
  std::vector<inferry::Frame> all;
  while (all.size() < 16) {
    const auto pixels = std::make_shared<std::vector<std::uint8_t>>(width * height * 3 / 2);
    std::ranges::generate(*pixels, [&] { return static_cast<std::uint8_t>(122 + random() % 13); });
    all.push_back(inferry::Frame::wrap(inferry::PixelFormat::i420, pixels->data(), width, height));
    all.back().owner = pixels;  // So it is not copied when it is pushed.
  }
  return all;
}

double milliseconds_a_frame(const inferry::Model& model, const std::vector<inferry::Frame>& pictures) {
  inferry::Pipeline pipeline(model, {.workers = 1, .threads = 1});
  inferry::Feed feed = pipeline.add_feed("yard", {.motion = true, .motion_recheck = 0});
  std::promise<void> has_looked;
  pipeline.add_sink([&](const inferry::Result& result) {
    if (result.frame == 0) has_looked.set_value();
  });
  pipeline.start();
  feed.push(pictures[0]);
  if (has_looked.get_future().wait_for(std::chrono::minutes(1)) != std::future_status::ready)
    throw inferry::Error("the model gives no result for a picture");
  const std::clock_t start = std::clock();
  for (std::size_t i = 1; i <= frames; ++i) feed.push(pictures[i % pictures.size()]);
  const std::clock_t end = std::clock();
  feed.close();
  if (pipeline.wait().sources[0].still != frames) throw inferry::Error("noise was taken for movement");
  return 1e3 * static_cast<double>(end - start) / CLOCKS_PER_SEC / frames;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw inferry::UsageError("usage: gate MODEL");
  const inferry::Model model(argv[1]);
  const std::vector<inferry::Frame> pictures = noisy_frames();
  std::vector<double> costs(rounds);
  std::ranges::generate(costs, [&] { return milliseconds_a_frame(model, pictures); });
  std::ranges::sort(costs);
  fmt::print(
      "The motion gate takes {:.3f} ms of CPU a frame of 1080p ({:.3f} to {:.3f} in {} rounds); the target "
      "is 0.3\n",
      costs[rounds / 2], costs.front(), costs.back(), rounds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
