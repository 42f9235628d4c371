#pragma once

#include <atomic>

#include "predict/data_inputs.h"
#include "predict/gallery.h"
#include "predict/plan/plan.h"
#include "predict/precision_trial.h"

namespace inferry::predict {

/// What stands behind a `Model`: its network, its plugins, a plan for each of its artifacts, and the models
/// that follow it in a cascade. Safe to use from any number of threads; copies share everything.
class LoadedModel {
 public:
  struct Follower {
    std::shared_ptr<LoadedModel> loaded_model;
    CascadeOptions options;
  };

  LoadedModel(std::vector<runtime::Artifact> artifacts, const ModelOptions& options);

  /// The same network, with plans of its own, and without the gallery.
  LoadedModel with_recipe(const Recipe& changes) const;
  LoadedModel followed_by(const LoadedModel& next, CascadeOptions options) const;
  LoadedModel with_followers(std::vector<Follower> followers) const;

  /// Its plans then decode each embedding's matches too.
  LoadedModel with_gallery(Gallery gallery) const;

  /// Another network, with this one's followers.
  LoadedModel with_artifacts(std::vector<runtime::Artifact> artifacts) const;

  /// Those that it was opened with, and any changes to the recipe.
  ModelOptions options() const;

  ModelInfo info();
  runtime::Network& network() { return loaded_->network; }
  PrecisionTrial& precision_trial() { return loaded_->precision_trial; }
  const Plugins& plugins() const { return loaded_->plugins; }
  const std::vector<Follower>& followers() const { return followers_; }
  const Gallery* gallery() const { return labelling_ ? &labelling_->gallery : nullptr; }

  /// True for the first caller alone, who announces that faces are aligned.
  bool is_first_to_align() { return !loaded_->has_aligned.exchange(true); }

  /// The user's options over the recipe file that lies beside the artifact.
  const Recipe& stated(const runtime::Artifact& artifact) const { return recipes_->stated.at(&artifact); }

  /// The model with no other changes than those stated, as a `Session` runs it.
  runtime::VariantKey stated_variant(const runtime::Artifact& artifact) const {
    return {stated(artifact).shape,
            stated(artifact).outputs,
            loaded_->network.default_concurrency(),
            {},
            data_inputs_of(stated(artifact))};
  }

  /// Made on first use, which may compile and run the network with `concurrency`.
  const Plan& plan(const runtime::Target& target, runtime::Concurrency concurrency);

  /// The plan for the runtime in use.
  const Plan& plan(runtime::Concurrency concurrency);
  const Plan& plan() { return plan(network().default_concurrency()); }

  /// The names of the objects that it and its followers may find.
  std::vector<std::string> object_labels(runtime::Concurrency concurrency);

 private:
  struct Loaded {
    Loaded(std::vector<runtime::Artifact> artifacts, const ModelOptions& options);

    Plugins plugins;
    runtime::Network network;
    PrecisionTrial precision_trial{network};
    std::mutex mutex;  ///< For what follows, and for the plans of every copy.
    std::vector<std::unique_ptr<PluginHost>> told;
    bool has_told_of_padding = false;
    std::atomic<bool> has_aligned = false;
  };
  struct Recipes {
    Recipe given{};  ///< The options' recipe, under any changes.
    std::map<const runtime::Artifact*, Recipe> stated{};
    std::map<const runtime::Artifact*, Plan> plans{};
  };
  struct Labelling {
    Gallery gallery;
    std::map<const Plan*, Plan> plans{};  ///< By those of `Recipes` that they extend.
  };

  void use_recipe(const Recipe& given);
  const Plan& unlabelled_plan(const runtime::Target& target, runtime::Concurrency concurrency);

  std::shared_ptr<Loaded> loaded_;
  std::shared_ptr<Recipes> recipes_;
  std::shared_ptr<Labelling> labelling_;
  std::vector<Follower> followers_;
};

}  // namespace inferry::predict
