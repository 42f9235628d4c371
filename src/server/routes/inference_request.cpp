#include "server/routes/inference_request.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <utility>

#include "core/data/tensor.h"
#include "core/text.h"
#include "server/call.h"
#include "server/large_buffers.h"
#include "server/routes/json_reply.h"

namespace inferry::server {
namespace {

constexpr int most_axes = 16;
constexpr std::size_t most_tokens = 8192;  // Besides the tensors' data.

using OnElement = std::function<void(std::size_t input, const Json& value)>;

/// Follows the parser, and keeps the inputs' data out of its document, where a number of two bytes would
/// take sixteen.
class DataSieve {
 public:
  explicit DataSieve(const OnElement& on_element) : on_element_(on_element) {}

  bool keeps(int depth, Json::parse_event_t event, const Json& parsed) {
    using Event = Json::parse_event_t;
    constexpr int of_request = 1;
    constexpr int of_input = 3;
    if (depth > of_input + most_axes) fail_usage("the JSON is nested too deeply");
    if (in_data_ && depth > of_input) {
      if (event == Event::object_start || event == Event::key)
        fail_usage("data: expected an array of numbers");
      if (event == Event::value && on_element_) on_element_(inputs_ - 1, parsed);
      return event == Event::array_start;
    }
    if (++tokens_ > most_tokens) fail_usage("the JSON has more than {} parts besides its data", most_tokens);
    if (depth == of_request && event == Event::key) in_inputs_ = parsed == "inputs";
    if (depth == of_request + 1 && event == Event::object_start && in_inputs_) ++inputs_;
    if (depth < of_input || event == Event::key)
      in_data_ = in_inputs_ && inputs_ > 0 && depth == of_input && parsed == "data";
    return true;
  }

 private:
  const OnElement& on_element_;
  std::size_t tokens_ = 0;
  std::size_t inputs_ = 0;
  bool in_inputs_ = false;
  bool in_data_ = false;
};

Json sifted(std::string_view text, const OnElement& on_element = {}) {
  DataSieve sieve(on_element);
  try {
    return Json::parse(text, [&](int depth, Json::parse_event_t event, Json& parsed) {
      return sieve.keeps(depth, event, parsed);
    });
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    const std::size_t start = cause.find("] ") + 2;
    fail_usage("the body is no JSON: {}",
               cause.substr(start, cause.find("; last read") - start).substr(0, 200));
  }
}

using JsonTest = bool (Json::*)() const noexcept;

/// Null if the object lacks it.
const Json* member_if_any(const Json& object, const char* key, JsonTest is_right, const char* wanted) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (!(*found.*is_right)()) fail_usage("{}: expected {}", key, wanted);
  return &*found;
}

const Json& member(const Json& object, const char* key, JsonTest is_right, const char* wanted) {
  const Json* found = member_if_any(object, key, is_right, wanted);
  if (found == nullptr) fail_usage("{} is missing; expected {}", quote(key), wanted);
  return *found;
}

const Json* parameter(const Json& owner, const char* key, JsonTest is_right, const char* wanted) {
  const Json* all = member_if_any(owner, "parameters", &Json::is_object, "an object");
  return all == nullptr ? nullptr : member_if_any(*all, key, is_right, wanted);
}

bool switch_in(const Json& owner, const char* key, bool by_default) {
  const Json* given = parameter(owner, key, &Json::is_boolean, "true or false");
  return given == nullptr ? by_default : given->get<bool>();
}

/// Triton's other extensions change what a request means, so to pass over them would give a wrong answer.
void refuse_extensions(const Json& owner) {
  const Json* all = member_if_any(owner, "parameters", &Json::is_object, "an object");
  for (const char* key : {"classification", "shared_memory_region", "sequence_id"}) {
    if (all != nullptr && all->contains(key)) fail_usage("the parameter {} is not supported", quote(key));
  }
}

TensorInfo described_input(const Json& input, std::size_t& bytes_left) {
  TensorInfo info;
  const auto& type =
      member(input, "datatype", &Json::is_string, "a name such as FP32").get_ref<const std::string&>();
  const auto* known = std::ranges::find(kserve_types, type);
  if (type == "BYTES") fail_usage("datatype: no model takes BYTES; send a picture's file to /v1/predict");
  if (known == kserve_types.end()) fail_usage("datatype: expected a name such as FP32, not {}", quote(type));
  info.type = static_cast<DataType>(known - kserve_types.begin());

  const Json& shape = member(input, "shape", &Json::is_array, "an array of sizes");
  if (shape.size() > most_axes) fail_usage("shape: it has more than {} axes", most_axes);
  std::size_t bytes = size_of(info.type);
  for (const Json& axis : shape) {
    if (!axis.is_number_unsigned()) fail_usage("shape: expected whole numbers from 0");
    const std::uint64_t length = axis.get<std::uint64_t>();
    if (length > bytes_left / bytes)
      refuse(413, "the tensors are over the limit of --max-body; send smaller ones");
    bytes *= std::max<std::uint64_t>(length, 1);
    info.shape.push_back(static_cast<std::int64_t>(length));
  }
  bytes_left -= std::min(bytes, bytes_left);
  return info;
}

/// Empty unless the type holds that value, but for a float's rounding.
template <class T>
std::optional<T> element_from(const Json& value) {
  if constexpr (std::is_integral_v<T>) {
    const auto checked = [](auto whole) {
      return std::in_range<T>(whole) ? std::optional(static_cast<T>(whole)) : std::nullopt;
    };
    if (value.is_number_unsigned()) return checked(value.get<std::uint64_t>());
    if (value.is_number_integer()) return checked(value.get<std::int64_t>());
    const double real = value.is_number() ? value.get<double>() : 0.5;
    return std::abs(real) < 9e15 && real == std::trunc(real) ? checked(static_cast<std::int64_t>(real))
                                                             : std::nullopt;
  } else {
    if (!value.is_number()) return std::nullopt;
    const double real = value.get<double>();
    if constexpr (std::is_same_v<T, Float16>) {
      constexpr double rounds_to_infinity = 65520;
      return std::abs(real) < rounds_to_infinity ? std::optional(Float16::from(static_cast<float>(real)))
                                                 : std::nullopt;
    } else {
      return std::abs(real) <= std::numeric_limits<T>::max() ? std::optional(static_cast<T>(real))
                                                             : std::nullopt;
    }
  }
}

bool store_element(const Tensor& tensor, std::size_t index, const Json& value) {
  if (tensor.type == DataType::boolean) {
    const bool is_set = value == true || value == 1;
    static_cast<std::uint8_t*>(tensor.data)[index] = is_set ? 1 : 0;
    return is_set || value == false || value == 0;
  }
  return with_type(tensor.type, [&](auto zero) {
    const std::optional element = element_from<decltype(zero)>(value);
    if (element) static_cast<decltype(zero)*>(tensor.data)[index] = *element;
    return element.has_value();
  });
}

/// The second pass, now that types and shapes are known: they may stand after the data.
void fill_from_json(std::string_view text, const std::vector<Tensor>& inputs,
                    const std::vector<std::size_t>& wanted) {
  std::vector<std::size_t> given(inputs.size());
  sifted(text, [&](std::size_t input, const Json& value) {
    if (input >= inputs.size()) fail_usage("\"inputs\" is given twice");
    const std::size_t index = given[input]++;
    if (index < wanted[input] && !store_element(inputs[input], index, value))
      fail_usage("the input {}: its element {} is no {}", quote(inputs[input].name), index,
                 kserve_type_of(inputs[input]));
  });
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (given[i] != wanted[i])
      fail_usage("the input {}: its data has {} elements, and its shape {} has {}", quote(inputs[i].name),
                 given[i], format_shape(inputs[i].shape), wanted[i]);
  }
}

