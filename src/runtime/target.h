#pragma once

#include <algorithm>

#include "core/data/tensor.h"
#include "inferry/error.h"
#include "runtime/model_files/artifact.h"

namespace inferry::runtime {

/// A runtime is missing, or failed to compile or execute. Unlike other errors, it leads on to the next
/// runtime.
class RuntimeFailure : public Error {
 public:
  using Error::Error;
};

/// The runtime cannot take this one input, as for its size, and may well take the next.
class UnfitInput : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

/// Calls into a backend, whose exceptions become `RuntimeFailure` unless they blame the request.
template <class Call>
decltype(auto) call_backend(Call&& call) {
  try {
    return std::forward<Call>(call)();
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    throw RuntimeFailure(error.what());
  }
}

/// A usable device of a runtime, with the artifact that it reads.
struct Target {
  std::string name;  ///< "runtime:device"
  std::string device;
  Backend* backend;
  const Artifact* artifact;
  Capabilities capabilities{};
  Settings settings{};
  bool may_use_cpu = true;
  std::string plugin_digests{};  ///< Of the libraries with plugins of the runtime's own.

  Precision precision = Precision::float32;  ///< Never `automatic`.
  const Target* exact = nullptr;  ///< If `automatic` has lowered that precision, the same device in float32.
  bool is_rival = false;          ///< One of the CPU runtimes among which "auto" chooses.

  /// Set for a rival that `is_partial`. It gives the next usable runtime, or null.
  std::function<const Target*()> stand_in{};
};

/// For what no result is named after, as a probe or a part: if the target cannot, its stand-in does it.
template <class Body>
auto with_stand_in(const Target& target, const Body& body) {
  try {
    return body(target);
  } catch (const RuntimeFailure&) {
    const Target* other = target.stand_in ? target.stand_in() : nullptr;
    if (other == nullptr) throw;
    return body(*other);
  }
}

/// A runtime that `is_partial` sees all that it lacks only once it knows the shapes. So where nothing could
/// fail over later, its stand-in takes what has an open axis. Null if the target will do.
inline const Target* stand_in_for_open_axes(const Target& target, const Executable& compiled) {
  const auto is_fixed = [](const TensorInfo& input) { return is_static(input.shape); };
  return target.stand_in && !std::ranges::all_of(compiled.inputs, is_fixed) ? target.stand_in() : nullptr;
}

// The rewrites of graph/specialise.h, by the names that engine files hold.
inline constexpr const char* resized_part = "resized";  ///< Constants follow the picture's new shape.
inline constexpr const char* branch_part = "branch";    ///< The one shape is that of the branch's features.

/// What distinguishes one compiled form of an artifact from another.
struct VariantKey {
  std::map<std::string, Shape> shapes{};
  std::vector<std::string> outputs{};
  Concurrency concurrency{};
  std::string part{};                   ///< Empty for the graph as exported, or one of those above.
  std::set<std::string> data_inputs{};  ///< As `CompileRequest::data_inputs`.

  auto operator<=>(const VariantKey&) const = default;
};

/// The artifact's graph with the key's shapes and outputs.
graph::Graph edited_graph(const Artifact& artifact, const VariantKey& key);

}  // namespace inferry::runtime
