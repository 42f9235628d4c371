#include "api.h"

#include "core/error.h"

namespace inferry::rknn {
namespace {

// In the order of `Type`.
constexpr std::array types{DataType::float32, DataType::float16, DataType::int8,  DataType::uint8,
                           DataType::int16,   DataType::uint16,  DataType::int32, DataType::uint32,
                           DataType::int64,   DataType::boolean};

const char* meaning_of(int status) {
  switch (status) {
    case timeout: return "the NPU timed out; see dmesg";
    case device_unavailable: return "the NPU is not available; see dmesg";
    case out_of_memory: return "the NPU is out of memory; use fewer --workers";
    case invalid_parameter: return "a parameter was refused";
    case invalid_model: return "the model is damaged, or newer than the runtime";
    case invalid_context: return "the context is not valid";
    case invalid_input: return "an input was refused";
    case invalid_output: return "an output was refused";
    case driver_mismatch: return "the runtime and the kernel's NPU driver do not fit; update the older one";
    case incompatible_model:
    case incompatible_optimization: return "the model and the runtime are of different releases";
    case other_chip: return "it is meant for another chip";
    default: return "the runtime's own log has the reason";
  }
}

}  // namespace

std::string Api::version() const {
  return is_file(library.path()) ? version_after(read_file(library.path()), "librknnrt version: ") : "";
}

std::string explain(int status) { return fmt::format("{} (error {})", meaning_of(status), status); }

TensorAttr OwnedHandle::tensor(Query query, std::size_t index) const {
  TensorAttr attr{};
  attr.index = static_cast<std::uint32_t>(index);
  must(api_.query, handle_, query, &attr, std::uint32_t{sizeof(attr)});
  return attr;
}

Shape shape_of(const TensorAttr& attr) {
  return {attr.dims, attr.dims + std::min<std::size_t>(attr.rank, max_rank)};
}

std::optional<DataType> from_rknn(Type type) {
  const auto index = static_cast<std::size_t>(type);
  return index < types.size() ? std::optional(types.at(index)) : std::nullopt;
}

Type to_rknn(DataType type) { return static_cast<Type>(std::ranges::find(types, type) - types.begin()); }

std::string version_after(std::string_view bytes, std::string_view marker) {
  for (std::size_t at = 0; (at = bytes.find(marker, at)) != std::string_view::npos;) {
    at += marker.size();
    const std::string_view version = bytes.substr(at, bytes.find_first_not_of("0123456789.", at) - at);
    if (!version.empty()) return std::string(version);
  }
  return {};
}

}  // namespace inferry::rknn
