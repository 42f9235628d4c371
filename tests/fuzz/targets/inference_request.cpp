// An input is the header that tells the JSON's length, on a line, and then a body of the Open Inference
// Protocol.
#include "server/routes/inference_request.h"

#include "fuzz/target.h"

namespace inferry::fuzz {
namespace {

std::vector<std::string> seeds() {
  const std::string binary =
      R"({"inputs": [{"name": "a", "shape": [2], "datatype": "INT16", "parameters": {"binary_data_size": 4}},)"
      R"({"name": "b", "shape": [], "datatype": "BOOL", "data": [true]}], "parameters": {"timeout": 5}})";
  return {
      "\n"
      R"({"id": "1", "inputs": [{"data": [[1, 2.5], [-3, 4e2]], "name": "x", "shape": [2, 2], "datatype": "FP16"}],)"
      R"("outputs": [{"name": "y", "parameters": {"binary_data": true}}]})",
      "\n"
      R"({"inputs": [{"name": "x", "shape": [3], "datatype": "UINT64", "data": [18446744073709551615, 0, 1.0]},)"
      R"({"name": "none", "shape": [0, 4], "datatype": "FP64", "data": []}]})",
      fmt::format("{}\n{}abcd", binary.size(), binary)};
}

void run(std::string_view input) {
  constexpr std::size_t most_bytes = 65536;
  const std::string_view length = pop_until(input, "\n");
  const server::InferenceRequest request = server::parse_inference_request(input, length, most_bytes);
  std::size_t bytes = 0;
  std::size_t elements = 0;
  for (const Tensor& tensor : request.inputs) {
    bytes += tensor.byte_size();
    elements += tensor.to_floats().size();
  }
  require(bytes <= most_bytes + sizeof(double) * request.inputs.size(), "the tensors are within the limit");
  require(elements <= input.size(), "the body holds each element");
}

const bool added = add_target("inference_request", {seeds, run});

}  // namespace
}  // namespace inferry::fuzz
