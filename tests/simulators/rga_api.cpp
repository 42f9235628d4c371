// The C interface of a simulated librga.so, with the limits in Rockchip's guide. Its types are declared apart
// from the backend's, so that each checks the other. A job beyond the limits is noted as "refused: WHY".
//   SIMULATOR_HIGH_MEMORY=1  the destination lies beyond 4 GB, which RGA2 cannot reach
//   SIMULATOR_RGA_SWAPS=1    it gives blue for red
#include <sys/mman.h>
#include <sys/stat.h>

#include <cmath>
#include <mutex>

#include "simulator.h"

using namespace inferry;
using namespace inferry::simulator;

struct im_rect {
  int x, y, width, height;
};
struct im_handle_param_t {
  std::uint32_t width, height, format;
};
struct rga_buffer_t {
  void *vir_addr, *phy_addr;
  int fd, width, height, wstride, hstride, format, color_space_mode, global_alpha, rd_mode;
  int color, colorkey_range[2], nn[6], rop_code;
  std::uint32_t handle;
};

namespace {

enum { rgb_888 = 2 << 8, bgr_888 = 7 << 8, ycbcr_420_sp = 10 << 8 };
enum { succeeded = 1, failed = 0, not_supported = -1 };
constexpr int im_sync = 1 << 19;

struct Engine {
  int stride_multiple, least_width, most_input, most_output, most_scale;
  bool reaches_high_memory;
};
constexpr Engine rga2{4, 2, 8192, 4096, 16, false};
constexpr Engine rga3{16, 68, 8176, 8128, 8, true};

struct Mapping : Counted {
  Mapping(int descriptor, std::size_t length)
      : size(length), data(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)) {
    require(data != MAP_FAILED, "only a dma-buf may be imported");
  }
  ~Mapping() override { munmap(data, size); }

  std::size_t size;
  void* data;
};

std::mutex mappings_mutex;
std::map<std::uint32_t, Mapping> mappings;
std::uint32_t last_handle = 0;

std::size_t bytes_for(std::size_t width, std::size_t height, int format) {
  return format == ycbcr_420_sp ? width * height * 3 / 2 : width * height * 3;
}

std::uint8_t* memory_of(const rga_buffer_t& buffer) {
  const std::lock_guard lock(mappings_mutex);
  require(mappings.contains(buffer.handle), "a buffer must be imported, and not yet released");
  const Mapping& mapping = mappings.at(buffer.handle);
  require(bytes_for(buffer.wstride, buffer.hstride, buffer.format) <= mapping.size,
          "a picture must lie within what was imported");
  return static_cast<std::uint8_t*>(mapping.data);
}

/// Empty if the engine takes it.
std::string objection(const Engine& engine, const rga_buffer_t& buffer, const im_rect& rect, bool is_output) {
  if (buffer.wstride % engine.stride_multiple != 0) return "the stride is not aligned";
  if (buffer.width > buffer.wstride || buffer.height > buffer.hstride || rect.x < 0 || rect.y < 0 ||
      rect.x + rect.width > buffer.width || rect.y + rect.height > buffer.height)
    return "the rectangle is outside";
  if (rect.width < engine.least_width || rect.height < 2) return "it is too small";
  if (std::max(buffer.wstride, buffer.hstride) > (is_output ? engine.most_output : engine.most_input))
    return "it is too large";
  if (buffer.format == ycbcr_420_sp &&
      (rect.x | rect.y | rect.width | rect.height | buffer.width | buffer.height | buffer.hstride) % 2 != 0)
    return "YUV must be even";
  if (is_output && !engine.reaches_high_memory && environment("SIMULATOR_HIGH_MEMORY"))
    return "RGA2 reaches only 4 GB";
  return {};
}

std::string objection(const Engine& engine, const rga_buffer_t& from, const im_rect& source,
                      const rga_buffer_t& to, const im_rect& target) {
  const auto is_too_far = [&](int a, int b) { return std::max(a, b) > std::min(a, b) * engine.most_scale; };
  if (is_too_far(source.width, target.width) || is_too_far(source.height, target.height))
    return "the scale is too great";
  const std::string first = objection(engine, from, source, false);
  return first.empty() ? objection(engine, to, target, true) : first;
}

int refuse(const std::string& why) {
  note("refused: " + why);
  return not_supported;
}

