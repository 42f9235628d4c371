// POST /v1/predict[/NAME]
#include "core/text.h"
#include "media/drawing/annotate.h"
#include "media/pictures/image.h"
#include "pipeline/hiding.h"
#include "server/large_buffers.h"
#include "server/routes/picture_request.h"
#include "server/routes/routes.h"

namespace inferry::server {
namespace {

/// "json", "jpeg" or "png".
std::string format_for(const Call& call, std::string named) {
  if (named.empty()) {
    // Only the first choice counts, since some clients list pictures among all else that they take.
    const std::string_view accept = call.header("accept");
    const std::string first = lower(trim(accept.substr(0, accept.find_first_of(",;"))));
    return first == "image/png" ? "png" : first == "image/jpeg" || first == "image/*" ? "jpeg" : "json";
  }
  if (named == "jpg") return "jpeg";
  if (named != "json" && named != "jpeg" && named != "png")
    fail_usage("format: expected json, jpeg or png, not {}", quote(named));
  return named;
}

/// Of a result, or of a crop of its cascade.
template <class Findings>
bool has_map(const Findings& found) {
  return found.map || std::ranges::any_of(found.detections, [](const Detection& object) {
           return std::ranges::any_of(object.then, has_map<Detection::Crop>);
         });
}

Reply annotated_reply(std::vector<Result>& results, const std::string& format,
                      std::span<const std::string> hidden) {
  Result& shown = results[0];
  if (!hidden.empty()) {
    shown.picture = pipeline::with_classes_hidden(shown.picture, std::span(results).subspan(1), hidden);
    if (has_map(shown)) refuse(403, "a model's own picture could show what --blur hides; ask for JSON");
  }
  return {.type = "image/" + format,
          .body = media::encode_image("reply." + format, annotated(shown, annotated_size(shown)))};
}

}  // namespace

Reply predict_picture(ModelService& service, Call& call, std::string_view name) {
  const ServedModel& model = name.empty() ? service.models().front() : service.find(name);
  call.model = model.name();
  PictureRequest asked = take_picture_request(call);
  check_object_count(asked.request.recipe, model.recipe());
  asked.request.model = model.slot.name;
  const std::string format = format_for(call, asked.format);
  std::vector<Request> requests;
  requests.push_back(std::move(asked.request));
  if (format == "json") {
    const std::string source = asked.filename.empty() ? "request" : asked.filename;
    return service.ask(call, std::move(requests), [source](std::vector<Result>& results) {
      results[0].source = source;
      return Reply{.type = "application/json", .body = results[0].to_json() + "\n"};
    });
  }

  // What is hidden is found without the caller's keys, which could else leave it out.
  const ModelService::Hidden hidden = service.hidden();
  for (const ServedModel* finder : hidden.finders) {
    if (finder->recipe().resize == Resize::crop)
      refuse(403, "the model that finds what --blur hides sees only the middle of a picture; ask for JSON");
    if (!call.memory->resize((requests.size() + 1) * requests[0].encoded.size())) refuse_for_memory();
    Recipe all = pipeline::asked_for_hiding(finder->recipe());
    if (all.classes.empty())
      all.classes = finder->recipe().labels;  // A reload may have narrowed the model's own.
    std::string copy;
    make_room(copy, requests[0].encoded.size());
    copy += requests[0].encoded;
    requests.push_back({.encoded = std::move(copy), .model = finder->slot.name, .recipe = std::move(all)});
  }
  return service.ask(call, std::move(requests), [format, hidden](std::vector<Result>& results) {
    return annotated_reply(results, format, hidden.classes);
  });
}

}  // namespace inferry::server
