#pragma once

#include <mutex>
#include <set>

#include "graph/ops/rewrite.h"
#include "runtime/target.h"

namespace inferry::runtime {

enum class Keep { never, if_possible, always };

/// Gets an executable for a variant: from the engine file, else from the cache, else by compiling.
class Compiler {
 public:
  /// `options` must outlive it.
  Compiler(const ModelOptions& options, const Plugins& plugins);

  /// With `saved`, it also gives what an engine file would hold.
  std::shared_ptr<Executable> compile(const Target& target, const VariantKey& key,
                                      CompiledForm* saved = nullptr) const;

  /// For a variant that will not be needed again, and so is not worth a place in the cache.
  std::shared_ptr<Executable> compile_once(const Target& target, const VariantKey& key) const {
    return with_stand_in(target,
                         [&](const Target& on) { return compile_onnx(on, key, Keep::never, nullptr); });
  }

  /// Binds the graph's custom nodes as `compile` would for that target.
  std::vector<graph::BoundOp> bind_ops(graph::Graph& graph, const Target& target) const;

  const graph::OpRegistry& ops() const { return ops_; }

 private:
  std::shared_ptr<Executable> compile_onnx(const Target& target, const VariantKey& key, Keep keep,
                                           CompiledForm* saved) const;
  CompileRequest request_for(const Target& target, const VariantKey& key) const;
  const ModelOptions& options_;
  graph::OpRegistry ops_;
  mutable std::mutex warned_mutex_;
  mutable std::set<std::string> warned_;
};

}  // namespace inferry::runtime
