#include "server/routes/routes.h"

#include "server/routes/json_reply.h"

namespace inferry::server {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

template <class Answer>
Reply on_get(const Call& call, const Answer& answer) {
  return call.only_reads() ? answer() : wrong_method(call, "GET, HEAD");
}

template <class Answer>
Reply on_post(ModelService& service, const Call& call, const Answer& answer) {
  if (call.method != "POST") return wrong_method(call, "POST");
  service.wait_until_open();
  return answer();
}

/// The specification has a 4xx for "no".
Reply readiness(const ModelService& service, Json json) {
  const bool is_ready = service.is_ready();
  json["ready"] = is_ready;
  return json_reply(std::move(json), is_ready ? 200 : 400);
}

/// `rest` is NAME[/versions/1][/ready | /config | /infer].
Reply answer_for_kserve_model(ModelService& service, Call& call, std::string_view rest) {
  std::string_view action;
  for (const std::string_view each : {"/ready", "/config", "/infer"}) {
    if (action.empty() && take_suffix(rest, each)) action = each;
  }
  if (!take_suffix(rest, "/versions/1") && rest.find("/versions/") != std::string_view::npos)
    refuse(404, "a model's only version is 1");
  const ServedModel& model = service.find(rest);
  if (action == "/infer")
    return on_post(service, call, [&] { return kserve_inference(service, call, model); });
  return on_get(call, [&] {
    if (action == "/ready") return readiness(service, {{"name", model.name()}});
    service.wait_until_open();
    return action == "/config" ? kserve_model_config(model) : kserve_model_metadata(model);
  });
}

Reply answer_for_kserve(ModelService& service, Call& call, std::string_view rest) {
  if (rest.empty()) return on_get(call, kserve_server_metadata);
  if (rest == "/health/live") return on_get(call, [] { return json_reply({{"live", true}}); });
  if (rest == "/health/ready") return on_get(call, [&] { return readiness(service, {{"live", true}}); });
  if (rest == "/repository/index") return on_post(service, call, [&] { return kserve_model_index(service); });
  if (take_prefix(rest, "/models/")) return answer_for_kserve_model(service, call, rest);
  refuse(404, "there is no such path; /openapi.json lists them");
}

Reply answer_for_v1(ModelService& service, Call& call, std::string_view rest) {
  const auto post = [&](auto route, std::string_view name) {
    return on_post(service, call, [&] { return route(service, call, name); });
  };
  if (rest == "predict") return post(predict_picture, "");
  if (take_prefix(rest, "predict/")) return post(predict_picture, rest);
  if (rest == "vision/detection") return post(deepstack_detection, "");
  if (rest == "vision/custom/list" && std::ranges::count(call.form, "image", &FormField::name) == 0)
    return on_post(service, call, [&] { return deepstack_models(service); });
  if (take_prefix(rest, "vision/custom/")) return post(deepstack_detection, rest);
  refuse(404, "there is no such path; /openapi.json lists them");
}

}  // namespace

std::optional<Reply> answer_for_models(ModelService& service, Call& call) {
  std::string_view rest = call.path;
  if (rest == "/openapi.json") return on_get(call, openapi_description);
  take_suffix(rest, "/");
  if (take_prefix(rest, "/v1/")) return answer_for_v1(service, call, rest);
  if (take_prefix(rest, "/v2")) return answer_for_kserve(service, call, rest);
  return std::nullopt;
}

}  // namespace inferry::server
