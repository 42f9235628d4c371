// GET /openapi.json
#include "inferry/devices.h"
#include "server/routes/json_reply.h"
#include "server/routes/routes.h"

namespace inferry::server {
namespace {

constexpr const char* openapi_frame = R"json({
"openapi": "3.0.3",
"info": {"title": "inferry", "description": "Models over HTTP: pictures, the Open Inference Protocol, and DeepStack's detection."},
"servers": [{"url": "."}],
"security": [{}, {"bearer": []}, {"query": []}],
"paths": {},
"components": {
  "securitySchemes": {
    "bearer": {"type": "http", "scheme": "bearer"},
    "query": {"type": "apiKey", "in": "query", "name": "token"}},
  "responses": {
    "Refusal": {
      "description": "400 bad input, 401 no token, 403 another origin, 404 no such model, 413 too large, 503 busy or stopping",
      "content": {"application/json": {"schema":
        {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}}}}},
  "schemas": {
    "File": {"type": "string", "format": "binary"},
    "Class": {"type": "object", "required": ["label", "class", "score"], "properties": {
      "label": {"type": "string"}, "class": {"type": "integer"}, "score": {"type": "number"}}},
    "Detection": {"allOf": [{"$ref": "#/components/schemas/Class"}, {"type": "object", "required": ["box"], "properties": {
      "box": {"description": "x1, y1, x2, y2, in pixels", "type": "array", "items": {"type": "number"}, "minItems": 4, "maxItems": 4},
      "angle": {"type": "number"},
      "corners": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
      "keypoints": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
      "mask": {"description": "In COCO's run-length encoding", "type": "object"},
      "then": {"description": "What a cascade's later models found", "type": "array", "items": {"type": "object"}}}}]},
    "Result": {"description": "As `inferry run` prints it. The model's task decides which findings it has.",
      "type": "object", "required": ["source", "width", "height", "runtime"], "properties": {
      "source": {"type": "string"}, "frame": {"type": "integer"}, "time": {"type": "number"},
      "width": {"type": "integer"}, "height": {"type": "integer"}, "runtime": {"type": "string"}, "model": {"type": "string"},
      "detections": {"type": "array", "items": {"$ref": "#/components/schemas/Detection"}},
      "classes": {"type": "array", "items": {"$ref": "#/components/schemas/Class"}},
      "embedding": {"type": "array", "items": {"type": "number"}},
      "segments": {"type": "array", "items": {"type": "object"}},
      "map": {"type": "object"}, "text": {"type": "string"}, "score": {"type": "number"}, "outputs": {"type": "object"}}},
    "Tensor": {"type": "object", "required": ["name", "datatype", "shape"], "properties": {
      "name": {"type": "string"}, "datatype": {"type": "string", "example": "FP32"},
      "shape": {"type": "array", "items": {"type": "integer"}},
      "parameters": {"type": "object"}, "data": {"type": "array", "items": {}}}}}}})json";

constexpr const char* openapi_predict = R"json({
"summary": "Run a model on a picture",
"parameters": [
  {"name": "conf", "in": "query", "description": "The least score to report", "schema": {"type": "number", "minimum": 0, "maximum": 1}},
  {"name": "iou", "in": "query", "description": "Boxes that overlap a better one by more are removed", "schema": {"type": "number", "minimum": 0, "maximum": 1}},
  {"name": "agnostic", "in": "query", "description": "Boxes of any class suppress each other", "schema": {"type": "boolean"}},
  {"name": "classes", "in": "query", "description": "Report only these, by name or number", "explode": false, "schema": {"type": "array", "items": {"type": "string"}}},
  {"name": "max_detections", "in": "query", "schema": {"type": "integer", "minimum": 1}},
  {"name": "top_k", "in": "query", "description": "Classes to report", "schema": {"type": "integer", "minimum": 1}},
  {"name": "task", "in": "query", "description": "The graph's outputs, undecoded", "schema": {"type": "string", "enum": ["raw"]}},
  {"name": "format", "in": "query", "description": "jpeg and png give the annotated picture, as Accept can", "schema": {"type": "string", "enum": ["json", "jpeg", "png"]}}],
"requestBody": {"required": true, "content": {
  "application/octet-stream": {"schema": {"$ref": "#/components/schemas/File"}},
  "image/*": {"schema": {"$ref": "#/components/schemas/File"}},
  "multipart/form-data": {"schema": {"type": "object", "required": ["image"], "properties": {"image": {"$ref": "#/components/schemas/File"}}}}}},
