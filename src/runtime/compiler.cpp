#include "runtime/compiler.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/data/tensor.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "graph/mixed_precision.h"
#include "graph/ops/attributes.h"
#include "graph/ops/kernel.h"
#include "graph/precompiled.h"
#include "graph/signedness.h"
#include "runtime/cache.h"
#include "runtime/processor.h"
#include "runtime/registry.h"

namespace inferry::runtime {
namespace {

std::string device_of(const Target& target) {
  return target.device == "cpu" ? instruction_sets() : target.backend->device(target.device).description;
}

graph::Unsigned unsigned_for(const Target& target) {
  if (target.device != "cpu") return {};
  const std::string sets = device_of(target);
  const bool is_x86_without_vnni =
      sets.find("sse4") != std::string::npos && sets.find("vnni") == std::string::npos;
  return {.weights = is_x86_without_vnni, .activations = target.capabilities.needs_unsigned_activations};
}

Settings compile_settings(const Target& target, Settings settings) {
  for (const std::string& start : target.capabilities.run_time_settings)
    std::erase_if(settings, [&](const auto& setting) { return lower(setting.first).starts_with(start); });
  return settings;
}

std::vector<OpUse> uses_of(const std::vector<graph::BoundOp>& ops) {
  std::vector<OpUse> uses;
  for (const graph::BoundOp& op : ops) {
    OpUse& use = uses.emplace_back(OpUse{op.node->op.name, op.node->op.version, op.node->name, op.lowered,
                                         graph::to_json(op.node->attributes)});
    for (const Tensor& input : op.node->inputs) {
      if (input.data != nullptr) use.weights.push_back(input.name);
    }
  }
  return uses;
}

const CompiledForm* stored_form(const Target& target, const VariantKey* key) {
  if (!target.artifact->engine) return nullptr;
  for (const CompiledForm& form : target.artifact->engine->compiled) {
    const bool same_variant = key == nullptr || (form.shapes == key->shapes && form.outputs == key->outputs &&
                                                 form.part == key->part);
    if (form.target == target.name && same_variant) return &form;
  }
  return nullptr;
}

/// As a setting, so that the cache tells such forms apart. What the user has set, or an engine file holds,
/// stays as it is, and larger batches are split.
void pass_batch_on(const Target& target, const VariantKey& key, const std::vector<TensorInfo>& inputs,
                   Settings& settings) {
  const auto is_bound = [](const auto& setting) { return lower(setting.first).starts_with("max"); };
  const auto is_open = [](const TensorInfo& input) { return input.shape.size() > 1 && input.shape[0] < 0; };
  const int batch = key.concurrency.batch;
  if (batch > target.capabilities.usual_batch.value_or(batch) && std::ranges::any_of(inputs, is_open) &&
      std::ranges::none_of(settings, is_bound) && stored_form(target, &key) == nullptr)
    settings["max_batch"] = std::to_string(batch);
}

/// Why an engine's form cannot stand for the wanted one; empty if it can.
std::string mismatch(const Target& target, const CompiledForm* stored, const CompiledForm& wanted) {
  if (stored == nullptr) {
    return stored_form(target, nullptr) == nullptr ? "it was not built for " + target.name
                                                   : "it was built for other shapes, outputs or batches";
  }
  if (stored->runtime_version != wanted.runtime_version) {
    return fmt::format("it was built with {} {}, and this is {}", target.name, stored->runtime_version,
                       wanted.runtime_version);
  }
  // The first release noted less of a GPU. Where nothing could be built again, its plan must still open.
  const bool says_less =
      !target.artifact->engine->portable && wanted.device.starts_with(stored->device + ", ");
  if (stored->device != wanted.device && !says_less)
    return fmt::format("it was built for a device with \"{}\", and this has \"{}\"", stored->device,
                       wanted.device);
  if (stored->precision != wanted.precision) return "it was built for another precision";
  for (const auto& [key, value] : wanted.settings) {
    if (!stored->settings.contains(key) || stored->settings.at(key) != value)
      return fmt::format("it was not built with {}={}", key, value);
  }
  if (stored->ops.size() != wanted.ops.size()) return "it was built with other ops";
  for (std::size_t i = 0; i < wanted.ops.size(); ++i) {
    const OpUse& then = stored->ops[i];
    const OpUse& now = wanted.ops[i];
    if (then.name != now.name || then.version != now.version) {
      return fmt::format("it was built with version {} of the op {}, and this is version {}", then.version,
                         then.name, now.version);
    }
    if (then.lowered != now.lowered)
      return fmt::format("it was built with the {} of {}", then.lowered ? "lowering" : "kernel", then.name);
  }
  return {};
}

std::string cache_key(const std::string& model_digest, const CompiledForm& form, bool may_use_cpu) {
  std::string facts =
      fmt::format("{} {} {} {} {} {} {}", INFERRY_VERSION, model_digest, form.target, form.runtime_version,
                  form.device, static_cast<int>(form.precision), may_use_cpu);
  for (const auto& [name, shape] : form.shapes)
    facts += fmt::format(" {} {}", quote(name), format_shape(shape));
  for (const std::string& output : form.outputs) facts += " " + quote(output);
  for (const OpUse& op : form.ops) facts += fmt::format(" {} {} {}", op.name, op.version, op.attributes);
  for (const auto& [key, value] : form.settings) facts += fmt::format(" {}={}", key, quote(value));
  return digest_of(facts);
}

/// Runtimes know names, types and shapes; the graph knows the rest.
void annotate(std::vector<TensorInfo>& tensors, const std::vector<TensorInfo>& declared) {
  for (TensorInfo& tensor : tensors) {
    if (const TensorInfo* known = find_named(declared, tensor.name)) {
      if (tensor.shape.size() == 4) tensor.layout = known->layout;
      tensor.quantization = known->quantization;
    }
  }
}

std::shared_ptr<Executable> ask_backend(const Target& target, const CompileRequest& request,
                                        std::string_view doing) {
  const auto start = std::chrono::steady_clock::now();
  std::shared_ptr<Executable> executable = call_backend([&] { return target.backend->compile(request); });
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  log::debug("{} {} on {} {} in {:.2f} s, for {} x {} threads{}", doing, target.artifact->name, target.name,
             target.backend->version(), took.count(), request.concurrency.workers,
             request.concurrency.threads,
             target.exact != nullptr ? fmt::format(", in {}", to_string(target.precision)) : "");
  return executable;
}

/// Null, with `problem` set, if the runtime does not take what it once saved.
std::shared_ptr<Executable> restore(const Target& target, CompileRequest request, std::string_view bytes,
                                    std::string_view doing, std::string& problem) {
  request.bytes = bytes;
  request.is_saved = true;
  try {
    return ask_backend(target, request, doing);
  } catch (const RuntimeFailure& failure) {
    problem = fmt::format("{} cannot load its compiled form ({})", target.name, failure.what());
    return nullptr;
  }
}

std::shared_ptr<Executable> from_engine(const Target& target, const VariantKey& key,
                                        const CompileRequest& request, CompiledForm& form) {
  const Artifact& artifact = *target.artifact;
  const CompiledForm* stored = stored_form(target, &key);
  std::string problem = mismatch(target, stored, form);
  if (problem.empty()) {
    form.bytes = stored->bytes;
    if (auto executable = restore(target, request, *stored->bytes, "loaded the engine", problem))
      return executable;
  }
  if (!artifact.engine->portable)
    throw RuntimeFailure(problem +
                         ", and it holds no portable model; build it again here, from the original");
  // The parts of a specialised model would each say the same.
  if (!artifact.engine->has_warned->exchange(true)) {
    log::warning("{}: {}, so its portable model is compiled; `inferry build` here would save that time",
                 artifact.name, problem);
  }
  return nullptr;
}

/// `model` makes the bytes to compile, which only a miss needs.
std::shared_ptr<Executable> through_cache(const Target& target, const std::string& model_digest,
                                          const std::function<std::string_view()>& model,
                                          CompileRequest request, CompiledForm& form, Keep keep) {
  const std::string key =
      cache_key(model_digest + target.plugin_digests, form, target.may_use_cpu || target.device == "cpu");
  std::string problem;
  if (auto bytes = keep != Keep::never ? cache::load(key) : std::nullopt) {
    form.bytes = std::make_shared<std::string>(std::move(*bytes));
    if (auto executable = restore(target, request, *form.bytes, "took from the cache", problem))
      return executable;
    log::debug("the cache's entry is replaced: {}", problem);
    form.bytes.reset();
  }
  const auto saved = std::make_shared<std::string>();
  request.bytes = model();
  request.save_to =
      keep == Keep::always || (keep == Keep::if_possible && cache::is_writable()) ? saved.get() : nullptr;
  auto executable = ask_backend(target, request, "compiled");
  if (!saved->empty()) cache::store(key, *saved);
  form.bytes = saved;
  return executable;
}

std::shared_ptr<Executable> compile_graph(const Target& target, const graph::Graph& graph,
                                          CompileRequest request, CompiledForm& form, Keep keep) {
  if (graph::precompiled_by(graph)) {
    if (keep == Keep::always && graph::has_context_file(graph))
      fail(
          "{}: what was compiled lies in a file beside it, which an engine file cannot hold; build from the "
          "original model",
          target.artifact->name);
    form.bytes = std::make_shared<std::string>(graph.serialize());
    request.bytes = *form.bytes;
    request.path = target.artifact->path;
    request.is_precompiled = true;
    return ask_backend(target, request, "loaded");
  }
  request.path = graph.weight_folder();
  if (!request.path.empty() && std::exchange(keep, Keep::never) == Keep::always)
    fail("its weights are over 2 GB, which an engine file cannot hold; run the model as it is");
  std::string serialized;
  const auto model = [&]() -> std::string_view {
    serialized = graph::serialize_unsigned(graph, unsigned_for(target));
    if (target.capabilities.needs_mixed_graph)
      serialized = graph::to_mixed_precision(std::move(serialized), form.precision);
    return serialized;
  };
  return through_cache(target, graph.digest(), model, request, form, keep);
}

/// The allocator would keep, for each thread that compiles, as much as several copies of the model.
struct Tidying {
  Tidying() { malloc_trim(0); }
  Tidying(const Tidying&) = delete;
  Tidying& operator=(const Tidying&) = delete;
  ~Tidying() { malloc_trim(0); }
};

}  // namespace

Compiler::Compiler(const ModelOptions& options, const Plugins& plugins)
    : options_(options), ops_(options.ops, plugins) {
  for (const auto& [name, form] : options.op_forms) {
    if (!name.empty()) ops_.require(name, "--ops");
  }
}

std::vector<graph::BoundOp> Compiler::bind_ops(graph::Graph& graph, const Target& target) const {
  const CompiledForm* stored = stored_form(target, nullptr);
  const auto chosen = [&](const inferry_op& op) -> std::optional<OpForm> {
    for (const auto& [name, form] : options_.op_forms) {
      if (!name.empty() && ops_.find(name) == &op) return form;
    }
    return options_.op_forms.contains("") ? std::optional(options_.op_forms.at("")) : std::nullopt;
  };
  return about(target.artifact->name, [&] {
    auto bound = graph::bind_ops(
        graph, ops_,
        [&](const inferry_op& op) {
          if (const auto form = chosen(op)) return form == OpForm::lowering;
          if (stored == nullptr) return target.capabilities.prefers_lowering;
          return std::ranges::any_of(stored->ops,
                                     [&](const OpUse& use) { return use.name == op.name && use.lowered; });
        },
        [&](const std::string& type) { return target.backend->has_op(type); });
    for (const graph::BoundOp& op : bound) {
      if (!op.lowered && chosen(op.node->op) == OpForm::lowering)
        log::warning("{} has no lowering here, so its kernel is used", op.node->title());
      log::debug("{}: checked, and runs as its {} on {}", op.node->title(),
                 op.lowered ? "lowering" : "kernel", target.name);
    }
    return bound;
  });
}

CompileRequest Compiler::request_for(const Target& target, const VariantKey& key) const {
  const auto warn_once = [this, &target](const std::string& text) {
    const std::lock_guard lock(warned_mutex_);
    if (log::enabled(LogLevel::warning) && warned_.insert(target.name + text).second)
      log::write(LogLevel::warning, runtime_of(target.name), text);
  };
  return {.format = target.artifact->format,
          .data_inputs = key.data_inputs,
          .device = target.device,
          .may_use_cpu = target.may_use_cpu,
          .settings = target.settings,
          .profile = options_.profile,
          .precision = target.precision,
          .concurrency = key.concurrency,
          .ops = &ops_,
          .warn = warn_once};
}

std::shared_ptr<Executable> Compiler::compile(const Target& target, const VariantKey& key,
                                              CompiledForm* saved) const {
  const Artifact& artifact = *target.artifact;
  if (artifact.graph)
    return compile_onnx(target, key, saved != nullptr ? Keep::always : Keep::if_possible, saved);
  CompileRequest request = request_for(target, key);
  request.path = artifact.path;
  request.shapes = key.shapes;
  request.outputs = key.outputs;
  request.bytes = artifact.model_bytes();
  if (!target.capabilities.compiles_own_format) return ask_backend(target, request, "compiled");
  CompiledForm form{.target = target.name,
                    .runtime_version = target.backend->version(),
                    .shapes = key.shapes,
                    .outputs = key.outputs,
                    .settings = compile_settings(target, request.settings)};
  return through_cache(
      target, digest_of(artifact.bytes), [&] { return artifact.model_bytes(); }, request, form,
      Keep::if_possible);
}

std::shared_ptr<Executable> Compiler::compile_onnx(const Target& target, const VariantKey& key, Keep keep,
                                                   CompiledForm* saved) const {
  // The runtime is about to get the weights, and to make its own copy of them.
  target.artifact->graph->drop_weights();
  const Tidying tidying;
  CompileRequest request = request_for(target, key);
  graph::Graph graph = edited_graph(*target.artifact, key);
  const std::vector<graph::BoundOp> ops = bind_ops(graph, target);
  for (const graph::BoundOp& op : ops) {
    if (!op.lowered)
      request.kernels[op.key] =
          about(target.artifact->name, [&] { return std::make_shared<graph::NodeKernel>(op.node); });
  }
  const std::vector<TensorInfo> inputs = graph.inputs();
  const std::vector<TensorInfo> outputs = graph.outputs();
  request.input_names = names_of(inputs);
  request.output_names = names_of(outputs);
  request.has_open_axes =
      !std::ranges::all_of(inputs, [](const TensorInfo& in) { return is_static(in.shape); });
  // A lower precision was asked for when the engine was built.
  if (const CompiledForm* stored = stored_form(target, nullptr);
      stored != nullptr && request.precision == Precision::float32) {
    request.precision = stored->precision;
  }
  if (target.capabilities.lacks_float32 &&
      std::exchange(request.precision, Precision::float16) != Precision::float16)
    request.warn(target.device + " computes in half precision; say --precision float16 to expect that");
  pass_batch_on(target, key, inputs, request.settings);

  CompiledForm form{target.name,
                    target.backend->version(),
                    device_of(target),
                    request.precision,
                    key.shapes,
                    key.outputs,
                    key.part,
                    uses_of(ops),
                    compile_settings(target, request.settings)};
  std::shared_ptr<Executable> executable =
      target.artifact->engine ? from_engine(target, key, request, form) : nullptr;
  if (!executable) executable = compile_graph(target, graph, request, form, keep);
  if (executable->inputs.empty()) executable->inputs = inputs;
  annotate(executable->inputs, inputs);
  annotate(executable->outputs, outputs);
  if (saved != nullptr) *saved = std::move(form);
  return executable;
}

}  // namespace inferry::runtime
