// A source in C++: raw frames, as a camera's driver dumps them.
//   inferry run -m MODEL -p nv12.so nv12:dump.yuv --set width=1280 --set height=720
#include <inferry/plugin.hpp>

#include <fstream>

namespace plugin = inferry::plugin;

struct RawFrames {
  RawFrames(plugin::Host host, const std::string& path)
      : width(std::stoi(host.option("width"))),
        height(std::stoi(host.option("height"))),
        file(path, std::ios::binary) {
    if (!file) throw std::runtime_error("cannot open \"" + path + "\"; write nv12:FILE");
    if (width < 2 || height < 2 || width % 2 + height % 2 != 0)
      throw std::runtime_error("the sides must be even");
  }

  int read(inferry_input& input) {
    // Attached memory lives until the result is out, so inferry need not copy it.
    auto& pixels = plugin::attach(input, std::vector<char>(std::size_t{3} * width * height / 2));
    if (!file.read(pixels.data(), std::ssize(pixels))) {
      if (file.gcount() > 0) throw std::runtime_error("the file ends within a frame; check width and height");
      return INFERRY_END;
    }
    input.picture.format = INFERRY_NV12;
    input.picture.width = width;
    input.picture.height = height;
    input.picture.planes[0] = reinterpret_cast<std::uint8_t*>(pixels.data());
    input.zero_copy = 1;
    return INFERRY_OK;
  }

  int width;
  int height;
  std::ifstream file;
};

INFERRY_PLUGIN("nv12", "1.0",
               plugin::config({{"width", nullptr, "of a frame"}, {"height", nullptr, "of a frame"}}),
               plugin::source<RawFrames>("nv12"))
