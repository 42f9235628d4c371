#include <nlohmann/json.hpp>

#include <cmath>

#include "inferry/verify.h"

namespace inferry {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json as_json(const Verification::Side& side) { return {{"model", side.model}, {"runtime", side.runtime}}; }

}  // namespace

std::string Verification::to_json() const {
  const Finding first = findings.empty() ? Finding{} : findings[0];
  Json json{{"agrees", agrees},
            {"cause", or_null(first.cause)},
            {"cure", or_null(first.cure)},
            {"findings", Json::array()},
            {"target", as_json(target)},
            {"reference", as_json(reference)},
            {"inputs", inputs},
            {"crops", crops},
            {"failed", failed}};
  for (const Finding& finding : findings)
    json["findings"].push_back(
        {{"cause", finding.cause}, {"explanation", finding.explanation}, {"cure", finding.cure}});
  for (const Figure& figure : figures) json[figure.name] = rounded(figure.value);
  json["tolerance"] = tolerance;
  json["limits"] = Json::object();
  for (const Figure& figure : figures) json["limits"][figure.name] = rounded(figure.limit);
  json["worst"] = Json::array();
  for (const Sample& sample : worst) {
    json["worst"].push_back({{"source", sample.source},
                             {"frame", sample.frame},
                             {"difference", rounded(sample.difference)},
                             {"error", or_null(sample.error)}});
  }
  if (layers) {
    json["layers"] = {
        {"layer", or_null(layers->layer)}, {"op", or_null(layers->op)}, {"tensor", or_null(layers->tensor)},
        {"error", layers->error},          {"limit", layers->limit},    {"compared", layers->compared}};
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace inferry
