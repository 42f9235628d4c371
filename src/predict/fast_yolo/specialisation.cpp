#include "predict/fast_yolo/specialisation.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "predict/plan/ports.h"

namespace inferry::predict {
namespace {

using nlohmann::json;

/// Raise it when a record, or a part that it names, comes to mean something else. A record without parts
/// means what it did in the first, and says so.
constexpr int revision = 2;

json json_of(const MapBranch& branch) {
  json stored{{"boxes", branch.map},
              {"scores", branch.scores},
              {"features", branch.features.name},
              {"channels", branch.features.shape.at(1)},
              {"pads", json::array()}};
  for (const graph::BranchLayer& layer : branch.layers) {
    if (layer.scale == 2) stored["doubling"].push_back(stored["pads"].size());
    stored["pads"].push_back(layer.pad);
  }
  return stored;
}

MapBranch branch_from(const json& stored) {
  MapBranch branch{stored.at("boxes"),
                   stored.at("scores"),
                   {stored.at("features"),
                    DataType::float32,
                    {dynamic, stored.at("channels").get<std::int64_t>(), dynamic, dynamic}}};
  const auto doubling = stored.value("doubling", std::vector<std::size_t>{});
  for (const int pad : stored.at("pads").get<std::vector<int>>())
    branch.layers.push_back({pad, std::ranges::count(doubling, branch.layers.size()) > 0 ? 2 : 1});
  return branch;
}

/// An engine file may be damaged.
bool is_sound(const EquivalenceRecord& record) {
  const auto fits = [&](const MapBranch& branch) { return record.allows(branch); };
  const families::YoloForm& form = record.form;
  const bool parts_fit = form.parts == 0 ? form.apart == 0 && !record.has_prototypes
                                         : form.parts > 0 && form.apart > 0 &&
                                               form.apart + std::int64_t{1} < std::ssize(record.maps);
  return form.anchors > 0 && parts_fit && std::ranges::all_of(record.branches, fits);
}

/// The recipe's size, then those for 4:3 and 16:9 pictures that lie or stand.
std::vector<Size> sizes_for(const Recipe& recipe, const EquivalenceRecord& record) {
  const Size full = recipe.size.value();
  std::vector<Size> sizes{full};
  if (!record.resizes || recipe.resize != Resize::letterbox || full.width != full.height) return sizes;
  const std::size_t maps_a_level = record.form.head == Head::yolov5  ? 1
                                   : record.form.head == Head::yolox ? 3
                                                                     : 2;
  const int stride = record.head_count() / maps_a_level > 3 ? 64 : 32;
  for (const double ratio : {3.0 / 4, 9.0 / 16}) {
    const int side = static_cast<int>(std::ceil(full.width * ratio / stride)) * stride;
    if (side < sizes.back().width) sizes.insert(sizes.end(), {{full.width, side}, {side, full.height}});
  }
  return sizes;
}

}  // namespace

MapKind EquivalenceRecord::kind_of(const MapBranch& branch) const {
  if (branch.map < head_count()) return MapKind::head;
  return branch.map < head_count() + form.apart ? MapKind::parts : MapKind::prototypes;
}

bool EquivalenceRecord::allows(const MapBranch& branch) const {
  const auto is_usual = [](const graph::BranchLayer& layer) { return layer.pad >= 0 && layer.pad <= 2; };
  const auto doublings = std::ranges::count(branch.layers, 2, &graph::BranchLayer::scale);
  return branch.map < maps.size() && branch.scores < head_count() &&
         std::ranges::all_of(branch.layers, is_usual) &&
         doublings <= (kind_of(branch) == MapKind::prototypes ? 3 : 0);
}

Recipe EquivalenceRecord::applied_to(Recipe recipe) const {
  recipe.activation = Activation::sigmoid;
  recipe.anchors = anchors;
  return recipe;
}

std::string EquivalenceRecord::to_json() const {
  json list = json::array();
  for (const MapBranch& branch : branches) list.push_back(json_of(branch));
  json stored{{"revision", form.parts > 0 ? revision : 1},
              {"refusal", refusal},
              {"maps", maps},
              {"head", form.head},
              {"box_channels", form.box_channels},
              {"anchors_a_cell", form.anchors},
              {"anchors", anchors},
              {"classes", classes},
              {"resizes", resizes},
              {"branches", list}};
  if (form.parts > 0)
    stored.update({{"parts", form.parts}, {"maps_of_parts", form.apart}, {"prototypes", has_prototypes}});
  return stored.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::optional<EquivalenceRecord> EquivalenceRecord::from_json(const std::string& text) {
  try {
    const json stored = json::parse(text);
    if (stored.at("revision") != 1 && stored.at("revision") != revision) return std::nullopt;
    EquivalenceRecord record{stored.at("refusal"),
                             stored.at("maps"),
                             {stored.at("head"), stored.at("box_channels"), stored.at("anchors_a_cell"),
                              stored.value("parts", 0), true, stored.value("maps_of_parts", 0)},
                             stored.at("anchors"),
                             stored.at("classes"),
                             stored.at("resizes")};
    record.form.has_raw_parts = record.form.parts > 0;
    record.has_prototypes = stored.value("prototypes", false);
    for (const json& branch : stored.at("branches")) record.branches.push_back(branch_from(branch));
    return is_sound(record) ? std::optional(record) : std::nullopt;
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

Specialisation::Specialisation(EquivalenceRecord record, const Recipe& recipe, TensorInfo picture)
    : record_(std::move(record)),
      picture_(std::move(picture)),
      decoder_(record_.form, record_.applied_to(recipe), record_.classes),
      sizes_(sizes_for(recipe, record_)) {
  std::vector<std::string> tensors = record_.maps;
  for (const MapBranch& branch : record_.branches) tensors[branch.map] = branch.features.name;
  for (const std::string& tensor : tensors) {
    output_of_maps_.push_back(std::ranges::find(outputs_, tensor) - outputs_.begin());
    if (output_of_maps_.back() == outputs_.size()) outputs_.push_back(tensor);
  }
}

Size Specialisation::size_for(Size picture) const {
  const Size inner = letterboxed(picture, sizes_[0], Alignment::center);
  // The smallest come last.
  return *std::find_if(sizes_.rbegin(), sizes_.rend(),
                       [&](Size size) { return size.width >= inner.width && size.height >= inner.height; });
}

runtime::VariantKey Specialisation::main_variant(Size size, std::int64_t batch,
                                                 runtime::Concurrency concurrency) const {
  return {
      {{picture_.name, picture_shape(picture_, batch, size)}}, outputs_, concurrency, runtime::resized_part};
}

runtime::VariantKey Specialisation::branch_variant(const MapBranch& branch,
                                                   runtime::Concurrency concurrency) const {
  return {{{branch.features.name, branch.features.shape}},
          {record_.maps[branch.map]},
          concurrency,
          runtime::branch_part};
}

std::vector<std::string> Specialisation::steps() const {
  std::vector<std::string> steps{
      fmt::format("cut at its {} head maps, so only cells whose score passes are decoded",
                  record_.head_count() + record_.form.apart)};
  std::vector<std::string> sizes;
  for (const Size size : sizes_) sizes.push_back(fmt::format("{}x{}", size.width, size.height));
  if (sizes_.size() > 1)
    steps.push_back(fmt::format("resized to the least of {} that holds the picture", fmt::join(sizes, ", ")));
  const auto count = [&](MapKind kind) {
    return std::ranges::count_if(record_.branches,
                                 [&](const MapBranch& branch) { return record_.kind_of(branch) == kind; });
  };
  if (count(MapKind::head) > 0)
    steps.push_back(fmt::format("its {} box branches run only around those cells", count(MapKind::head)));
  if (count(MapKind::parts) > 0) {
    steps.push_back(fmt::format("its {} {} branches run only for the objects that are reported",
                                count(MapKind::parts), record_.has_prototypes ? "mask" : "keypoint"));
  }
  if (count(MapKind::prototypes) > 0)
    steps.emplace_back("its masks' prototypes are computed only under those objects");
  return steps;
}

}  // namespace inferry::predict
