#pragma once

#include <mutex>

#include "builder.h"

namespace inferry::snpe {

/// A tensor as SNPE knows it, and the buffer that it gets.
struct Port {
  TensorInfo info{};
  Encoding encoding = Encoding::float32;
};

/// A .dlc file that has been built once, which tells its tensors. Each context needs a build of its own.
class Network : public runtime::Executable {
 public:
  Network(const Api& api, const runtime::CompileRequest& request, const backends::Options& options);

  std::unique_ptr<runtime::Context> create_context() override;

  const Api& api;
  const bool shares_memory;
  std::vector<Port> input_ports;
  std::vector<Port> output_ports;   ///< All that SNPE gives: each needs a buffer.
  std::vector<std::size_t> picked;  ///< For each of `outputs`, its place among those.

 private:
  /// A wanted name, with the tensors that it stands for.
  using Meanings = std::map<std::string, std::vector<std::string>>;

  Meanings build_with(const std::vector<std::string>& wanted);
  std::vector<std::string> tensors_for(const std::string& name) const;
  void describe(bool quantized);
  Port port_of(const std::string& name, bool quantized) const;
  void pick(const std::vector<std::string>& wanted, const Meanings& meanings);
  Owned take_network();

  Builder builder_;
  Outputs asked_;
  std::mutex mutex_;
  Owned spare_;  // The first build, until a context takes it.
};

}  // namespace inferry::snpe
