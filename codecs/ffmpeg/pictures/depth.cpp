#include "ffmpeg/pictures/depth.h"

#include <algorithm>
#include <bit>

#include "core/data/frame.h"
#include "core/error.h"
#include "core/text.h"
#include "ffmpeg/pictures/pixels.h"
#include "io/bytes.h"
#include "media/pictures/picture_format.h"
#include "media/pictures/tiff.h"

namespace inferry::media::ffmpeg {
namespace {

unsigned greatest_of(int bits) { return (1U << bits) - 1; }

/// Replaces the picture by one of 8 bits, from rows of samples that reach `white` at most.
template <class RowAt>
void rescale(AVFrame& picture, int width, int colours, unsigned white, RowAt row_at) {
  const Owned<AVFrame> scaled =
      allocate_picture(colours == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24, width, picture.height);
  check(av_frame_copy_props(scaled.get(), &picture), "allocate a picture");
  std::vector<std::uint8_t> levels(white + 1);
  for (unsigned i = 0; i <= white; ++i) levels[i] = (i * 255 + white / 2) / white;
  for (int y = 0; y < picture.height; ++y) {
    for (int colour = 0; colour < colours; ++colour) {
      std::uint8_t* out = scaled->data[0] + std::ptrdiff_t{y} * scaled->linesize[0] + colour;
      const std::span<const std::uint16_t> row = row_at(y, colour);
      for (std::size_t x = 0; x < row.size(); ++x) out[x * colours] = levels[row[x]];
    }
  }
  av_frame_unref(&picture);
  av_frame_move_ref(&picture, scaled.get());
}

/// Whether 16 bits can have come from a sample up to `white`, by a shift or in proportion.
bool is_scaled_up(unsigned sample, unsigned white) {
  const int shift = 16 - static_cast<int>(std::bit_width(white));
  const unsigned original = sample >> shift;
  const unsigned in_proportion = original * 65535 / white;
  return sample == original << shift || (sample + 1 >= in_proportion && sample <= in_proportion + 1);
}

int significant_bits_of_png(std::string_view file) {
  const std::vector<Part> chunks = png_chunks(file);
  const bool is_grey = (number_at(find_part(chunks, "IHDR").value_or(""), 9, 1, ByteOrder::big) & 2U) == 0;
  int most = 0;
  const std::string_view stated = find_part(chunks, "sBIT").value_or("");
  for (const char bits : stated.substr(0, is_grey ? 1 : 3))
    most = std::max<int>(most, static_cast<unsigned char>(bits));
  return most;
}

int number_in_pam(std::string_view file, std::string_view key) {
  constexpr std::size_t most_header_bytes = 4096;
  const std::string_view header = file.substr(0, std::min(file.find("ENDHDR"), most_header_bytes));
  const std::vector<std::string> words = split(header, " \t\r\n");
  const auto found = std::ranges::find(words, key);
  return words.end() - found > 1 ? parse_number<int>(found[1]).value_or(0) : 0;
}

/// From the segment that starts its codestream; 0 for another kind of file.
int bits_of_jpeg2000(std::string_view file) {
  constexpr std::string_view start = "\xFF\x4F\xFF\x51";
  if (!file.starts_with(start) && slice(file, 4, 4) != "jP  ") return 0;
  const std::string_view first_component = slice(slice(file, file.find(start)), 42, 1);
  return first_component.empty() ? 0 : (first_component[0] & 0x7F) + 1;
}

}  // namespace

DeclaredDepth::DeclaredDepth(std::span<char> file) {
  const std::string_view bytes(file.data(), file.size());
  const std::optional<PictureFormat> format = picture_format_of(bytes);
  if (format == PictureFormat::tiff) {
    read_tiff(file);
  } else if (format == PictureFormat::png) {
    const int bits = significant_bits_of_png(bytes);
    if (bits < 1 || bits > 15) return;
    depth_ = 16;
    white_ = greatest_of(bits);
    should_be_scaled_ = true;
  } else if (format == PictureFormat::pnm && bytes[1] == '7') {
    // FFmpeg scales every PNM by its maxval, but for bytes with alpha.
    const int maxval = number_in_pam(bytes, "MAXVAL");
    if (maxval < 1 || maxval > 254 || number_in_pam(bytes, "DEPTH") % 2 != 0) return;
    depth_ = 8;
    white_ = maxval;
  } else if (const int bits = bits_of_jpeg2000(bytes); bits > 0 && bits < 8) {
    depth_ = 8;
    white_ = greatest_of(bits) << (8 - bits);  // FFmpeg only shifts them, so one bit's white is grey.
  }
}

void DeclaredDepth::read_tiff(std::span<char> file) {
  using enum TiffTags::Tag;
  enum Colours { grey = 1, rgb = 2 };
  const TiffTags tags({file.data(), file.size()});
  const std::int64_t depth = tags.number(bits).value_or(1);
  const std::int64_t samples = tags.number(samples_per_pixel).value_or(1);
  const std::int64_t colours = tags.number(photometric) == rgb ? 3 : 1;
  if (tags.number(photometric) > rgb || depth < 1 || depth > 16 || samples < colours || samples > 4) return;
  std::int64_t greatest = 0;
  for (std::int64_t i = 0; i < colours; ++i) {
    if (tags.number(bits, i).value_or(depth) != depth) return;
    greatest =
        std::max(greatest, tags.number(max_sample, i).value_or(tags.number(s_max_sample, i).value_or(0)));
  }
  // TIFF means these tags as statistics, which must not brighten a picture. But cameras state their depth so.
  if (depth == 16 && greatest >= 255 && greatest < 65535 && (greatest & (greatest + 1)) == 0) {
    depth_ = 16;
    white_ = static_cast<unsigned>(greatest);
  }
  if (depth % 8 == 0 || (samples == 1 && 8 % depth == 0) || tags.number(predictor) > 1) return;

  const std::int64_t columns = tags.number(width).value_or(0);
  if (columns == 0 || tags.number(height).value_or(0) == 0) return;
  check_picture_size(columns, tags.number(height).value_or(0));
  const bool is_planar = tags.number(planar) == 2 && samples > 1;
  packing_ = {static_cast<int>(columns), static_cast<int>(depth), is_planar ? 1 : static_cast<int>(samples),
              static_cast<int>(colours), is_planar};
  white_ = greatest_of(packing_->bits);
  tags.overwrite(file, width, static_cast<std::uint32_t>(packing_->row_bytes()));
  tags.overwrite(file, bits, 8);
  if (is_planar) return;
  tags.overwrite(file, samples_per_pixel, 1);
  tags.overwrite(file, planar, 1);
  if (colours == 3) tags.overwrite(file, photometric, grey);
}

void DeclaredDepth::unpack(AVFrame& bytes, const Packing& packing) const {
  SampleRows rows(bytes);
  if (!rows.has_depth(8) || bytes.width != packing.row_bytes() ||
      rows.colours() != (packing.is_planar ? packing.colours : 1))
    fail("it is damaged, for its tags contradict each other; save it again");
  std::vector<std::uint16_t> samples(packing.width);
  rescale(bytes, packing.width, packing.colours, white_, [&](int y, int colour) {
    const std::span<const std::uint16_t> row = rows.at(y, packing.is_planar ? colour : 0);
    for (std::size_t x = 0; x < samples.size(); ++x) {
      const std::size_t bit = (x * packing.samples + (packing.is_planar ? 0 : colour)) * packing.bits;
      unsigned window = 0;  // The high bit comes first, whatever the file's byte order.
      for (std::size_t i = bit / 8; i < bit / 8 + 3; ++i)
        window = window << 8U | (i < row.size() ? row[i] : 0);
      samples[x] = (window >> (24 - bit % 8 - packing.bits)) & white_;
    }
    return std::span(samples);
  });
}

void DeclaredDepth::apply(AVFrame& decoded) const {
  if (white_ == 0) return;
  if (packing_) return unpack(decoded, *packing_);
  SampleRows rows(decoded);
  if (!rows.has_depth(depth_) || !rows.all([&](unsigned sample) { return sample <= white_; })) return;
  if (should_be_scaled_ && rows.all([&](unsigned sample) { return is_scaled_up(sample, white_); })) return;
  rescale(decoded, decoded.width, rows.colours(), white_,
          [&](int y, int colour) { return rows.at(y, colour); });
}

std::optional<int> apparent_depth(const AVFrame& decoded) {
  SampleRows rows(decoded);
  unsigned used = 0;
  if (!rows.has_depth(16) ||
      !rows.all([&](unsigned sample) { return (used |= sample) <= greatest_of(14); }) || used == 0)
    return std::nullopt;
  return std::max(8, (static_cast<int>(std::bit_width(used)) + 1) / 2 * 2);
}

}  // namespace inferry::media::ffmpeg
