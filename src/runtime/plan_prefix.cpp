#include "runtime/plan_prefix.h"

#include <nlohmann/json.hpp>

namespace inferry::runtime {
namespace {

constexpr int deepest_metadata = 16;

bool is_plan(std::string_view bytes) { return bytes.starts_with("ftrt") || bytes.starts_with("ptrt"); }

}  // namespace

std::optional<PlanFile> read_plan_file(std::string_view bytes) {
  using Json = nlohmann::ordered_json;
  constexpr std::size_t length_size = 4;
  if (is_plan(bytes)) return PlanFile{bytes};
  if (bytes.size() < length_size) return std::nullopt;
  std::size_t length = 0;
  for (std::size_t i = length_size; i-- > 0;) length = length << 8U | static_cast<unsigned char>(bytes[i]);
  bytes.remove_prefix(length_size);
  if (length > bytes.size() || !is_plan(bytes.substr(length))) return std::nullopt;

  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) {
    return depth < deepest_metadata;
  };
  const Json entries = Json::parse(bytes.substr(0, length), is_shallow, false);
  if (!entries.is_object()) return std::nullopt;
  PlanFile file{bytes.substr(length)};
  for (const auto& entry : entries.items())
    file.metadata[entry.key()] =
        entry.value().is_string() ? entry.value().get<std::string>() : entry.value().dump();
  return file;
}

}  // namespace inferry::runtime
