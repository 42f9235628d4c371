#pragma once

#include "inferry/recipe.h"
#include "io/plugins/plugin_host.h"
#include "pipeline/stages/stream_info.h"

namespace inferry::predict {
class LoadedModel;
}

namespace inferry::pipeline {

/// A model as a part of a pipeline.
struct ModelSlot {
  std::shared_ptr<predict::LoadedModel> model;
  std::string name{};
  float least_conf = 1;  ///< The lowest score that a source wants, where that is not left to the model.

  // Once it is compiled.
  ModelView view{};
  const Recipe* recipe = nullptr;
  std::string unread{};  ///< If set, the error that any picture gets.
  MemoryKind reads_frames_in = MemoryKind::host;

  // These follow from what the user stated, so they are known before that.
  const Plugins& plugins() const;
  bool is_stateful() const;
  InputKind input_kind() const;
};

using Models = std::vector<ModelSlot>;

/// A table of some model's plugin.
template <class Table>
struct Provided {
  const ModelSlot* slot;
  std::shared_ptr<const Plugin> plugin;
  const Table* table;

  std::unique_ptr<PluginHost> host(unsigned instance, const std::atomic<bool>* stop) const {
    return std::make_unique<PluginHost>(plugin, slot->view, instance, stop);
  }
};

/// The sources or sinks of all the models' plugins, each once. With a `name`, only those that have it.
template <class Table>
std::vector<Provided<Table>> provided_by(const Models& models,
                                         std::vector<const Table*> (Plugin::*tables)() const,
                                         std::optional<std::string_view> name = {}) {
  std::vector<Provided<Table>> all;
  for (const ModelSlot& slot : models) {
    for (const auto& plugin : slot.plugins()) {
      for (const Table* table : (*plugin.*tables)()) {
        if ((!name || *name == table->name) && std::ranges::count(all, table, &Provided<Table>::table) == 0)
          all.push_back({&slot, plugin, table});
      }
    }
  }
  return all;
}

}  // namespace inferry::pipeline
