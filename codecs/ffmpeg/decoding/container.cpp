#include "ffmpeg/decoding/container.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "ffmpeg/decoding/size_limits.h"
#include "media/content.h"

namespace inferry::media::ffmpeg {

std::string choose_demuxer(AVIOContext& io, std::string_view head) {
  // FFmpeg takes a transport stream of under ten packets for something else.
  constexpr std::size_t ts_packet = 188;
  if (head.starts_with("G@") && head.size() > 2 * ts_packet && head[ts_packet] == 'G' &&
      head[2 * ts_packet] == 'G')
    return "mpegts";
  constexpr std::array<std::string_view, 6> playlists{"hls", "dash", "concat", "sdp", "imf", "vobsub"};
  decltype(av_find_input_format("")) demuxer = nullptr;  // FFmpeg 5 made it const.
  if (av_probe_input_buffer(&io, &demuxer, "", nullptr, 0, 0) < 0) {
    // FFmpeg knows DASH only if it was built with libxml2.
    if (head.starts_with('<') && head.find("<MPD") != std::string_view::npos) fail_on_playlist();
    return "";
  }
  const std::string name = demuxer->name;
  if (std::ranges::count(playlists, name) > 0) fail_on_playlist();
  if (name == "svg_pipe") fail("it is an SVG drawing, which inferry cannot read; convert it to PNG");
  return name.substr(0, name.find(','));
}

void check_first_frame_size(AVFormatContext& format) {
  constexpr int most_packets = 500;
  const Owned<AVPacket> packet = own(av_packet_alloc());
  for (int i = 0; i < most_packets && av_read_frame(&format, packet.get()) >= 0; ++i) {
    const AVStream* track = format.streams[packet->stream_index];
    av_packet_unref(packet.get());
    if (track->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) continue;
    const AVCodecParserContext* parser = av_stream_get_parser(track);
    if (parser == nullptr) return;
    check_video_size(parser->width, parser->height);
    if (parser->width > 0) return;
  }
}

void look_ahead(AVFormatContext& format) {
  // A track that turns up on the way can be given no limit. FLV's are told well enough without a decoder.
  const bool is_flv = std::string_view(format.iformat->name).ends_with("flv");
  if (is_flv) format.codec_whitelist = av_strdup("none");
  std::vector<AVDictionary*> options(format.nb_streams);
  for (AVDictionary*& each : options) av_dict_set_int(&each, "max_pixels", max_padded_video_pixels, 0);
  avformat_find_stream_info(&format, options.empty() ? nullptr : options.data());
  for (AVDictionary*& each : options) av_dict_free(&each);
  if (is_flv) take_logged_error();
}

double frame_rate_of(AVFormatContext& format, AVStream& track) {
#if LIBAVCODEC_VERSION_MAJOR >= 61
  // For a clip too short to be measured, FFmpeg would guess the rate of its fields.
  const AVCodecParameters& codec = *track.codecpar;
  const bool is_mpeg = codec.codec_id == AV_CODEC_ID_MPEG1VIDEO || codec.codec_id == AV_CODEC_ID_MPEG2VIDEO;
  if (is_mpeg && track.avg_frame_rate.num == 0 && codec.framerate.num > 0) return av_q2d(codec.framerate);
#endif
  const double rate = av_q2d(av_guess_frame_rate(&format, &track, nullptr));
  return rate > 0 ? rate : 25;
}

}  // namespace inferry::media::ffmpeg
