// Writing models: engine files, and ONNX with every op lowered.
#include <algorithm>

#include "api/model_access.h"
#include "core/error.h"
#include "core/log.h"
#include "graph/ops/rewrite.h"
#include "inferry/convert.h"
#include "io/file_identity.h"
#include "runtime/model_files/engine_file.h"

namespace inferry {
namespace {

using runtime::Artifact;

const Artifact& onnx_of(predict::LoadedModel& loaded_model) {
  const auto& artifacts = loaded_model.network().artifacts();
  const auto onnx = std::ranges::find(artifacts, runtime::Format::onnx, &Artifact::format);
  if (onnx == artifacts.end() || (onnx->engine && !onnx->engine->portable))
    fail("there is no ONNX model to write; give the original with -m");
  return *onnx;
}

std::string lowered_onnx(predict::LoadedModel& loaded_model, const runtime::VariantKey& variant) {
  graph::Graph graph = runtime::edited_graph(onnx_of(loaded_model), variant);
  if (!graph.weight_folder().empty()) fail("the weights are over 2 GB, which one ONNX file cannot hold");
  for (const graph::BoundOp& op : graph::bind_ops(graph, loaded_model.network().compiler().ops(),
                                                  [](const inferry_op&) { return true; })) {
    if (!op.lowered)
      fail("{} has no lowering for this model's opset; add one to the op, or export with a newer opset",
           op.node->title());
  }
  return graph.serialize();
}

/// All that a session or a predictor without batches may ask for.
std::vector<runtime::VariantKey> variants_of(const predict::Plan& plan, runtime::Concurrency concurrency) {
  std::vector keys{plan.variant(false, false, concurrency)};
  if (const auto& fast = plan.specialisation) {
    for (const Size size : fast->sizes())
      keys.push_back(fast->main_variant(size, std::max<std::int64_t>(plan.batch, 1), concurrency));
    for (const predict::MapBranch& branch : fast->record().branches)
      keys.push_back(fast->branch_variant(branch, concurrency));
  } else if (plan.variant(true, false, concurrency) != keys[0]) {
    keys.push_back(plan.variant(true, false, concurrency));
  }
  return keys;
}

void refuse_to_overwrite(const fs::path& file) {
  fail_usage("{}: it is the model that is being read, and would be overwritten; write elsewhere",
             file.string());
}

void add_compiled_forms(predict::LoadedModel& loaded_model, const runtime::Target& target,
                        runtime::Engine& engine) {
  runtime::Network& network = loaded_model.network();
  const runtime::Concurrency concurrency = network.default_concurrency();
  const predict::Plan& plan = loaded_model.plan(target, concurrency);
  // What was only assumed of a model that cannot be read must not pass for the user's word later.
  Recipe recipe = plan.recipe;
  if (recipe.task == TaskKind::custom) recipe.agnostic = recipe.agnostic.value_or(false);  // See add_stored.
  if (plan.unread.empty()) {
    engine.recipe = recipe.to_toml();
    engine.is_read_by_evidence = true;
  }
  if (plan.specialisation) engine.specialisation = plan.specialisation->record().to_json();
  if (!target.artifact->graph) return;
  bool is_proven = false;
  for (const runtime::VariantKey& key : variants_of(plan, concurrency)) {
    runtime::CompiledForm form;
    const auto compiled = network.compiler().compile(target, key, &form);
    is_proven |= runtime::stand_in_for_open_axes(target, *compiled) == nullptr;
    if (form.bytes->empty())
      fail(
          "{}: {} cannot save what it compiles, as on a full disk; free some space, or build for "
          "another runtime",
          target.artifact->name, target.name);
    engine.compiled.push_back(std::move(form));
  }
  if (!is_proven) throw runtime::RuntimeFailure("with open axes, it may yet refuse the graph");
  log::info("compiled for {} {}", target.name, target.backend->version());
}

std::string engine_file(predict::LoadedModel& loaded_model, bool portable) {
  std::vector<Artifact> stored = loaded_model.network().artifacts();
  const Artifact* first = loaded_model.network().artifacts().data();
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (stored[i].format == runtime::Format::openvino_ir)
      fail("an engine file cannot hold OpenVINO's IR; build it from the ONNX model");
    const bool has_weights = !stored[i].engine || stored[i].engine->portable;
    stored[i].engine = {.portable = !stored[i].graph || (portable && has_weights),
                        .recipe = loaded_model.stated(first[i]).to_toml(),
                        .is_read_by_evidence = !first[i].engine || first[i].engine->is_read_by_evidence};
  }
  loaded_model.network().for_each_chosen([&](const runtime::Target& target) {
    runtime::Engine engine = *stored[target.artifact - first].engine;
    add_compiled_forms(loaded_model, target, engine);
    stored[target.artifact - first].engine = std::move(engine);
  });
  return runtime::write_engine(stored);
}

}  // namespace

