#include "media/container.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "media/size_limits.h"
#include "media/content.h"

namespace inferry::media {

std::string choose_demuxer(AVIOContext& io, std::string_view head) {
  // FFmpeg takes a transport stream of under ten packets for something else.
  constexpr std::size_t ts_packet = 188;
  if (head.starts_with("G@") && head.size() > 2 * ts_packet && head[ts_packet] == 'G' && head[2 * ts_packet] == 'G') return "mpegts";
  constexpr std::array<std::string_view, 6> playlists{"hls", "dash", "concat", "sdp", "imf", "vobsub"};
  decltype(av_find_input_format("")) demuxer = nullptr;  // FFmpeg 5 made it const.
  if (av_probe_input_buffer(&io, &demuxer, "", nullptr, 0, 0) < 0) return "";
  const std::string name = demuxer->name;
  if (std::ranges::count(playlists, name) > 0) fail_on_playlist();
  if (name == "svg_pipe") fail("it is an SVG drawing, which inferry cannot read; convert it to PNG");
  return name.substr(0, name.find(','));
}

void look_ahead(AVFormatContext& format) {
  // A track that turns up on the way can be given no limit, and so gets no decoder.
  if (format.nb_streams == 0) format.codec_whitelist = av_strdup("none");
  std::vector<AVDictionary*> options(format.nb_streams);
  for (AVDictionary*& each : options) av_dict_set_int(&each, "max_pixels", max_padded_video_pixels, 0);
  avformat_find_stream_info(&format, options.empty() ? nullptr : options.data());
  for (AVDictionary*& each : options) av_dict_free(&each);
  if (options.empty()) take_complaint();
}

}  // namespace inferry::media
