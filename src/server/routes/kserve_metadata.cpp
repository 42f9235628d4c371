// The Open Inference Protocol's metadata, and the configuration that Triton adds to it.
#include "core/text.h"
#include "inferry/devices.h"
#include "server/routes/inference_request.h"
#include "server/routes/json_reply.h"
#include "server/routes/routes.h"

namespace inferry::server {
namespace {

/// The specification has PROJECT_FORMAT.
std::string platform_of(const ModelInfo& model) {
  std::string format = lower(model.format);
  std::ranges::replace(format, ' ', '_');
  return format == "onnx"                 ? "onnx_onnxv1"
         : format.starts_with("tensorrt") ? "tensorrt_plan"
                                          : "inferry_" + format;
}

/// Ultralytics reads it as a Python literal, which JSON is where it holds only strings, numbers and lists.
/// So a model that it did not export gets its labels and size there too.
std::string ultralytics_metadata(const ServedModel& model) {
  const Recipe& recipe = model.recipe();
  Json json{{"stride", 32}, {"task", task_info(recipe.task.value_or(TaskKind::raw)).name}};
  if (recipe.head == Head::end2end) json["end2end"] = "True";
  if (recipe.keypoints) json["kpt_shape"] = *recipe.keypoints;
  for (const char* key : {"stride", "batch", "channels", "args", "end2end", "kpt_names"}) {
    const auto exported = model.info().metadata.find(key);
    if (exported != model.info().metadata.end()) json[key] = exported->second;
  }
  if (recipe.size) json["imgsz"] = {recipe.size->height, recipe.size->width};
  if (!recipe.labels.empty()) json["names"] = recipe.labels;
  return pipeline::json_line(std::move(json));
}

}  // namespace

Reply kserve_server_metadata() {
  return json_reply({{"name", "inferry"},
                     {"version", version()},
                     {"extensions", Json::array({"binary_tensor_data", "model_configuration"})}});
}

Reply kserve_model_metadata(const ServedModel& model) {
  const auto listed = [](const std::vector<TensorInfo>& tensors) {
    Json all = Json::array();
    for (const TensorInfo& each : tensors)
      all.push_back({{"name", each.name}, {"datatype", kserve_type_of(each)}, {"shape", each.shape}});
    return all;
  };
  return json_reply({{"name", model.name()},
                     {"versions", Json::array({"1"})},
                     {"platform", platform_of(model.info())},
                     {"inputs", listed(model.info().inputs)},
                     {"outputs", listed(model.info().outputs)}});
}

Reply kserve_model_config(const ServedModel& model) {
  const auto listed = [](const std::vector<TensorInfo>& tensors) {
    Json all = Json::array();
    for (const TensorInfo& each : tensors)
      all.push_back({{"name", each.name},
                     {"data_type", fmt::format("TYPE_{}", kserve_type_of(each))},
                     {"dims", each.shape}});
    return all;
  };
  Json json{{"name", model.name()},
            {"platform", platform_of(model.info())},
            {"max_batch_size", 0},  // So the dims hold the batch's axis.
            {"input", listed(model.info().inputs)},
            {"output", listed(model.info().outputs)}};
  json["parameters"]["metadata"]["string_value"] = ultralytics_metadata(model);
  return json_reply(std::move(json));
}

Reply kserve_model_index(const ModelService& service) {
  Json all = Json::array();
  for (const std::string& name : service.names())
    all.push_back(
        {{"name", name}, {"version", "1"}, {"state", service.is_ready() ? "READY" : "UNAVAILABLE"}});
  return json_reply(std::move(all));
}

}  // namespace inferry::server
