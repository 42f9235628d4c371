// A model on ONNX Runtime, on its CPU or on a provider. The onnxruntime and qnn backends share it.
#pragma once

#include <unordered_map>

#include "library.h"

namespace inferry::onnxruntime {

using ProviderOptions = std::unordered_map<std::string, std::string>;

/// What takes the nodes before the CPU does.
struct Provider {
  std::string name{};  ///< ONNX Runtime's, such as "CUDAExecutionProvider".
  ProviderOptions options{};
  bool saves_context = false;  ///< It can save what it compiles, as a model with `EPContext` nodes.
  std::string advice{};        ///< For a model that it takes no part of.

  /// It is asked once a model fails, or leaves nodes to the CPU. It gives a cause and its cure, or nothing.
  std::function<std::string()> diagnose = [] { return std::string(); };
};

/// Without a provider, it runs on the CPU. Throws if the provider takes no node, or leaves some to a CPU that
/// the request forbids.
std::unique_ptr<runtime::Executable> open_session(Ort::Env& environment, runtime::Log log,
                                                  const runtime::CompileRequest& request,
                                                  const std::optional<Provider>& provider);

/// Loads a provider that is a library of its own, once in the process, under its name.
void register_provider(Ort::Env& environment, const std::string& name, const std::filesystem::path& library);

/// Those that the library was built with, and those that were registered and found a device.
std::vector<std::string> provider_names(const Ort::Env& environment);

}  // namespace inferry::onnxruntime
