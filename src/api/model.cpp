#include <algorithm>

#include "api/gallery.h"
#include "api/model_access.h"
#include "core/error.h"
#include "predict/predictor.h"
#include "runtime/model_files/format.h"

namespace inferry {
namespace {

/// Its embeddings may differ from those that `original` made of the photos.
predict::LoadedModel with_gallery_of(const predict::LoadedModel& original, predict::LoadedModel changed) {
  const predict::Gallery* gallery = original.gallery();
  if (gallery == nullptr) return changed;
  return labelled_by_gallery(std::move(changed), gallery->options);
}

/// A model whose graph `edit` has changed. Its other formats would now be another network.
predict::LoadedModel edited(predict::LoadedModel& loaded_model, decltype(graph::replace_node)& edit,
                            const std::string& place, const std::string& op, const Attributes& attributes) {
  const auto& ops = loaded_model.network().compiler().ops();
  for (runtime::Artifact artifact : loaded_model.network().artifacts()) {
    if (!artifact.graph || (artifact.engine && !artifact.engine->portable)) continue;
    about(artifact.name, [&] { edit(*artifact.graph, place, ops.require(op, "the edit"), attributes); });
    if (artifact.engine) artifact.engine = {.recipe = artifact.engine->recipe};
    return with_gallery_of(loaded_model, loaded_model.with_artifacts({artifact}));
  }
  fail_usage("{}: only an ONNX graph can be edited; open the original model",
             loaded_model.network().artifacts()[0].name);
}

}  // namespace

struct Model::Impl {
  explicit Impl(predict::LoadedModel opened) : loaded_model(std::move(opened)) {}

  /// Lends each caller a predictor of its own, and keeps it for the next one.
  void run(predict::Job& job) {
    std::unique_lock lock(mutex);
    if (idle.empty()) {
      idle.push_back(std::make_unique<predict::Predictor>(
          loaded_model, loaded_model.network().default_concurrency(), 1, made++));
    }
    std::unique_ptr<predict::Predictor> predictor = std::move(idle.back());
    idle.pop_back();
    lock.unlock();
    predictor->predict(std::array{&job});
    lock.lock();
    idle.push_back(std::move(predictor));
  }

  predict::LoadedModel loaded_model;
  std::mutex mutex;
  std::vector<std::unique_ptr<predict::Predictor>> idle;
  unsigned made = 0;
};

std::shared_ptr<predict::LoadedModel> detail::ModelAccess::share(const Model& model) {
  return {model.impl_, &model.impl_->loaded_model};
}

Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Model::Model(const std::filesystem::path& path, const ModelOptions& options)
    : impl_(std::make_shared<Impl>(predict::LoadedModel(runtime::Artifact::open(path), options))) {}

Model::Model(const ModelBytes& bytes, const ModelOptions& options)
    : impl_(std::make_shared<Impl>(predict::LoadedModel(runtime::Artifact::open(bytes), options))) {}

Model Model::from_files(const std::vector<std::filesystem::path>& paths, const ModelOptions& options) {
  if (paths.empty()) fail_usage("no model was given; name its file");
  std::vector<runtime::Artifact> artifacts;
  for (const fs::path& path : paths)
    std::ranges::move(runtime::Artifact::open(path), std::back_inserter(artifacts));
  for (const runtime::Artifact& artifact : artifacts) {
    const auto& first = *std::ranges::find(artifacts, artifact.format, &runtime::Artifact::format);
    if (&first == &artifact) continue;
    fail_usage(
        "{} and {} are both {} files, so the second would never run; give one network in different formats, "
        "or several networks in a run file",
        first.name, artifact.name, runtime::format_name(artifact.format));
  }
  return Model(std::make_shared<Impl>(predict::LoadedModel(std::move(artifacts), options)));
}

Result Model::predict(const std::filesystem::path& image) const {
  Result result = predict(Frame::read(image));
  result.source = image.string();
  return result;
}

Result Model::predict(const Frame& frame) const {
  if (frame.empty()) fail_usage("the frame has no pixels; make it with Frame::wrap or Frame::read");
  return predict(Input{.picture = frame});
}

Result Model::predict(const Input& input) const {
  predict::Job job{input};
  impl_->run(job);
  if (job.error) std::rethrow_exception(job.error);
  return std::move(job.result);
}

Model Model::then(const Model& next, const CascadeOptions& options) const {
  predict::LoadedModel cascade = impl_->loaded_model.followed_by(next.impl_->loaded_model, options);
  // Crops must be compared with crops, and not with whole photos.
  if (const predict::Gallery* gallery = next.impl_->loaded_model.gallery()) {
    GalleryOptions again = gallery->options;
    again.follower = cascade.followers().back().options.name;
    cascade = labelled_by_gallery(cascade, again);
  }
  return Model(std::make_shared<Impl>(std::move(cascade)));
}

Model Model::with_gallery(const GalleryOptions& options) const {
  return Model(std::make_shared<Impl>(labelled_by_gallery(impl_->loaded_model, options)));
}

Model Model::with_recipe(const Recipe& changes) const {
  const predict::LoadedModel& original = impl_->loaded_model;
  return Model(std::make_shared<Impl>(with_gallery_of(original, original.with_recipe(changes))));
}

Model Model::with_node_replaced(const std::string& node, const std::string& op,
                                const Attributes& attributes) const {
  return Model(
      std::make_shared<Impl>(edited(impl_->loaded_model, graph::replace_node, node, op, attributes)));
}

Model Model::with_op_after(const std::string& tensor, const std::string& op,
                           const Attributes& attributes) const {
  return Model(
      std::make_shared<Impl>(edited(impl_->loaded_model, graph::add_op_after, tensor, op, attributes)));
}

std::vector<CustomNode> Model::custom_nodes() const {
  runtime::Network& network = impl_->loaded_model.network();
  std::vector<CustomNode> nodes;
  network.attempt([&](const runtime::Target& target) {
    if (!target.artifact->graph) return;
    graph::Graph graph =
        runtime::edited_graph(*target.artifact, impl_->loaded_model.stated_variant(*target.artifact));
    for (const graph::BoundOp& op : network.compiler().bind_ops(graph, target)) {
      nodes.push_back({op.node->name, op.node->op.name, op.node->op.version,
                       op.lowered ? OpForm::lowering : OpForm::kernel});
    }
  });
  return nodes;
}

ModelInfo Model::info() const { return impl_->loaded_model.info(); }

Recipe Model::recipe() const {
  const predict::Plan& plan = impl_->loaded_model.plan();
  if (!plan.unread.empty()) throw Error(plan.unread);
  return plan.recipe;
}

std::vector<std::string> Model::specialisation() const {
  const predict::Plan& plan = impl_->loaded_model.plan();
  if (plan.specialisation) return plan.specialisation->steps();
  return {"runs as exported" + (plan.unspecialised.empty() ? "" : ": " + plan.unspecialised)};
}

RuntimeChoice Model::runtime() const {
  runtime::Network& network = impl_->loaded_model.network();
  if (!network.has_compiled()) {
    network.attempt([&](const runtime::Target& target) {
      network.compile(target, impl_->loaded_model.stated_variant(*target.artifact));
    });
  }
  return network.choice();
}

std::vector<RuntimeTime> Model::runtime_times() const { return impl_->loaded_model.network().times(); }

}  // namespace inferry
