// Protobuf's encoding, for handling large weights without a copy in a message.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <string>
#include <string_view>

namespace inferry::graph::wire {

using Format = google::protobuf::internal::WireFormatLite;

struct Field {
  int number = 0;
  std::string_view whole{};
  std::string_view payload{};  ///< Of a message or a string; null for other fields.

  bool is(int wanted) const { return number == wanted && payload.data() != nullptr; }
};

/// The message must be one that protobuf has parsed or written.
template <class Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(message.data()),
                                               static_cast<int>(message.size()));
  for (int start = 0;; start = input.CurrentPosition()) {
    const std::uint32_t tag = input.ReadTag();
    if (tag == 0) return;
    Field field{Format::GetTagFieldNumber(tag)};
    if (Format::GetTagWireType(tag) == Format::WIRETYPE_LENGTH_DELIMITED) {
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return;
      field.payload = message.substr(input.CurrentPosition() - size, size);
    } else if (!Format::SkipField(&input, tag)) {
      return;
    }
    field.whole = message.substr(start, input.CurrentPosition() - start);
    visit(field);
  }
}

/// What comes before a payload of that size.
inline std::string head_of(int number, std::size_t size) {
  std::array<std::uint8_t, 16> head{};
  std::uint8_t* end = Format::WriteTagToArray(number, Format::WIRETYPE_LENGTH_DELIMITED, head.data());
  end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(size, end);
  return {head.data(), end};
}

}  // namespace inferry::graph::wire
