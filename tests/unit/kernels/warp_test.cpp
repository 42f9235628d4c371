// tests/cli/test_aligned_crops.py compares the warp with OpenCV's.
#include "kernels/warp.h"

#include <cmath>

#include "core/data/frame.h"
#include "core/data/mask.h"
#include "kernels/preprocess.h"
#include "support/seeded.h"

namespace inferry::test {
namespace {

using kernels::Warp;

/// Any angle, a scale from 0.3 to 1.9, and partly or wholly beyond the picture at times.
Warp random_warp(Random& random, Size picture) {
  const Warp::Point across = std::polar(random.between(3, 19) / 10.0, random.between(0, 628) / 100.0);
  Warp warp{{random.between(1, 300), random.between(1, 30)}, {}, across, across * Warp::Point(0, 1)};
  const Warp::Point centre(random.between(-20, picture.width + 20) + 0.37,
                           random.between(-20, picture.height + 20) + 0.21);
  warp.origin = centre - warp.to_picture(warp.size.width / 2.0, warp.size.height / 2.0);
  warp.border = random.one_in(2) ? Warp::Border::black : Warp::Border::replicate;
  return warp;
}

Frame noise_in_any_format(Random& random) {
  Frame frame = allocate_frame(static_cast<PixelFormat>(random.between(0, 8)),
                               {random.between(1, 200), random.between(1, 120)});
  const auto formats = plane_formats(frame.format);
  for (std::size_t i = 0; i < 3 && formats[i].channels > 0; ++i) {
    std::generate_n(pixels_of(frame, i), frame.planes[i].stride * formats[i].height(frame.size),
                    [&] { return random.between(0, 255); });
  }
  frame.orientation = static_cast<Orientation>(random.between(1, 8));
  if (random.one_in(4)) frame.pixel_aspect = random.between(6, 18) / 11.0;
  return frame;
}

double bilinear_level(const Frame& rgb, Warp::Point place, int channel, Warp::Border border) {
  const double x = place.real() - 0.5;
  const double y = place.imag() - 0.5;
  double level = 0;
  for (const double column : {std::floor(x), std::floor(x) + 1}) {
    for (const double row : {std::floor(y), std::floor(y) + 1}) {
      const std::ptrdiff_t i = std::clamp(static_cast<int>(column), 0, rgb.size.width - 1);
      const std::ptrdiff_t j = std::clamp(static_cast<int>(row), 0, rgb.size.height - 1);
      if (border == Warp::Border::black &&
          (static_cast<double>(i) != column || static_cast<double>(j) != row))
        continue;
      level += (1 - std::abs(x - column)) * (1 - std::abs(y - row)) *
               rgb.planes[0].data[j * rgb.planes[0].stride + 3 * i + channel];
    }
  }
  return level;
}

/// The greatest difference of a crop's level from what `wanted(place, channel)` gives.
template <class Wanted>
double worst_warp_error(const Frame& frame, const Warp& warp, Wanted wanted) {
  const Frame crop = kernels::warp_picture(frame, warp);
  EXPECT_EQ(crop.size, warp.size);
  const std::uint8_t* level = crop.planes[0].data;
  double worst = 0;
  for (int y = 0; y < crop.size.height; ++y) {
    for (int x = 0; x < crop.size.width; ++x) {
      for (int channel = 0; channel < 3; ++channel)
        worst = std::max(worst, std::abs(*level++ - wanted(warp.to_picture(x + 0.5, y + 0.5), channel)));
    }
  }
  return worst;
}

template <class Level>
Frame gray_picture_of(Size size, Level level) {
  Frame frame = allocate_frame(PixelFormat::gray, size);
  for (int i = 0; i < size.width * size.height; ++i)
    pixels_of(frame)[i] = level(i % size.width, i / size.width);
  return frame;
}

TEST(WarpPicture, SamplesTheUprightPictureOfEveryFormatAndOrientation) {
  for_each_seed(120, [](Random& random) {
    const Frame frame = noise_in_any_format(random);
    const Frame rgb = kernels::to_upright_rgb(frame, frame.upright_size());
    const Warp warp = random_warp(random, rgb.size);
    const auto wanted = [&](Warp::Point place, int channel) {
      return bilinear_level(rgb, place, channel, warp.border);
    };
    EXPECT_LE(worst_warp_error(frame, warp, wanted), 1.5);
  });
}

TEST(WarpPicture, AveragesStripesThatAreFinerThanTheCrop) {
  const Frame stripes = gray_picture_of({600, 600}, [](int x, int /*y*/) { return 254 * (x % 2); });
  for (const double step : {3.0, 4.0, 7.3}) {
    const Warp::Point across = std::polar(step, 0.2);
    const Warp warp{{40, 40}, {200, 100}, across, across * Warp::Point(0, 1)};
    // Without averaging, they would show in full.
    EXPECT_LE(worst_warp_error(stripes, warp, [](Warp::Point, int) { return 127.0; }), 12) << step;
  }
}

TEST(WarpPicture, HasNoSeamOrShiftWhereItShrinks) {
  const Frame ramp = gray_picture_of({1001, 241}, [](int /*x*/, int y) { return y; });
  const Warp::Point across = std::polar(3.1, 0.15);
  const Warp warp{{300, 20}, {30, 15}, across, across * Warp::Point(0, 1)};
  EXPECT_LE(worst_warp_error(ramp, warp, [](Warp::Point place, int) { return place.imag() - 0.5; }), 1.1);
}

TEST(UnwarpMask, GivesEachPixelTheValueOfTheCropsPixelOverIt) {
  for_each_seed(60, [](Random& random) {
    const Size picture{random.between(1, 90), random.between(1, 70)};
    Warp warp = random_warp(random, picture);
    if (random.one_in(4)) warp = {warp.size, warp.origin};
    MaskBuilder builder(warp.size);
    for (int i = 0; i < warp.size.width * warp.size.height; ++i) {
      if (!random.one_in(3))
        builder.add(i / warp.size.height, i % warp.size.height, i % warp.size.height + 1);
    }
    const Mask mask = builder.finish();
    const std::vector<std::uint8_t> pixels = mask.pixels();
    std::vector<std::uint8_t> wanted;
    for (int y = 0; y < picture.height; ++y) {
      for (int x = 0; x < picture.width; ++x) {
        const Warp::Point at = (Warp::Point(x + 0.5, y + 0.5) - warp.origin) / warp.across;
        const auto column = static_cast<int>(std::floor(at.real()));
        const auto row = static_cast<int>(std::floor(at.imag()));
        const bool is_within = column >= 0 && column < warp.size.width && row >= 0 && row < warp.size.height;
        wanted.push_back(is_within ? pixels[row * warp.size.width + column] : 0);
      }
    }
    EXPECT_EQ(kernels::unwarp_mask(mask, warp, picture).pixels(), wanted);
  });
}

}  // namespace
}  // namespace inferry::test
