#pragma once

#include <mutex>

#include "builder.h"
#include "support/compiled_network.h"

namespace inferry::snpe {

/// A tensor as SNPE knows it, and the buffer that it gets.
struct Port {
  TensorInfo info{};
  Encoding encoding = Encoding::float32;
};

/// A .dlc file that has been built once, which tells its tensors. Each context needs a build of its own.
class Network : public backends::CompiledNetwork {
 public:
  /// `own_inputs` are those of the file as it was converted, if they are known.
  Network(const Api& api, const runtime::CompileRequest& request, const backends::Options& options,
          const std::vector<TensorInfo>& own_inputs);

  std::unique_ptr<runtime::Context> create_context() override;

  /// A build takes long, so one that a context is done with serves the next.
  Owned take_network();
  void keep_network(Owned built);

  const Api& api;
  const bool shares_memory;
  std::vector<Port> input_ports;
  std::vector<Port> output_ports;  ///< For `all_outputs`.

 private:
  /// A wanted name, with the tensors that it stands for.
  using Meanings = std::map<std::string, std::vector<std::string>>;

  Meanings build_with(const std::vector<std::string>& wanted);
  std::vector<std::string> tensors_for(const std::string& name) const;
  void describe(bool quantized);
  Port port_of(const std::string& name, bool quantized) const;

  Builder builder_;
  Outputs asked_;
  std::mutex mutex_;
  Owned spare_;  // A build that no context has.
};

}  // namespace inferry::snpe
