#include "core/data/mask.h"

#include "inferry/matching.h"

namespace inferry {
namespace {

// COCO's text holds each run, from the fourth on as its difference from the run two before, as a signed
// number in groups of five bits, the lowest first. Each group is one character.
constexpr int group_bits = 5;
constexpr int group = 0x1F;
constexpr int sign = 0x10;
constexpr int continues = 0x20;
constexpr char first_digit = '0';

std::int64_t base_of(const std::vector<std::uint32_t>& runs, std::size_t index) {
  return index > 2 ? runs[index - 2] : 0;
}

}  // namespace

std::int64_t Mask::area() const {
  std::int64_t inside = 0;
  for (std::size_t i = 1; i < runs.size(); i += 2) inside += runs[i];
  return inside;
}

std::vector<std::uint8_t> Mask::pixels() const {
  const auto width = static_cast<std::size_t>(size.width);
  std::vector<std::uint8_t> bytes(width * size.height);
  for_each_stretch(*this, [&](int x, int top, int bottom) {
    for (int y = top; y < bottom; ++y) bytes[y * width + x] = 1;
  });
  return bytes;
}

std::string Mask::counts() const {
  std::string text;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    std::int64_t rest = runs[i] - base_of(runs, i);
    for (bool more = true; more;) {
      const auto bits = static_cast<int>(rest & group);
      rest >>= group_bits;
      more = rest != ((bits & sign) != 0 ? -1 : 0);
      text += static_cast<char>(first_digit + bits + (more ? continues : 0));
    }
  }
  return text;
}

std::optional<Mask> Mask::from_counts(std::string_view counts, Size size) {
  Mask mask{size};
  std::int64_t left = std::int64_t{size.width} * size.height;
  std::int64_t value = 0;
  int shift = 0;
  for (const char character : counts) {
    const int bits = character - first_digit;
    if (bits < 0 || bits > group + continues || shift > 32) return std::nullopt;
    value += std::int64_t{bits & group} << shift;
    shift += group_bits;
    if ((bits & continues) != 0) continue;
    if ((bits & sign) != 0) value -= std::int64_t{1} << shift;
    const std::int64_t run = value + base_of(mask.runs, mask.runs.size());
    if (run < 0 || run > left) return std::nullopt;
    mask.runs.push_back(static_cast<std::uint32_t>(run));
    left -= run;
    value = 0;
    shift = 0;
  }
  return left == 0 && shift == 0 ? std::optional(mask) : std::nullopt;
}

void MaskBuilder::add(int x, int top, int bottom) {
  const std::int64_t start = std::int64_t{x} * mask_.size.height + top;
  if (start > end_ || mask_.runs.empty())
    mask_.runs.insert(mask_.runs.end(), {static_cast<std::uint32_t>(start - end_), 0});
  mask_.runs.back() += bottom - top;
  end_ = start + bottom - top;
}

Mask MaskBuilder::finish() {
  const std::int64_t left = std::int64_t{mask_.size.width} * mask_.size.height - end_;
  if (left > 0) mask_.runs.push_back(static_cast<std::uint32_t>(left));
  return std::move(mask_);
}

float iou(const Mask& a, const Mask& b) {
  std::int64_t shared = 0;
  std::int64_t a_start = 0;
  std::int64_t b_start = 0;
  for (std::size_t i = 0, j = 0; i < a.runs.size() && j < b.runs.size();) {
    const std::int64_t a_end = a_start + a.runs[i];
    const std::int64_t b_end = b_start + b.runs[j];
    if (i % 2 == 1 && j % 2 == 1) shared += std::min(a_end, b_end) - std::max(a_start, b_start);
    if (a_end <= b_end) {
      a_start += a.runs[i++];
    } else {
      b_start += b.runs[j++];
    }
  }
  const std::int64_t covered = a.area() + b.area() - shared;
  return covered == 0 ? 1 : static_cast<float>(shared) / static_cast<float>(covered);
}

}  // namespace inferry