void Model::save(const std::filesystem::path& file, const SaveOptions& options) const {
  predict::LoadedModel& loaded_model = detail::ModelAccess::loaded_model(*this);
  const std::string extension = extension_of(file);
  if (extension != ".ferry" && extension != ".onnx")
    fail_usage("{}: a model is saved as .ferry or .onnx; use one of those names", file.string());
  if (!loaded_model.followers().empty())
    fail_usage("{}: a file holds one model, and this is a cascade; save each on its own", file.string());
  if (loaded_model.gallery() != nullptr)
    fail_usage("{}: a file cannot hold a gallery; save the model without it, and give it when you run that",
               file.string());
  // A link may lead to the model's weights, labels or recipe.
  if (extension_of(behind_links(file)) != extension && was_read(file)) refuse_to_overwrite(file);
  for (const Artifact& artifact : loaded_model.network().artifacts()) {
    std::error_code ignored;
    if (fs::equivalent(file, artifact.path, ignored) &&
        (!artifact.engine || !artifact.engine->portable || !options.portable)) {
      refuse_to_overwrite(file);
    }
  }
  const auto onnx = [&] {
    return lowered_onnx(loaded_model, loaded_model.stated_variant(onnx_of(loaded_model)));
  };
  write_file(file,
             extension == ".onnx" ? about(file.string(), onnx) : engine_file(loaded_model, options.portable));
}

Recipe save_for_converter(const Model& model, const std::filesystem::path& file) {
  predict::LoadedModel& loaded_model = detail::ModelAccess::loaded_model(model);
  const Artifact& onnx = onnx_of(loaded_model);
  if (loaded_model.network().artifacts().size() > 1)
    fail_usage("{}: it is open in several formats; convert the ONNX model alone", onnx.name);
  if (std::error_code ignored; fs::equivalent(file, onnx.path, ignored)) refuse_to_overwrite(file);

  const runtime::Concurrency concurrency = loaded_model.network().default_concurrency();
  const predict::Plan& plan = loaded_model.plan(concurrency);
  Recipe recipe = model.recipe();
  runtime::VariantKey variant = plan.variant(true, false, concurrency);
  // A model with masks or keypoints goes to a converter with its tail, which is made for one size.
  const bool has_parts = plan.specialisation && plan.specialisation->record().form.parts > 0;
  if (const Size own = has_parts ? predict::size_of_picture(predict::picture_port(plan.ports)->info) : Size{};
      own.width > 0 && own.height > 0 && own != plan.recipe.size)
    fail_usage("{}: it can be converted only at {}x{}; export it at the size that you want", onnx.name,
               own.width, own.height);
  if (plan.specialisation && !has_parts) {
    const predict::Specialisation& cut = *plan.specialisation;
    variant = cut.main_variant(cut.sizes()[0], std::max<std::int64_t>(plan.batch, 1), concurrency);
    variant.outputs = cut.record().maps;  // With their box branches, which an accelerator computes whole.
    if (recipe.head == Head::end2end) recipe.iou = recipe.iou.value_or(1);  // It was trained to need no NMS.
    recipe = cut.record().applied_to(std::move(recipe));
    recipe.head = cut.record().form.head;
  }
  write_file(file, about(onnx.name, [&] { return lowered_onnx(loaded_model, variant); }));
  recipe.outputs.clear();
  recipe.shape.clear();
  return recipe;
}

}  // namespace inferry
