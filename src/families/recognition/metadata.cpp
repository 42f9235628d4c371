#include "families/recognition/metadata.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "config/documents/json_or_yaml.h"
#include "config/labels.h"
#include "config/recipe_keys.h"
#include "core/data/frame.h"
#include "core/error.h"
#include "core/log.h"

namespace inferry::families {
namespace {

using Entries = std::map<std::string, std::string>;
using nlohmann::json;

constexpr int pillow_bicubic = 3;
constexpr std::string_view list_marks = "[](),\" ";

Metadata from_ultralytics(Entries entries) {
  Metadata metadata{.from_ultralytics = entries.contains("names") && entries.contains("stride")};
  Recipe& recipe = metadata.recipe;
  for (const char* key : {"imgsz", "kpt_shape"}) check_document_values(entries[key].size());
  if (entries.contains("names")) recipe.labels = parse_labels(entries["names"]);
  if (!metadata.from_ultralytics) return metadata;

  if (const auto sides = split(entries["imgsz"], list_marks); !sides.empty()) {
    recipe.set("size", sides.back() + "x" + sides.front());
  }
  metadata.exported_task = entries["task"];
  if (metadata.exported_task == "classify") {
    recipe.task = TaskKind::classify;
    recipe.crop = 1;
    if (recipe.size && recipe.size->width != recipe.size->height) recipe.resize = Resize::stretch;
    recipe.mean = {0, 0, 0};
    recipe.std = {255, 255, 255};
  }
  if (const auto shape = split(entries["kpt_shape"], list_marks); !shape.empty())
    recipe.set("keypoints", join(shape, "x"));
  std::string family = lower(entries["head"] + entries["description"]);
  std::erase(family, '-');
  if (family.find("rtdetr") != std::string::npos) recipe.head = Head::detr;
  return metadata;
}

Metadata from_yaml(const std::string& text) {
  Entries entries;
  const json tree = parse_json_or_yaml(text);
  for (const auto& entry : tree.items()) entries[entry.key()] = text_of(entry.value());
  return from_ultralytics(entries);
}

float bounded(double value) {
  if (!(std::abs(value) < 1e30)) fail("{} is no mean, deviation or scale; mend it", value);
  return static_cast<float>(value);
}

std::array<float, 3> scaled(const json& values, float factor) {
  std::array<float, 3> channels{};
  for (std::size_t i = 0; i < channels.size(); ++i) {
    const json& value = values.is_array() ? values.at(i % std::max<std::size_t>(values.size(), 1)) : values;
    channels[i] = bounded(factor * bounded(value.get<double>()));
  }
  return channels;
}

Size size_from(const json& width, const json& height) {
  const auto side = [](double pixels) {
    if (!(pixels >= 1 && pixels <= max_picture_side))
      fail("a side of {} pixels is not from 1 to {}; mend it", pixels, max_picture_side);
    return static_cast<int>(pixels);
  };
  return {side(width), side(height)};
}

/// timm and the hub's processors cut the side that they resize to down to whole pixels, where we round.
float crop_for(int side, double fraction) {
  return fraction > 0 && fraction < 1 ? static_cast<float>(side / std::floor(side / fraction)) : 1;
}

Metadata from_hub_config(const std::string& text) {
  const json config = parse_json(text);
  Recipe recipe;
  if (config.contains("id2label")) recipe.labels = parse_labels(config["id2label"].dump());
  const std::string family = config.value("model_type", "");
  if (family == "detr" || family == "yolos" || family == "table-transformer") {
    recipe.activation = Activation::softmax;
  } else if (family.find("detr") != std::string::npos || family == "d_fine") {
    recipe.activation = Activation::sigmoid;
  }
  if (config.value("problem_type", json()) == "multi_label_classification")
    recipe.activation = Activation::sigmoid;
  if (config.contains("pretrained_cfg")) {
    const json& timm = config["pretrained_cfg"];
    recipe.mean = scaled(timm.at("mean"), 255);
    recipe.std = scaled(timm.at("std"), 255);
    recipe.size = size_from(timm.at("input_size").at(2), timm.at("input_size").at(1));
    recipe.crop = crop_for(recipe.size->height, timm.value("crop_pct", 0.875));
    if (timm.value("interpolation", "") == "bicubic") recipe.interpolation = Interpolation::bicubic;
  }
  return {recipe};
}

std::optional<Size> size_in(const json& value) {
  if (value.is_number()) return size_from(value, value);
  if (value.contains("height") && value.contains("width")) return size_from(value["width"], value["height"]);
  return value.contains("shortest_edge") ? size_in(value["shortest_edge"]) : std::nullopt;
}

Metadata from_hub_preprocessor(const std::string& text) {
  json config = parse_json(text);
  if (!config.contains("size") && !config.contains("image_mean")) return {};
  Recipe recipe{.size = size_in(config["size"]), .antialias = true};
  const float scale =
      config["do_rescale"] == false ? 1 : bounded(1 / config.value("rescale_factor", 1 / 255.0));
  const bool normalises = config["do_normalize"] != false && !config["image_mean"].is_null();
  recipe.mean = scaled(normalises ? config["image_mean"] : json(0), scale);
  recipe.std = scaled(normalises ? config["image_std"] : json(1), scale);

  const std::optional<Size> cropped =
      config["do_center_crop"] == false ? std::nullopt : size_in(config["crop_size"]);
  if (cropped && recipe.size) {
    recipe.crop =
        std::min(1.0F, static_cast<float>(cropped->height) / static_cast<float>(recipe.size->height));
    recipe.size = cropped;
  } else if (config["crop_pct"].is_number() && recipe.size.value_or(Size{}).height < 384) {
    // From 384 pixels on, the processors that have this key stretch instead.
    recipe.crop = crop_for(recipe.size.value_or(Size{224, 224}).height, config["crop_pct"]);
  }
  if (config["resample"] == pillow_bicubic) recipe.interpolation = Interpolation::bicubic;
  if (config["do_flip_channel_order"] == true) recipe.color = ColorOrder::bgr;
  recipe.resize = recipe.crop ? Resize::crop : Resize::stretch;
  return {recipe};
}

void add(Metadata& known, const std::string& origin, const std::function<Metadata()>& read) {
  try {
    const Metadata more = read();
    check_values(more.recipe);
    fill_from(known.recipe, more.recipe);
    if (known.exported_task.empty()) known.exported_task = more.exported_task;
    known.from_ultralytics |= more.from_ultralytics;
  } catch (const std::exception& error) {
    log::warning("{} is passed over, for it cannot be read: {}", origin, error.what());
  }
}

}  // namespace

Metadata read_metadata(const std::string& model, const std::map<std::string, std::string>& embedded,
                       const fs::path& model_file) {
  Metadata metadata{.embedded = embedded};
  add(metadata, "the metadata of " + model, [&] { return from_ultralytics(embedded); });
  // A model that describes itself is not second-guessed by files that may belong to its neighbours.
  if (model_file.empty() || metadata.from_ultralytics) return metadata;

  const fs::path folder = model_file.parent_path();
  const auto add_file = [&](const char* name, Metadata (*parse)(const std::string&)) {
    fs::path file = folder / name;
    if (!is_file(file) && folder.filename() == "onnx")
      file = folder.parent_path() / name;  // As the hub has it.
    if (!is_file(file)) return;
    log::info("reading {} as part of the model", file.string());
    add(metadata, file.string(), [&] { return parse(read_document(file)); });
  };
  add_file("metadata.yaml", from_yaml);
  add_file("preprocessor_config.json", from_hub_preprocessor);
  add_file("config.json", from_hub_config);
  return metadata;
}

}  // namespace inferry::families
