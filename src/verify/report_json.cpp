#include <nlohmann/json.hpp>

#include <cmath>

#include "inferry/verify.h"

namespace inferry {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json as_json(const Verification::Side& side) { return {{"model", side.model}, {"runtime", side.runtime}}; }

Json as_json(const Verification& report) {
  const Verification::Finding first = report.findings.empty() ? Verification::Finding{} : report.findings[0];
  Json json{{"agrees", report.agrees},          {"cause", or_null(first.cause)},
            {"cure", or_null(first.cure)},      {"findings", Json::array()},
            {"target", as_json(report.target)}, {"reference", as_json(report.reference)},
            {"inputs", report.inputs},          {"crops", report.crops},
            {"failed", report.failed}};
  for (const auto& finding : report.findings)
    json["findings"].push_back(
        {{"cause", finding.cause}, {"explanation", finding.explanation}, {"cure", finding.cure}});
  for (const auto& figure : report.figures) json[figure.name] = rounded(figure.value);
  json["tolerance"] = report.tolerance;
  json["limits"] = Json::object();
  for (const auto& figure : report.figures) json["limits"][figure.name] = rounded(figure.limit);
  json["worst"] = Json::array();
  for (const auto& sample : report.worst) {
    json["worst"].push_back({{"source", sample.source},
                             {"frame", sample.frame},
                             {"difference", rounded(sample.difference)},
                             {"error", or_null(sample.error)}});
  }
  if (report.layers) {
    json["layers"] = {{"layer", or_null(report.layers->layer)},
                      {"op", or_null(report.layers->op)},
                      {"tensor", or_null(report.layers->tensor)},
                      {"error", report.layers->error},
                      {"limit", report.layers->limit},
                      {"compared", report.layers->compared}};
  }
  if (!report.name.empty()) json["name"] = report.name;
  for (const Verification& next : report.then) json["then"].push_back(as_json(next));
  return json;
}

}  // namespace

std::string Verification::to_json() const {
  return as_json(*this).dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace inferry
