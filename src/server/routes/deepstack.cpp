// DeepStack's routes for object detection, which CodeProject.AI has too.
#include <cmath>

#include "core/text.h"
#include "server/routes/json_reply.h"
#include "server/routes/picture_request.h"
#include "server/routes/routes.h"

namespace inferry::server {
namespace {

const ServedModel& detector_named(const ModelService& service, std::string_view name) {
  if (name.empty()) {
    const auto first = std::ranges::find_if(service.models(), &ServedModel::is_detector);
    if (first == service.models().end())
      refuse(404, "no model of this server finds objects; use /v1/predict");
    return *first;
  }
  const ServedModel& model = service.find(name);
  if (!model.is_detector()) fail_usage("the model {} finds no objects; use /v1/predict", quote(name));
  return model;
}

/// The best come first: Frigate stops reading at the first that is too weak for it.
Reply predictions_reply(std::vector<Result>& results) {
  Result& result = results[0];
  std::ranges::stable_sort(result.detections, std::greater(), &Detection::score);
  Json predictions = Json::array();
  for (const Detection& found : result.detections) {
    predictions.push_back({{"confidence", pipeline::rounded(found.score, 6)},
                           {"label", found.label},
                           {"x_min", std::lround(found.box.x1)},
                           {"y_min", std::lround(found.box.y1)},
                           {"x_max", std::lround(found.box.x2)},
                           {"y_max", std::lround(found.box.y2)}});
  }
  return json_reply({{"success", true},
                     {"predictions", std::move(predictions)},
                     {"duration", std::lround(result.timing.latency * 1000)}});
}

}  // namespace

Reply deepstack_detection(ModelService& service, Call& call, std::string_view name) {
  const ServedModel& model = detector_named(service, name);
  call.model = model.name();
  std::vector<Request> requests;
  Request& request = requests.emplace_back(take_picture_request(call).request);
  if (request.recipe.task) fail_usage("task: this route gives only detections; use /v1/predict");
  check_object_count(request.recipe, model.recipe());
  request.model = model.slot.name;
  return service.ask(call, std::move(requests), predictions_reply);
}

Reply deepstack_models(const ModelService& service) {
  Json names = Json::array();
  for (const ServedModel& model : service.models()) {
    if (model.is_detector()) names.push_back(model.name());
  }
  return json_reply({{"success", true}, {"models", std::move(names)}});
}

}  // namespace inferry::server