/// Takes its bytes off `binary`. Returns false if it has its data in the JSON instead.
bool fill_from_binary(const Json& input, const Tensor& tensor, std::string_view& binary) {
  const Json* size = parameter(input, "binary_data_size", &Json::is_number_unsigned, "a count of bytes");
  if (size == nullptr) {
    member(input, "data", &Json::is_array, "an array, or the parameter binary_data_size");
    return false;
  }
  const std::size_t bytes = tensor.byte_size();
  if (input.contains("data")) fail_usage("it has both data and a binary_data_size");
  if (*size != bytes)
    fail_usage("its binary_data_size is {}, and {} has {} bytes", size->dump(), describe(tensor), bytes);
  if (bytes > binary.size())
    fail_usage("only {} of its {} bytes follow the JSON, whose end {} tells", binary.size(), bytes,
               json_length_header);
  std::copy_n(binary.data(), bytes, static_cast<char*>(tensor.data));
  binary.remove_prefix(bytes);
  return true;
}

std::string name_in(const Json& entry, const char* list) {
  return about(list, [&] {
    refuse_extensions(entry);
    return member(entry, "name", &Json::is_string, "a string").get<std::string>();
  });
}

}  // namespace

InferenceRequest parse_inference_request(std::string_view body, std::string_view json_length,
                                         std::size_t most_bytes) {
  const std::optional length = json_length.empty() ? body.size() : parse_number<std::size_t>(json_length);
  if (!length || *length > body.size())
    fail_usage("{}: expected a count of up to the body's {} bytes", json_length_header, body.size());
  const std::string_view text = body.substr(0, *length);
  std::string_view binary = body.substr(*length);
  const Json json = sifted(text);

  InferenceRequest request;
  refuse_extensions(json);
  if (const Json* id = member_if_any(json, "id", &Json::is_string, "a string"))
    request.id = id->get<std::string>();
  request.binary_by_default = switch_in(json, "binary_data_output", false);
  if (const Json* timeout = parameter(json, "timeout", &Json::is_number_unsigned, "microseconds"))
    request.timeout = timeout->get<double>() / 1e6;
  if (const Json* outputs = member_if_any(json, "outputs", &Json::is_array, "an array")) {
    for (const Json& output : *outputs) {
      std::string name = name_in(output, "outputs");
      if (find_named(request.outputs, name) != nullptr)
        fail_usage("the output {} is asked for twice", quote(name));
      request.outputs.push_back(
          {std::move(name), switch_in(output, "binary_data", request.binary_by_default)});
    }
  }

  std::vector<std::size_t> in_json;
  for (const Json& input : member(json, "inputs", &Json::is_array, "an array of tensors")) {
    const std::string name = name_in(input, "inputs");
    if (find_named(request.inputs, name) != nullptr) fail_usage("the input {} is given twice", quote(name));
    try {
      Tensor& tensor = request.inputs.emplace_back(tensor_for_request(described_input(input, most_bytes)));
      tensor.name = name;
      in_json.push_back(fill_from_binary(input, tensor, binary) ? 0 : tensor.element_count());
    } catch (const UsageError& error) {  // Unlike `about`, it leaves a refusal its status.
      fail_usage("the input {}: {}", quote(name), error.what());
    }
  }
  if (request.inputs.empty()) fail_usage("inputs: expected at least one tensor");
  if (!binary.empty())
    fail_usage("{} bytes follow the JSON that no binary_data_size accounts for", binary.size());
  fill_from_json(text, request.inputs, in_json);
  return request;
}

}  // namespace inferry::server
