#include "media/npy.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/data/tensor.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "io/bytes.h"
#include "io/zip.h"

namespace inferry::media {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t npy_prelude = 10;  // In version 1: the magic, the version and the header's length.
constexpr std::size_t max_axes = 64;
constexpr std::size_t max_header_bytes = 64 << 10;

[[noreturn]] void fail_damaged(std::string_view detail) {
  fail("the NumPy data is truncated or damaged ({}); save it again with numpy.save", detail);
}

/// What follows a key of the header, which is a Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail_damaged(fmt::format("its header lacks {}", key));
  return trim(header.substr(colon + 1));
}

DataType type_of(std::string_view code) {
  // In the order of `DataType`.
  constexpr std::array<std::string_view, 12> codes{"f4", "f2", "f8", "i1", "u1", "i2",
                                                   "u2", "i4", "u4", "i8", "u8", "b1"};
  const auto* found = std::ranges::find(codes, code);
  if (found == codes.end())
    fail("its elements are not plain floats, integers or bools; convert them with astype");
  return static_cast<DataType>(found - codes.begin());
}

Shape shape_of(std::string_view text) {
  const std::size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) fail_damaged("its shape is not a tuple");
  Shape shape;
  for (const std::string& axis : split(text.substr(1, end - 1), ",L")) {
    shape.push_back(parse_number<std::int64_t>(axis).value_or(dynamic));
  }
  if (!is_static(shape) || shape.size() > max_axes) fail_damaged("its shape is not valid");
  return shape;
}

Tensor parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(magic) || bytes.size() < 12) fail_damaged("it has no header");
  const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  const std::uint64_t header_size = number_at(bytes, 8, length_bytes, ByteOrder::little);
  bytes.remove_prefix(8 + length_bytes);
  if (header_size > max_header_bytes) {
    fail("its header has {} bytes, which is over the limit of {} KiB; save a plain array with numpy.save",
         header_size, max_header_bytes >> 10U);
  }
  if (header_size > bytes.size()) fail_damaged("it ends in its header");
  const std::string_view header = bytes.substr(0, header_size);
  bytes.remove_prefix(header_size);

  const std::string_view element = value_of(header, "descr");  // Such as '<f4'.
  const DataType type = type_of(element.size() > 4 && element[4] == element[0] ? element.substr(2, 2) : "");
  Shape shape = shape_of(value_of(header, "shape"));
  const bool transposed = value_of(header, "fortran_order").starts_with("True");
  if (transposed) std::ranges::reverse(shape);

  Tensor stored;
  try {
    stored = Tensor::wrap(const_cast<char*>(bytes.data()), bytes.size(), type, shape);
  } catch (const UsageError& error) {
    fail_damaged(error.what());
  }
  if (transposed) {
    std::ranges::reverse(stored.shape);
    std::ranges::reverse(stored.strides);
  }
  Tensor tensor = stored.clone();
  auto* data = static_cast<std::byte*>(tensor.data);
  for (std::size_t at = 0; element[1] == '>' && at < tensor.byte_size(); at += size_of(type)) {
    std::reverse(data + at, data + at + size_of(type));
  }
  return tensor;
}

std::string npy_mark(Provenance provenance) {
  return provenance == Provenance::result ? " # inferry result " : " # inferry recording ";
}

}  // namespace

void write_npy(const fs::path& file, const Tensor& tensor, Provenance provenance) {
  const Tensor values = as_float32(tensor);
  const std::string_view data(static_cast<const char*>(values.data), values.byte_size());
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const std::int64_t axis : values.shape) header += fmt::format("{}, ", axis);
  header += "), }";
  if (provenance != Provenance::unknown) header += npy_mark(provenance) + digest_of(data);
  // The values start at a multiple of 64 bytes.
  header.resize((npy_prelude + header.size() + 1 + 63) / 64 * 64 - npy_prelude - 1, ' ');
  header += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() & 0xFFU),
                                       static_cast<char>(header.size() >> 8U)};
  AtomicFile out(file);
  out.write(std::string(magic) + version_and_length + header);
  out.write(data);
  out.commit();
}

Provenance provenance_of_npy(const fs::path& file) try {
  if (!is_file(file)) return Provenance::unknown;
  ByteStream stream(file);
  const std::string_view head = stream.peek();
  if (!head.starts_with(magic) || head.size() < npy_prelude) return Provenance::unknown;
  const std::string header(head.substr(0, npy_prelude + number_at(head, 8, 2, ByteOrder::little)));
  for (const Provenance provenance : {Provenance::result, Provenance::recording}) {
    if (header.find(npy_mark(provenance)) == std::string::npos) continue;
    const std::string bytes = stream.read_all();
    const std::string mark = npy_mark(provenance) +
                             digest_of(std::string_view(bytes).substr(std::min(header.size(), bytes.size())));
    return header.find(mark) == std::string::npos ? Provenance::unknown : provenance;
  }
  return Provenance::unknown;
} catch (const Error&) {
  return Provenance::unknown;
}

std::vector<Tensor> parse_tensors(std::string_view bytes) {
  if (!bytes.starts_with("PK")) return {parse_npy(bytes)};
  const ZipReader archive(bytes);
  std::vector<Tensor> tensors;
  for (const std::string& name : archive.names()) {
    if (!name.ends_with(".npy")) continue;
    tensors.push_back(about(name, [&] { return parse_npy(archive.read(name)); }));
    tensors.back().name = name.substr(0, name.size() - 4);
  }
  if (tensors.empty())
    fail("a zip archive without NumPy arrays; unpack it, or save tensors with numpy.savez");
  return tensors;
}

std::vector<Tensor> read_tensors(ByteStream stream) {
  return about(stream.name(), [&] {
    if (stream.is_longer_than(max_tensor_bytes))
      fail("it is over the limit of {} GiB for tensors; split it into several files",
           max_tensor_bytes >> 30U);
    return parse_tensors(stream.read_all());
  });
}

}  // namespace inferry::media
