#include "sinks/clips/packet_buffer.h"

namespace inferry::pipeline {
namespace {

std::size_t memory_of(const media::Packet& packet) {
  constexpr std::size_t bookkeeping = 160;
  return packet.bytes->size() + bookkeeping;
}

}  // namespace

void PacketBuffer::add(media::Packet packet) {
  if (packet.is_key) keys_.push_back(end());
  if (keys_.empty()) return;
  bytes_ += memory_of(packet);
  packets_.push_back(std::move(packet));
}

void PacketBuffer::drop_group() {
  keys_.pop_front();
  for (const std::int64_t next = keys_.empty() ? end() : keys_.front(); first_ < next; ++first_) {
    bytes_ -= memory_of(packets_.front());
    packets_.pop_front();
  }
}

void PacketBuffer::trim(double time, std::int64_t number) {
  while (keys_.size() > 1 && keys_[1] <= number && (*this)[keys_[1]].time <= time) drop_group();
}

bool PacketBuffer::limit_to(std::size_t most_bytes) {
  while (bytes_ > most_bytes) {
    drop_group();
    if (empty()) return false;
  }
  return true;
}

void PacketBuffer::clear() {
  while (!empty()) drop_group();
}

std::int64_t PacketBuffer::key_for(double start, double moment) const {
  std::int64_t chosen = first_;
  for (const std::int64_t key : keys_) {
    const media::Packet& packet = (*this)[key];
    if (packet.time > moment) break;
    if (key == first_) continue;
    const media::Packet& before = (*this)[key - 1];
    const bool starts_anew =
        before.track != packet.track && (before.time < start || before.track->format != packet.track->format);
    if (packet.time <= start || starts_anew) chosen = key;
  }
  return chosen;
}

}  // namespace inferry::pipeline