/// The mean of those pixels of an NV12 picture, as R, G and B.
std::array<double, 3> colour_of(const std::uint8_t* pixels, const rga_buffer_t& from, const im_rect& part,
                                int mode) {
  double luma = 0;
  double u = 0;
  double v = 0;
  const double count = part.width * part.height;
  for (std::ptrdiff_t y = part.y; y < part.y + part.height; ++y) {
    const std::uint8_t* chroma = pixels + (from.hstride + y / 2) * from.wstride;
    for (int x = part.x; x < part.x + part.width; ++x) {
      luma += pixels[y * from.wstride + x] / count;
      u += (chroma[x & ~1] - 128) / count;
      v += (chroma[x | 1] - 128) / count;
    }
  }
  if (mode == 2) return {luma + 1.402 * v, luma - 0.344 * u - 0.714 * v, luma + 1.772 * u};
  luma = 1.164 * (luma - 16);
  if (mode == 3) return {luma + 1.793 * v, luma - 0.213 * u - 0.533 * v, luma + 2.112 * u};
  return {luma + 1.596 * v, luma - 0.392 * u - 0.813 * v, luma + 2.017 * u};
}

/// The inputs that one output covers: at least one.
std::pair<int, int> covered(int output, int outputs, int start, int inputs) {
  const auto edge = [&](int at) { return static_cast<int>(std::lround(1.0 * at * inputs / outputs)); };
  if (inputs < outputs) return {start + (2 * output + 1) * inputs / (2 * outputs), 1};
  return {start + edge(output), edge(output + 1) - edge(output)};
}

}  // namespace

SIMULATED std::uint32_t importbuffer_fd(int descriptor, im_handle_param_t* described) {
  if (enter(__func__)) return 0;
  const std::size_t size =
      bytes_for(described->width, described->height, static_cast<int>(described->format));
  struct stat status {};
  require(fstat(descriptor, &status) == 0 && size <= static_cast<std::size_t>(status.st_size),
          "a buffer must be open, and as large as it is described");
  const std::lock_guard lock(mappings_mutex);
  mappings.try_emplace(++last_handle, descriptor, size);
  return last_handle;
}

SIMULATED int releasebuffer_handle(std::uint32_t handle) {
  const std::lock_guard lock(mappings_mutex);
  require(mappings.erase(handle) == 1, "a buffer must be released once");
  return enter(__func__) ? failed : succeeded;
}

SIMULATED rga_buffer_t wrapbuffer_handle_t(std::uint32_t handle, int width, int height, int wstride,
                                           int hstride, int format) {
  return {nullptr, nullptr, 0, width, height, wstride, hstride, format, 0, 0xFF, 1, 0, {}, {}, 0, handle};
}

SIMULATED const char* imStrError_t(int status) {
  return status == not_supported ? "Unsupported function" : "Fatal error";
}

SIMULATED int imfill_t(rga_buffer_t to, im_rect rect, int colour, int waits) {
  if (enter(__func__)) return failed;
  require(waits == 1, "only jobs that are waited for are simulated");
  if (const std::string why = objection(rga2, to, rect, true); !why.empty()) return refuse(why);
  std::uint8_t* pixels = memory_of(to);
  for (std::ptrdiff_t y = rect.y; y < rect.y + rect.height; ++y) {
    for (int at = 0; at < 3 * rect.width; ++at)
      pixels[3 * (y * to.wstride + rect.x) + at] = static_cast<std::uint8_t>(colour >> (8 * (at % 3)));
  }
  return succeeded;
}

SIMULATED int improcess(rga_buffer_t from, rga_buffer_t to, rga_buffer_t pattern, im_rect source,
                        im_rect target, im_rect /*pattern_rect*/, int usage) {
  if (enter(__func__)) return failed;
  require(usage == im_sync && pattern.handle == 0 && from.format == ycbcr_420_sp &&
              (to.format == rgb_888 || to.format == bgr_888),
          "only NV12 to RGB, waited for, is simulated");
  const bool has_rga3 = environment("SIMULATOR_CHIP").value_or("rk3588") == "rk3588";
  const std::string why = objection(rga2, from, source, to, target);
  if (!why.empty() && !(has_rga3 && objection(rga3, from, source, to, target).empty())) return refuse(why);

  const std::uint8_t* input = memory_of(from);
  std::uint8_t* output = memory_of(to);
  const bool swaps = (to.format == bgr_888) != environment("SIMULATOR_RGA_SWAPS").has_value();
  for (int row = 0; row < target.height; ++row) {
    const auto [y, height] = covered(row, target.height, source.y, source.height);
    std::uint8_t* pixel = output + 3 * (std::ptrdiff_t{target.y + row} * to.wstride + target.x);
    for (int column = 0; column < target.width; ++column) {
      const auto [x, width] = covered(column, target.width, source.x, source.width);
      const std::array colour = colour_of(input, from, {x, y, width, height}, to.color_space_mode);
      for (std::size_t i = 0; i < 3; ++i)
        *pixel++ = static_cast<std::uint8_t>(std::clamp(std::lround(colour[swaps ? 2 - i : i]), 0L, 255L));
    }
  }
  return succeeded;
}
