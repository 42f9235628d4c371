// Every CUDA kernel against the same on the CPU. It also prints each one's share of the bandwidth of a copy
// on the GPU, which no check depends on. With --stand-in it takes small inputs, and measures nothing.
#include "kernels.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <deque>
#include <functional>
#include <random>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "cuda/memory.h"
#include "inferry/tensor.h"

namespace {

using namespace inferry;
using Floats = std::vector<float>;

constexpr int skipped = 77;

Floats seeded(std::size_t count, float reach) {
  static std::mt19937 random(1);
  std::uniform_real_distribution<float> spread(-reach, reach);
  Floats values(count);
  for (float& value : values) value = spread(random);
  return values;
}

class Bench {
 public:
  explicit Bench(bool is_stand_in) : is_stand_in_(is_stand_in) {
    if (is_stand_in) return;
    constexpr std::size_t size = std::size_t{128} << 20U;
    std::byte* from = buffers_.emplace_back().reserve(size);
    std::byte* to = buffers_.emplace_back().reserve(size);
    bandwidth_ = 2 * size / seconds_for([&] { cuda::copy(to, from, size, stream()); });
    std::printf("a copy moves %.0f GB/s\n", bandwidth_ / 1e9);
  }

  CUstream stream() const { return stream_.get(); }
  bool passed() const { return passed_; }

  /// Large enough to time, and no multiple of a block.
  std::size_t long_count() const { return (std::size_t{1} << (is_stand_in_ ? 12U : 24U)) + 3; }

  template <class T>
  T* upload(const std::vector<T>& values) {
    void* memory = buffers_.emplace_back().reserve(values.size() * sizeof(T));
    cuda::copy(memory, values.data(), values.size() * sizeof(T), stream());
    cuda::wait_for(stream());
    return static_cast<T*>(memory);
  }

  /// `launch` fills the memory that it is given, and moves `bytes` in all.
  void compare(const char* name, const Floats& wanted, float tolerance, std::size_t bytes,
               const std::function<void(float*)>& launch) {
    Floats found(wanted.size(), NAN);
    float* output = upload(found);
    const double seconds = seconds_for([&] { launch(output); });
    cuda::copy(found.data(), output, found.size() * sizeof(float), stream());
    cuda::wait_for(stream());
    const bool agrees =
        std::ranges::equal(found, wanted, [&](float a, float b) { return std::abs(a - b) <= tolerance; });
    std::printf("%-24s %s", name, agrees ? "agrees " : "DIFFERS");
    if (!is_stand_in_)
      std::printf("  %8.3f ms  %3.0f%% of the bandwidth", seconds * 1e3,
                  100 * static_cast<double>(bytes) / seconds / bandwidth_);
    std::printf("\n");
    passed_ &= agrees;
  }

 private:
  double seconds_for(const std::function<void()>& launch) const {
    constexpr int rounds = 20;
    launch();
    cuda::wait_for(stream());
    if (is_stand_in_) return 0;
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < rounds; ++round) launch();
    cuda::wait_for(stream());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / rounds;
  }

  bool is_stand_in_;
  cuda::Stream stream_;
  std::deque<cuda::DeviceBuffer> buffers_;
  double bandwidth_ = 0;
  bool passed_ = true;
};

void check_elementwise(Bench& bench) {
  const Floats x = seeded(bench.long_count(), 5);
  const float* on_gpu = bench.upload(x);
  Floats wanted(x.size());
  for (const auto& op : {std::pair{"leaky ReLU", ops::Activation::leaky_relu},
                         {"hard sigmoid", ops::Activation::hard_sigmoid},
                         {"hard swish", ops::Activation::hard_swish}}) {
    ops::activate(op.second, 0.1F, x.data(), wanted.data(), x.size());
    bench.compare(op.first, wanted, 1e-5F, 8 * x.size(), [&](float* y) {
      ops::activate_on_gpu(op.second, 0.1F, on_gpu, y, x.size(), bench.stream());
    });
  }
  std::ranges::transform(x, wanted.begin(), [](float value) { return Float16::from(value).to_float(); });
  Float16* halves = bench.upload(std::vector<Float16>(x.size()));
  bench.compare("to float16 and back", wanted, 0, 12 * x.size(), [&](float* y) {
    cuda::launch_convert(on_gpu, halves, x.size(), true, bench.stream());
    cuda::launch_convert(halves, y, x.size(), false, bench.stream());
  });
}

