// How many of a sample's bits a picture uses, where FFmpeg does not listen to its file.
#pragma once

#include <optional>
#include <span>

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// What a TIFF, PNG, PAM or JPEG 2000 file says of its white.
class DeclaredDepth {
 public:
  DeclaredDepth() = default;

  /// Call it before the file is decoded. FFmpeg cannot read samples that straddle bytes, so such a TIFF's
  /// tags are changed to describe its bytes.
  explicit DeclaredDepth(std::span<char> file);

  /// Makes it a picture of 8 bits with that white, if FFmpeg has given it another.
  void apply(AVFrame& decoded) const;

 private:
  struct Packing {
    int width;
    int bits;
    int samples;  ///< Of a pixel, in one row of bytes.
    int colours;
    bool is_planar;

    std::int64_t row_bytes() const { return (std::int64_t{width} * samples * bits + 7) / 8; }
  };

  void read_tiff(std::span<char> file);
  void unpack(AVFrame& bytes, const Packing& packing) const;

  int depth_ = 0;  // Of the decoded samples that `white_` is one of.
  unsigned white_ = 0;
  bool should_be_scaled_ = false;  // As PNG demands, though cameras' programs often do not.
  std::optional<Packing> packing_;
};

/// 8, 10, 12 or 14, if a grey or RGB picture of 16 bits is not black and uses no more than those.
std::optional<int> apparent_depth(const AVFrame& decoded);

}  // namespace inferry::media::ffmpeg