"responses": {"200": {"description": "The result", "content": {
  "application/json": {"schema": {"$ref": "#/components/schemas/Result"}},
  "image/jpeg": {"schema": {"$ref": "#/components/schemas/File"}},
  "image/png": {"schema": {"$ref": "#/components/schemas/File"}}}}}})json";

constexpr const char* openapi_deepstack = R"json({
"summary": "Find objects, as DeepStack does",
"requestBody": {"required": true, "content": {"multipart/form-data": {"schema": {"type": "object", "required": ["image"], "properties": {
  "image": {"$ref": "#/components/schemas/File"},
  "min_confidence": {"type": "number", "minimum": 0, "maximum": 1},
  "api_key": {"description": "The token", "type": "string"}}}}}},
"responses": {"200": {"description": "The objects, the best first", "content": {"application/json": {"schema": {
  "type": "object", "required": ["success", "predictions"], "properties": {
  "success": {"type": "boolean"}, "duration": {"description": "Milliseconds", "type": "integer"},
  "predictions": {"type": "array", "items": {"type": "object", "properties": {
    "label": {"type": "string"}, "confidence": {"type": "number"},
    "x_min": {"type": "integer"}, "y_min": {"type": "integer"}, "x_max": {"type": "integer"}, "y_max": {"type": "integer"}}}}}}}}}}})json";

constexpr const char* openapi_infer = R"json({
"summary": "Run a model on tensors, by the Open Inference Protocol",
"parameters": [{"name": "Inference-Header-Content-Length", "in": "header", "description": "Where binary tensors follow the JSON, its length", "schema": {"type": "integer"}}],
"requestBody": {"required": true, "content": {
  "application/octet-stream": {"schema": {"$ref": "#/components/schemas/File"}},
  "application/json": {"schema": {"type": "object", "required": ["inputs"], "properties": {
    "id": {"type": "string"}, "parameters": {"type": "object"},
    "inputs": {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}},
    "outputs": {"type": "array", "items": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}, "parameters": {"type": "object"}}}}}}}}},
"responses": {"200": {"description": "The outputs", "content": {
  "application/octet-stream": {"schema": {"$ref": "#/components/schemas/File"}},
  "application/json": {"schema": {"type": "object", "required": ["model_name", "outputs"], "properties": {
    "model_name": {"type": "string"}, "model_version": {"type": "string"}, "id": {"type": "string"},
    "outputs": {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}}}}}}}}})json";

}  // namespace

Reply openapi_description() {
  Json json = Json::parse(openapi_frame);
  json["info"]["version"] = version();
  const auto add = [&](const std::string& path, const char* method, Json operation) {
    operation["responses"]["default"]["$ref"] = "#/components/responses/Refusal";
    if (path.find("{name}") != std::string::npos) {
      operation["parameters"].push_back(
          Json::parse(R"({"name": "name", "in": "path", "required": true, "schema": {"type": "string"}})"));
    }
    json["paths"][path][method] = std::move(operation);
  };
  const auto plain = [](const char* summary) {
    Json operation;
    operation["summary"] = operation["responses"]["200"]["description"] = summary;
    return operation;
  };
  for (const char* path : {"/v1/predict", "/v1/predict/{name}"})
    add(path, "post", Json::parse(openapi_predict));
  for (const char* path : {"/v1/vision/detection", "/v1/vision/custom/{name}"})
    add(path, "post", Json::parse(openapi_deepstack));
  add("/v1/vision/custom/list", "post", plain("The models that find objects"));
  add("/v2", "get", plain("The server's name, version and extensions"));
  add("/v2/health/live", "get", plain("The server lives"));
  add("/v2/health/ready", "get", plain("The models are ready; else 400"));
  add("/v2/repository/index", "post", plain("All models"));
  add("/v2/models/{name}", "get", plain("The model's inputs and outputs"));
  add("/v2/models/{name}/config", "get", plain("The same, as Triton tells it"));
  add("/v2/models/{name}/ready", "get", plain("The model is ready; else 400"));
  add("/v2/models/{name}/infer", "post", Json::parse(openapi_infer));
  add("/metrics", "get", plain("Counters, in Prometheus's text format"));
  return json_reply(std::move(json));
}

}  // namespace inferry::server
