// Opens what a run file describes: its models with their cascades, and its pipeline.
#include "inferry/run_file.h"

#include <utility>

#include "api/model_access.h"
#include "api/pipeline_impl.h"
#include "io/state_folder.h"
#include "runtime/registry.h"

namespace inferry {
namespace {

/// A follower runs where its leader does unless it names runtimes. Recipes and plugins are each model's own.
void inherit(ModelOptions& options, const ModelOptions& leader) {
  options.threads = leader.threads;
  options.profile = leader.profile;
  options.as_exported |= leader.as_exported;
  const runtime::Settings for_plugins = runtime::without_runtime_settings(leader.settings);
  for (const auto& setting : leader.settings) {
    if (!for_plugins.contains(setting.first)) options.settings.insert(setting);
  }
  options.strict |= leader.strict;
  if (!options.runtimes.empty()) return;
  options.runtimes = leader.runtimes;
  if (options.precision == Precision::float32) options.precision = leader.precision;
}

bool is_given(const GalleryOptions& gallery) { return !gallery.folder.empty() || gallery.min_similarity; }

}  // namespace

Model RunFile::ModelEntry::open() const {
  Model model = Model::from_files(paths, options);
  for (ModelEntry next : then) {
    inherit(next.options, options);
    if (next.cascade.name.empty()) next.cascade.name = next.name;
    GalleryOptions its_gallery = std::exchange(next.gallery, {});  // The photos go through the leader too.
    model = model.then(next.open(), next.cascade);
    its_gallery.follower = detail::ModelAccess::loaded_model(model).followers().back().options.name;
    if (is_given(its_gallery)) model = model.with_gallery(its_gallery);
  }
  return is_given(gallery) ? model.with_gallery(gallery) : model;
}

void RunFile::edit(const std::function<void(RunFile&)>& change) {
  std::vector<std::function<void(RunFile&)>> all = edits;  // What `change` sets is not noted a second time.
  change(*this);
  all.push_back(change);
  edits = std::move(all);
}

Pipeline RunFile::make_pipeline() const {
  PipelineOptions own = options;
  // Two run files may each have a source of the same name.
  if (own.totals.empty() && !file.empty()) own.totals = totals_folder(file);
  own.blur.insert(own.blur.end(), source_defaults.blur.begin(), source_defaults.blur.end());
  Pipeline pipeline(own);
  if (options.reload) pipeline.impl_->reloader = std::make_unique<Reloader>(*this);
  for (ModelEntry model : models) {
    if (model.options.threads == 0) model.options.threads = options.threads;
    const Model opened = model.open();
    pipeline.add_model(opened, model.name);
    if (options.reload) pipeline.impl_->reloader->add_model(opened);
  }
  // Not by `add_source`, since one of them may have turned the file's blur off.
  for (const SourceEntry& source : sources)
    pipeline.impl_->request.sources.push_back({source.source, source.options});
  for (const std::string& sink : sinks) pipeline.add_sink(sink);
  return pipeline;
}

}  // namespace inferry
