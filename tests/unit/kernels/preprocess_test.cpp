// The vectorised pass against a plain one that shares no code with it, pixel by pixel, in doubles.
#include "kernels/preprocess.h"

#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <random>

#include "core/data/frame.h"
#include "core/data/tensor.h"
#include "support/each_target.h"

namespace inferry::test {
namespace {

struct Case {
  Frame frame;
  std::array<std::vector<std::uint8_t>, 3> memory;
  ImageTransform transform;
  TensorInfo info;
  std::vector<float> expected;  ///< On the 0 to 255 scale, in the order of the tensor's values.
};

Case random_case(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  Case made;
  Frame& frame = made.frame;
  frame = {.format = static_cast<PixelFormat>(between(0, 8)),
           .size = {between(1, 200), between(1, 90)},
           .matrix = static_cast<ColorMatrix>(between(0, 2)),
           .range = static_cast<ColorRange>(between(0, 1)),
           .orientation = static_cast<Orientation>(between(0, 1) == 0 ? 1 : between(1, 8))};
  if (seed % 10 == 1) frame.size = {between(1, 2), between(1, 2)};
  if (seed % 10 == 2) frame.size = {between(3000, 9000), between(1, 3)};
  if (seed % 4 == 3) frame.pixel_aspect = between(5, 20) / 11.0;
  const auto formats = plane_formats(frame.format);
  for (std::size_t i = 0; i < 3 && formats[i].channels > 0; ++i) {
    const std::ptrdiff_t row = std::ptrdiff_t{formats[i].width(frame.size)} * formats[i].channels;
    const std::ptrdiff_t stride = row + between(0, 37);
    const std::ptrdiff_t last_row = stride * (formats[i].height(frame.size) - 1);
    made.memory[i].resize(last_row + row);  // No slack, so that a sanitizer sees any overrun.
    for (std::uint8_t& byte : made.memory[i]) byte = between(0, 255);
    frame.planes[i] = between(0, 4) == 0 ? Plane{made.memory[i].data() + last_row, -stride}
                                         : Plane{made.memory[i].data(), stride};
  }

  const Size size{between(1, 130), between(1, 50)};
  const auto type =
      std::array{DataType::float32, DataType::float16, DataType::uint8, DataType::int8}[between(0, 3)];
  const Recipe recipe{.resize = static_cast<Resize>(between(0, 2)),
                      .align = static_cast<Alignment>(between(0, 1)),
                      .pad = between(0, 255),
                      .crop = 0.875F,
                      .antialias = between(0, 1) == 1,
                      .color = static_cast<ColorOrder>(between(0, 1)),
                      .mean = {{120, 110, 100}},
                      .std = {{58, 57, 60}}};
  const Size whole = frame.upright_size();
  Rect region{0, 0, whole.width, whole.height};
  if (seed % 3 == 0) {  // As a cascade's crop.
    region = {between(0, whole.width - 1), between(0, whole.height - 1)};
    region.width = between(1, whole.width - region.x);
    region.height = between(1, whole.height - region.y);
  }
  made.transform =
      ImageTransform::from_recipe(recipe, {region.width, region.height}, size).within(whole, region);
  const std::int64_t channels = between(0, 4) == 0 ? 1 : 3;
  made.info = between(0, 1) == 0 ? TensorInfo{"", type, {1, channels, size.height, size.width}, Layout::nchw}
                                 : TensorInfo{"", type, {1, size.height, size.width, channels}, Layout::nhwc};
  if (!is_float(type)) made.info.quantization = Quantization{0.02F, type == DataType::uint8 ? 120 : -8};
  return made;
}

/// A place and an extent along one stored axis, as fractions of its length.
struct Footprint {
  double centre;
  double extent;
};

double sample(const Frame& frame, std::size_t plane, int channel, Footprint across, Footprint down,
              bool antialias) {
  const PlaneFormat format = plane_formats(frame.format)[plane];
  const auto weights = [&](Footprint footprint, double length, int samples) {
    const double centre = std::clamp(footprint.centre * length - 0.5, -0.5, samples - 0.5);
    const double radius = antialias ? std::max(footprint.extent * length, 1.0) : 1;
    std::vector<std::pair<int, double>> taps;
    for (int i = std::max(0, static_cast<int>(centre - radius)); i < samples && i < centre + radius; ++i) {
      taps.emplace_back(i, std::max(radius - std::abs(i - centre), 0.0));
    }
    return taps;
  };
  double sum = 0;
  double total = 0;
  const auto columns =
      weights(across, 1.0 * frame.size.width / (1 << format.x_shift), format.width(frame.size));
  for (const auto& [y, y_weight] :
       weights(down, 1.0 * frame.size.height / (1 << format.y_shift), format.height(frame.size))) {
    for (const auto& [x, x_weight] : columns) {
      sum += x_weight * y_weight *
             frame.planes[plane]
                 .data[y * frame.planes[plane].stride + std::ptrdiff_t{x} * format.channels + channel];
      total += x_weight * y_weight;
    }
  }
  return sum / total;
}

std::array<double, 3> rgb_at(const Frame& frame, Footprint x, Footprint y, bool antialias) {
  const auto mirror = [](Footprint footprint) { return Footprint{1 - footprint.centre, footprint.extent}; };
  const std::array<std::pair<Footprint, Footprint>, 8> by_exif{{{x, y},
                                                                {mirror(x), y},
                                                                {mirror(x), mirror(y)},
                                                                {x, mirror(y)},
                                                                {y, x},
                                                                {y, mirror(x)},
                                                                {mirror(y), mirror(x)},
                                                                {mirror(y), x}}};
  const auto stored = by_exif[static_cast<int>(frame.orientation) - 1];
  const auto at = [&](std::size_t plane, int channel) {
    return sample(frame, plane, channel, stored.first, stored.second, antialias);
  };
  if (frame.format == PixelFormat::gray) return {at(0, 0), at(0, 0), at(0, 0)};
  if (frame.format == PixelFormat::rgb || frame.format == PixelFormat::rgba)
    return {at(0, 0), at(0, 1), at(0, 2)};
  if (!is_yuv(frame.format)) return {at(0, 2), at(0, 1), at(0, 0)};

  const bool full = frame.range == ColorRange::full;
  const double luma = full ? at(0, 0) : (at(0, 0) - 16) * 255 / 219;
  const double u = (at(1, 0) - 128) * (full ? 1 : 255.0 / 224);
  const double v =
      ((frame.format == PixelFormat::nv12 ? at(1, 1) : at(2, 0)) - 128) * (full ? 1 : 255.0 / 224);
  const auto [kr, kb] = std::array<std::pair<double, double>, 3>{
      {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}}}[static_cast<int>(frame.matrix)];
  const double red = luma + 2 * (1 - kr) * v;
  const double blue = luma + 2 * (1 - kb) * u;
  return {red, (luma - kr * red - kb * blue) / (1 - kr - kb), blue};
}

/// On the 0 to 255 scale, in the tensor's channel order.
std::array<double, 3> expected_at(const Case& test, int x, int y, bool grey) {
  const ImageTransform& transform = test.transform;
  const Rect& inner = transform.target;
  if (x < inner.x || y < inner.y || x >= inner.x + inner.width || y >= inner.y + inner.height) {
    return {transform.pad, transform.pad, transform.pad};
  }
  const auto footprint = [](int index, int count, double low, double high, int length) {
    const double extent = (high - low) / count / length;
    return Footprint{low / length + (index + 0.5) * extent, extent};
  };
  auto rgb = rgb_at(
      test.frame,
      footprint(x - inner.x, inner.width, transform.source.x1, transform.source.x2, transform.picture.width),
      footprint(y - inner.y, inner.height, transform.source.y1, transform.source.y2,
                transform.picture.height),
      transform.antialias);
  if (grey) rgb[0] = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
  if (!grey && transform.color == ColorOrder::bgr) std::swap(rgb[0], rgb[2]);
  for (double& level : rgb) level = std::clamp(level, 0.0, 255.0);
  return rgb;
}

void add_expected(Case& test) {
  const Size size = test.transform.tensor;
  const bool is_planar = test.info.layout == Layout::nchw;
  const int pixels = size.width * size.height;
  const auto channels = static_cast<int>(test.info.shape[is_planar ? 1 : 3]);
  test.expected.resize(static_cast<std::size_t>(pixels) * channels);
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const auto levels = expected_at(test, pixel % size.width, pixel / size.width, channels == 1);
    for (int channel = 0; channel < channels; ++channel)
      test.expected[is_planar ? channel * pixels + pixel : pixel * channels + channel] =
          static_cast<float>(levels[channel]);
  }
}

