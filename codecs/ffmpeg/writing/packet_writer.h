#pragma once

#include "media/module/media.h"

namespace inferry::media::ffmpeg {

std::unique_ptr<PacketEncoder> open_packet_encoder(Size size, std::shared_ptr<PacketSink> sink);
std::unique_ptr<PacketWriter> open_packet_writer(const fs::path& path, const Packet& first, Size stored,
                                                 std::string_view mark);

}  // namespace inferry::media::ffmpeg
