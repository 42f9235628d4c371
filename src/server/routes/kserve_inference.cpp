// POST /v2/models/NAME/infer
#include <fmt/compile.h>

#include <cmath>
#include <typeinfo>

#include "core/data/tensor.h"
#include "core/text.h"
#include "core/threads/cpu_gate.h"
#include "server/routes/inference_request.h"
#include "server/routes/routes.h"

namespace inferry::server {
namespace {

void check_against(const ModelInfo& model, const InferenceRequest& request) {
  for (const Tensor& given : request.inputs) {
    const TensorInfo* input = find_named(model.inputs, given.name);
    if (input == nullptr)
      fail_usage("the model has no input {}; it has {}", quote(given.name), join(names_of(model.inputs)));
    // An empty shape may also be one that the model does not tell.
    if (kserve_type_of(given) != kserve_type_of(*input) ||
        !(input->shape.empty() || fits(given.shape, input->shape)))
      fail_usage("the input {}: expected {} {}, not {} {}", quote(given.name), kserve_type_of(*input),
                 format_shape(input->shape), kserve_type_of(given), format_shape(given.shape));
  }
  for (const InferenceRequest::Output& output : request.outputs) {
    if (find_named(model.outputs, output.name) == nullptr)
      fail_usage("the model has no output {}; it has {}", quote(output.name), join(names_of(model.outputs)));
  }
}

/// Only a runtime can tell that open axes do not agree, or that an index is out of its range.
bool leaves_room_for_faults(const TensorInfo& input) {
  return !is_static(input.shape) || input.type == DataType::int32 || input.type == DataType::int64;
}

/// Flat, with every digit. JSON has no NaN or infinity: they become null.
void append_elements(std::string& json, const Tensor& dense) {
  const std::size_t count = dense.element_count();
  with_type(dense.type, [&](auto zero) {
    using T = decltype(zero);
    const auto append = [&](auto value) {
      if (dense.type == DataType::boolean) {
        json += value != 0 ? "true" : "false";
      } else if (std::isfinite(static_cast<double>(value))) {
        fmt::format_to(std::back_inserter(json), FMT_COMPILE("{}"), value);
      } else {
        json += "null";
      }
    };
    for (std::size_t i = 0; i < count; ++i) {
      if (i > 0) json += ',';
      if constexpr (std::is_same_v<T, Float16>) {
        append(static_cast<const T*>(dense.data)[i].to_float());
      } else {
        append(static_cast<const T*>(dense.data)[i]);
      }
    }
  });
}

/// It is written by hand, since a document of a million numbers would take several times their memory.
Reply inference_reply(const std::string& model, const InferenceRequest& request, const Result& result) {
  std::vector<InferenceRequest::Output> wanted = request.outputs;
  if (wanted.empty()) {
    for (const Tensor& output : result.outputs) wanted.push_back({output.name, request.binary_by_default});
  }
  Reply reply{.type = "application/json"};
  std::string& body = reply.body;
  body = fmt::format(R"({{"model_name": {}, "model_version": "1", {}"outputs": [)", quote(model),
                     request.id ? "\"id\": " + quote(*request.id) + ", " : "");
  std::vector<Tensor> binary;
  for (const InferenceRequest::Output& output : wanted) {
    const Tensor* found = find_named(result.outputs, output.name);
    if (found == nullptr)
      fail_usage("the output {} is the model's state, and is not given out", quote(output.name));
    const Tensor tensor = found->quantization ? as_float32(*found)
                          : is_dense(*found)  ? *found
                                              : found->clone();
    body += fmt::format(R"({}{{"name": {}, "datatype": "{}", "shape": {}, )",
                        &output == wanted.data() ? "" : ", ", quote(output.name), kserve_type_of(*found),
                        format_shape(tensor.shape));
    if (output.is_binary) {
      body += fmt::format(R"("parameters": {{"binary_data_size": {}}}}})", tensor.byte_size());
      binary.push_back(tensor);
    } else {
      append_elements(body += R"("data": [)", tensor);
      body += "]}";
    }
  }
  body += "]}";
  if (binary.empty()) return reply;
  reply.type = "application/octet-stream";
  reply.headers.emplace_back(json_length_header, std::to_string(body.size()));
  for (const Tensor& tensor : binary) body.append(static_cast<const char*>(tensor.data), tensor.byte_size());
  return reply;
}

/// The tensors take the body's place in the call's memory. While both exist, only a few calls may be here.
InferenceRequest take_inference_request(Call& call, std::size_t max_body) {
  constexpr std::size_t small_body = 4096;
  static CpuGate& parsers = *new CpuGate(4, std::chrono::minutes(1));  // Threads may outlive `main`.
  const CpuGate::Turn turn(call.body.size() > small_body ? &parsers : nullptr, 1);
  InferenceRequest request =
      parse_inference_request(call.body, call.header(lower(json_length_header)), max_body);
  std::string().swap(call.body);
  std::size_t bytes = request.id ? request.id->size() : 0;
  for (const Tensor& tensor : request.inputs) bytes += tensor.byte_size();
  if (!call.memory->resize(bytes)) refuse_for_memory();
  return request;
}

}  // namespace

Reply kserve_inference(ModelService& service, Call& call, const ServedModel& model) {
  call.model = model.name();
  InferenceRequest asked = take_inference_request(call, service.options().max_body);
  check_against(model.info(), asked);
  std::vector<Request> requests(1);
  requests[0].input.tensors = std::exchange(asked.inputs, {});
  requests[0].model = model.slot.name;
  requests[0].recipe.task = TaskKind::raw;
  if (asked.timeout < service.options().request_timeout) requests[0].timeout = asked.timeout;
  const auto make = [name = model.name(), asked = std::move(asked)](std::vector<Result>& results) {
    return inference_reply(name, asked, results[0]);
  };
  try {
    return service.ask(call, std::move(requests), make);
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error) || std::ranges::none_of(model.info().inputs, leaves_room_for_faults))
      throw;
    fail_usage("the model cannot compute these tensors: {}", error.what());
  }
}

}  // namespace inferry::server