/// By seed. The reference is slow, so all instruction sets share its answers.
const std::deque<Case>& solved_cases() {
  static const std::deque<Case> cases = [] {
    std::deque<Case> all;
    for (unsigned seed = 0; seed < 300; ++seed) add_expected(all.emplace_back(random_case(seed)));
    return all;
  }();
  return cases;
}

class Preprocess : public EachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, Preprocess, EachTarget::all(), EachTarget::name);

TEST_P(Preprocess, MatchesTheScalarReference) {
  kernels::Preprocessor preprocessor;  // Shared, so that stale scratch memory would show.
  for (std::size_t seed = 0; seed < solved_cases().size(); ++seed) {
    const Case& test = solved_cases()[seed];
    const Tensor tensor = Tensor::allocate(test.info);
    preprocessor.run(test.frame, test.transform, tensor);

    const std::vector<float> values = tensor.to_floats();
    ASSERT_EQ(values.size(), test.expected.size());
    const std::size_t pixels =
        static_cast<std::size_t>(test.transform.tensor.width) * test.transform.tensor.height;
    const std::size_t channels = values.size() / pixels;
    const float tolerance = is_float(tensor.type) ? 0.25F : 0.85F;  // In grey levels; one 8-bit step is 1.2.
    for (std::size_t i = 0; i < pixels * channels; ++i) {
      const std::size_t channel = tensor.layout == Layout::nchw ? i / pixels : i % channels;
      const float level = values[i] * test.transform.deviation[channel] + test.transform.mean[channel];
      if (std::abs(level - test.expected[i]) <= tolerance) continue;
      FAIL() << fmt::format("seed {}, value {} of {}: {}, and not {}", seed, i, describe(tensor), level,
                            test.expected[i]);
    }
  }
}

TEST(Letterbox, MapsBoxesBackToThePicture) {
  const Recipe recipe{.resize = Resize::letterbox,
                      .align = Alignment::center,
                      .pad = 114,
                      .antialias = false,
                      .color = ColorOrder::rgb,
                      .mean = {{0, 0, 0}},
                      .std = {{1, 1, 1}}};
  const auto transform = ImageTransform::from_recipe(recipe, {1920, 1080}, {640, 640});
  EXPECT_EQ(transform.target, (Rect{0, 140, 640, 360}));
  const Box box = transform.to_picture({64, 100, 320, 320});
  EXPECT_FLOAT_EQ(box.x1, 192);
  EXPECT_FLOAT_EQ(box.y1, 0);
  EXPECT_FLOAT_EQ(box.x2, 960);
  EXPECT_FLOAT_EQ(box.y2, 540);
}

}  // namespace
}  // namespace inferry::test