void check_deform_conv(Bench& bench) {
  constexpr int channels = 16;
  constexpr int side = 45;
  constexpr std::size_t pixels = std::size_t{side} * side;
  const std::array inputs{seeded(channels * pixels, 1), seeded(36 * pixels, 3), seeded(18 * pixels, 2),
                          seeded(std::size_t{channels} * 72, 1), seeded(channels, 1)};
  Floats wanted(channels * pixels);
  ops::DeformConv conv{channels,
                       side,
                       side,
                       channels,
                       3,
                       3,
                       side,
                       side,
                       1,
                       1,
                       1,
                       1,
                       1,
                       1,
                       2,
                       2,
                       true,
                       inputs[0].data(),
                       inputs[1].data(),
                       inputs[2].data(),
                       inputs[3].data(),
                       inputs[4].data(),
                       wanted.data()};
  for (int first = 0; first < conv.pixels(); first += ops::deform_tile) ops::deform_conv(conv, first);
  std::size_t bytes = 4 * wanted.size();
  const std::array pointers{&conv.x, &conv.offsets, &conv.mask, &conv.weights, &conv.bias};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    *pointers.at(i) = bench.upload(inputs.at(i));
    bytes += 4 * inputs.at(i).size();
  }
  float* columns = bench.upload(Floats(9 * wanted.size()));
  bench.compare("deformable convolution", wanted, 1e-3F, bytes, [&](float* y) {
    conv.y = y;
    ops::deform_conv_on_gpu(conv, columns, bench.stream());
  });
}

/// 1080p NV12 into a letterbox of 640x640.
void check_preprocess(Bench& bench) {
  constexpr int width = 1920;
  constexpr int height = 1080;
  constexpr std::size_t luma = std::size_t{width} * height;
  std::vector<std::uint8_t> frame;
  for (const float level : seeded(luma * 3 / 2, 127)) frame.push_back(static_cast<std::uint8_t>(128 + level));
  cuda::PictureJob job{{{frame.data(), width, 1, {0, 3, 1, width}, {0, 3, 1, height}},
                        {frame.data() + luma, width, 2, {0, 1.5F, 1, width / 2}, {0, 1.5F, 1, height / 2}},
                        {}},
                       false,
                       640,
                       640,
                       3,
                       0,
                       140,
                       640,
                       360,
                       1,
                       std::ptrdiff_t{640} * 640,
                       {{1, 0, 1.4F, -179}, {1, -0.34F, -0.71F, 135}, {1, 1.77F, 0, -227}},
                       114,
                       {0, 0, 0},
                       {255, 255, 255}};
  Floats wanted(std::size_t{3} * 640 * 640);
  for (int pixel = 0; pixel < 640 * 640; ++pixel)
    cuda::write_pixel(job, pixel % 640, pixel / 640, wanted.data());
  job.planes[0].data = bench.upload(frame);
  job.planes[1].data = job.planes[0].data + luma;
  bench.compare("preprocess", wanted, 1e-3F, frame.size() + 4 * wanted.size(),
                [&](float* y) { cuda::launch_preprocess(job, y, false, bench.stream()); });
  Float16* halves = bench.upload(std::vector<Float16>(wanted.size()));
  bench.compare("preprocess to float16", wanted, 2e-3F, frame.size() + 8 * wanted.size(), [&](float* y) {
    cuda::launch_preprocess(job, halves, true, bench.stream());
    cuda::launch_convert(halves, y, wanted.size(), false, bench.stream());
  });
}

/// A YOLOv8's output in which one candidate passes, since several would come in any order.
void check_sift(Bench& bench) {
  const cuda::SieveJob job{2, 8400, 84, false, 4, 80, 0.25F, 1};
  Floats output = seeded(static_cast<std::size_t>(job.count()) * job.channels, 0.2F);
  for (float& value : output) value = Float16::from(std::abs(value)).to_float();
  output[job.place_of(9000, 83)] = 0.5F;
  Floats wanted(job.row_size());
  cuda::write_row(job, 9000, output.data(), wanted.data());
  const float* on_gpu = bench.upload(output);
  Float16* halves = bench.upload(std::vector<Float16>(output.size()));
  cuda::launch_convert(on_gpu, halves, output.size(), true, bench.stream());
  cuda::SieveTally* tally = bench.upload(std::vector<cuda::SieveTally>(1));
  for (const bool is_half : {false, true}) {
    bench.compare(is_half ? "sift float16" : "sift", wanted, 0, (is_half ? 2 : 4) * output.size(),
                  [&](float* rows) {
                    cuda::set_bytes(tally, 0, sizeof(*tally), bench.stream());
                    cuda::launch_sift(job, is_half ? static_cast<const void*>(halves) : on_gpu, is_half,
                                      tally, rows, bench.stream());
                  });
  }
}

}  // namespace

int main(int count, char** arguments) try {
  try {
    std::printf("%s: ", cuda::describe_gpu(0).c_str());
  } catch (const std::runtime_error& error) {
    std::printf("skipped: %s\n", error.what());
    return skipped;
  }
  cuda::select_gpu(0);
  Bench bench(count > 1 && std::string_view(arguments[1]) == "--stand-in");
  check_elementwise(bench);
  check_deform_conv(bench);
  check_preprocess(bench);
  check_sift(bench);
  return bench.passed() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
