#include "ffmpeg/decoding/truncation.h"

#include <algorithm>
#include <bit>
#include <span>

#include "io/bytes.h"
#include "media/pictures/picture_format.h"

namespace inferry::media::ffmpeg {
namespace {

using namespace std::string_view_literals;
using enum ByteOrder;

/// What follows the first `key`.
std::string_view after(std::string_view head, std::string_view key) {
  const std::size_t at = head.find(key);
  return at == std::string_view::npos ? "" : head.substr(at + key.size());
}

std::uint64_t end_of_matroska_segment(std::string_view head) {
  const std::string_view rest = after(head, "\x18\x53\x80\x67");
  if (rest.empty() || rest[0] == '\0') return 0;
  const std::size_t length = std::countl_zero(static_cast<unsigned char>(rest[0])) + 1;
  const std::uint64_t unknown = (std::uint64_t{1} << (7 * length)) - 1;
  const std::uint64_t size = number_at(rest, 0, length, big) & unknown;
  return size == unknown ? 0 : head.size() - rest.size() + length + size;
}

/// The least size that the header implies. A writer to a pipe states none, or one that no file has.
std::uint64_t stated_size(std::string_view head) {
  if (head.starts_with("RIFF")) {
    const std::uint64_t size = number_at(head, 4, 4, little);
    return size < 0x7FFF'0000 ? size : 0;
  }
  if (head.starts_with("\x1A\x45\xDF\xA3")) return end_of_matroska_segment(head);
  if (head.starts_with("FLV")) {
    const auto size = std::bit_cast<double>(number_at(after(head, "\0\10filesize\0"sv), 0, 8, big));
    return size > 0 && size < 1e18 ? static_cast<std::uint64_t>(size) : 0;
  }
  if (head.starts_with("\x30\x26\xB2\x75")) {  // ASF, in its file properties.
    const std::string_view properties = after(head, "\xA1\xDC\xAB\x8C\x47\xA9\xCF\x11");
    const bool is_broadcast = (number_at(properties, 80, 4, little) & 1U) != 0;
    return is_broadcast ? 0 : number_at(properties, 32, 8, little);
  }
  if (head.starts_with("\x06\x0E\x2B\x34")) {  // MXF, whose first partition says where the last one starts.
    const std::uint64_t length = number_at(head, 16, 1, big);
    return number_at(head, 17 + (length > 0x80 ? length - 0x80 : 0) + 24, 8, big);
  }
  return 0;
}

/// Empty if a pipe has gone past them.
std::string bytes_at(AVIOContext& io, std::int64_t offset, int count) {
  if (avio_seek(&io, offset, SEEK_SET) < 0) return "";
  std::string bytes(count, '\0');
  bytes.resize(std::max(avio_read(&io, reinterpret_cast<unsigned char*>(bytes.data()), count), 0));
  return bytes;
}

std::int64_t end_of_last_indexed(AVStream* track) {
#if LIBAVFORMAT_VERSION_MAJOR >= 59
  const AVIndexEntry* last = avformat_index_get_entry(track, avformat_index_get_entries_count(track) - 1);
#else
  const AVIndexEntry* last =
      track->nb_index_entries > 0 ? &track->index_entries[track->nb_index_entries - 1] : nullptr;
#endif
  return last != nullptr ? last->pos + last->size : 0;
}

bool ends_within_box(AVIOContext& io, std::int64_t size) {
  for (std::int64_t at = 0; at < size;) {
    const std::string header = bytes_at(io, at, 16);
    if (header.size() < 8)
      return header.starts_with('\0') && header.find_first_not_of('\0') != std::string::npos;
    const std::uint64_t length =
        number_at(header, 0, 4, big) == 1 ? number_at(header, 8, 8, big) : number_at(header, 0, 4, big);
    if (length < 8) break;
    // Some cameras append data of their own, which is no box.
    if (length > static_cast<std::uint64_t>(size - at))
      return header.substr(4, 4) == "moof" || header.substr(4, 4) == "mdat";
    at += static_cast<std::int64_t>(length);
  }
  return false;
}

bool is_open_jpeg(std::string_view packet) {
  if (!packet.starts_with("\xFF\xD8")) return false;
  const std::size_t end = packet.rfind("\xFF\xD9");
  return end == std::string_view::npos || packet.substr(end + 2).starts_with("\xFF\xD8");
}

/// FFmpeg 5 holds such a packet back, and FFmpeg 7 does not.
bool is_open_gif(std::string_view packet) {
  constexpr std::size_t header_size = 13;
  std::string file(packet.starts_with("GIF8") ? 0 : header_size, '\0');
  return count_pictures(file.append(packet).append(";"), PictureFormat::gif) == PictureCount::less_than_one;
}

bool ends_within_ogg_page(AVIOContext& io, std::int64_t size) {
  constexpr int longest_page = 65307;
  const std::string tail = bytes_at(io, std::max<std::int64_t>(size - longest_page, 0), longest_page);
  const std::string_view page = slice(tail, tail.rfind("OggS\0"sv));
  const std::size_t segments = number_at(page, 26, 1, little);
  std::size_t length = 27 + segments;
  for (const unsigned char segment : slice(page, 27, segments)) length += segment;
  return !page.empty() && page.size() < length;
}

}  // namespace

Truncation::Truncation(std::string_view head)
    : stated_size_(stated_size(head)), is_gif_(picture_format_of(head) == PictureFormat::gif) {}

bool Truncation::note(const AVPacket& packet) {
  has_stump_ = is_gif_ && is_open_gif(bytes_of(packet));
  last_is_open_jpeg_ = is_open_jpeg(bytes_of(packet));
  if (packet.pos >= 0) {
    last_start_ = packet.pos;
    last_end_ = packet.pos + packet.size;
  }
  return !has_stump_;
}

bool Truncation::is_cut(AVFormatContext& format, std::int64_t size) const {
  if (has_stump_ || static_cast<std::uint64_t>(size) < stated_size_) return true;
  const std::string_view name = format.iformat->name;
  if (name.starts_with("mov")) {
    return ends_within_box(*format.pb, size) ||
           std::ranges::any_of(std::span(format.streams, format.nb_streams),
                               [&](AVStream* track) { return end_of_last_indexed(track) > size; });
  }
  if (name == "ogg") return ends_within_ogg_page(*format.pb, size);
  if (name == "mjpeg" || name == "jpeg_pipe") return last_is_open_jpeg_;
  if (last_end_ < 0 || last_end_ >= size) return false;
  if (name == "gif") {  // Another frame has begun: with its timing, or with its pixels.
    const std::string next = bytes_at(*format.pb, last_end_, 2);
    return next.empty() ? size - last_end_ > 2 : next == "!" || next == "!\xF9" || next[0] == ',';
  }
  if (name == "mpegts") {
    std::int64_t packet_size = 0;
    av_opt_get_int(format.priv_data, "ts_packetsize", 0, &packet_size);
    return packet_size > 0 && (size - last_start_) % packet_size != 0;
  }
  return name == "yuv4mpegpipe";
}

}  // namespace inferry::media::ffmpeg
