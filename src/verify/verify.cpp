#include "inferry/verify.h"

#include <algorithm>
#include <numeric>

#include "api/model_access.h"
#include "core/error.h"
#include "inferry/task.h"
#include "verify/one_model.h"
#include "verify/sides/objects.h"

namespace inferry {
namespace {

using namespace verification;

constexpr int usual_max_frames = 50;

void check_options(const VerifyOptions& options, bool is_saved) {
  if (options.tolerance && !(*options.tolerance >= 0 && *options.tolerance < 1))
    fail_usage("the tolerance is a share, from 0 to below 1; the default is 0.2");
  if (options.max_frames < 0)
    fail_usage("max_frames cannot be {}; use 0 for the default", options.max_frames);
  if (is_saved && (options.layers || !options.save.empty() || !options.reference_recipe.to_toml().empty())) {
    fail_usage(
        "{}: it holds answers, and --layers, --save and --reference-recipe need the reference itself; give "
        "its ONNX model",
        options.reference.string());
  }
  if (is_folder(options.save))
    fail_usage("{}: it is a folder; --save takes a file, such as reference.json", options.save.string());
  if (!may_hold_record(options.save))
    fail_usage("{}: it is no saved reference, and would be overwritten; choose another name",
               options.save.string());
  if (options.worst_folder.empty()) return;
  if (is_file(options.worst_folder) ||
      (!is_folder(options.worst_folder) && options.worst_folder.has_extension()) ||
      options.worst_folder == "-")
    fail_usage("{}: the worst pictures need a folder; give one, such as worst/",
               options.worst_folder.string());
  create_folders(options.worst_folder);
}

/// At any depth.
std::size_t count_followers(const predict::LoadedModel& model) {
  std::size_t count = 0;
  for (const auto& follower : model.followers()) count += 1 + count_followers(*follower.loaded_model);
  return count;
}

void check_later_references(const VerifyOptions& options, std::size_t followers) {
  const std::vector<fs::path>& later = options.later_references;
  if (later.size() > followers) {
    fail_usage(
        "there are {} references for {} model{}; give at most one for each, in the order of -m and --then",
        1 + later.size(), 1 + followers, followers == 0 ? "" : "s");
  }
  for (const fs::path& reference : later) {
    if (is_record(reference))
      fail_usage("{}: saved answers are those of a whole cascade; give them as the first reference",
                 reference.string());
  }
}

/// What is wrong with a follower is wrong with its cascade.
void add_follower(Verification follower, const std::string& name, Verification& leader) {
  follower.name = name;
  for (Verification::Finding finding : follower.findings) {
    finding.explanation = fmt::format("In {}: {}", name, finding.explanation);
    leader.findings.push_back(std::move(finding));
  }
  leader.agrees = leader.findings.empty();
  leader.then.push_back(std::move(follower));
}

/// Takes a cascade's models in turn, so that only one has its contexts on the device at a time.
struct CascadeVerifier {
  const VerifyOptions& options;
  double tolerance;
  int max_frames;

  /// `place` counts the models before this one, each before those that follow it.
  Verified verify_from(const predict::LoadedModel& model, const Samples& samples, const Record* saved,
                       std::size_t place) const {
    VerifyOptions its_options = options;
    if (place > 0) {
      its_options.reference_recipe = {};
      if (saved == nullptr) its_options.reference = later_reference(place);
    }
    std::optional<Record> answers;
    if (saved != nullptr) answers = *saved;
    Verified verified = verify_one(model, samples, std::move(answers), its_options, tolerance);
    for (Verification::Finding& finding : verified.report.findings) {
      if (place > 0 && finding.cure.starts_with("--"))  // Flags are the first model's.
        finding.cure += ", as keys under its [[model.then]] or in its recipe file";
    }
    if (!verified.record) return verified;
    verified.record->max_frames = max_frames;
    if (!model.followers().empty()) verify_followers(model, samples, saved, place, verified);
    return verified;
  }

  fs::path later_reference(std::size_t place) const {
    return place <= options.later_references.size() ? options.later_references[place - 1] : fs::path();
  }

  /// Null if the follower of that index is compared with a model.
  const Record* saved_follower(const Record* leader, std::size_t index, std::size_t place,
                               const std::string& name) const {
    if (leader == nullptr || !later_reference(place).empty()) return nullptr;
    if (index < leader->then.size()) return &leader->then[index];
    fail_usage("{}: it holds no answers for {}; save it again with the same cascade",
               options.reference.string(), name);
  }

  void verify_followers(const predict::LoadedModel& model, const Samples& samples, const Record* saved,
                        std::size_t place, Verified& leader) const {
    const std::vector<predict::LoadedModel::Follower>& followers = model.followers();
    Samples objects = objects_found_in(samples, *leader.record);
    std::vector<Verified> all(followers.size());
    // As in a run, recognisers come last.
    for (const bool are_recognisers : {false, true}) {
      std::size_t next_place = place + 1;
      for (std::size_t i = 0; i < followers.size(); ++i) {
        predict::LoadedModel& next = *followers[i].loaded_model;
        const CascadeOptions& cascade = followers[i].options;
        const std::size_t its_place = std::exchange(next_place, next_place + 1 + count_followers(next));
        if (has_field(next.plan().recipe.task.value(), ResultField::text) != are_recognisers) continue;
        const Record* its_saved = saved_follower(saved, i, its_place, cascade.name);
        const Samples taken =
            objects_for(cascade, objects, its_saved, std::max<int>(max_frames, enough_samples));
        all[i] = about(cascade.name, [&] { return verify_from(next, taken, its_saved, its_place); });
        if (all[i].record) add_classes(*all[i].record, cascade.name, objects);
      }
    }
    leader.record->then.clear();
    for (std::size_t i = 0; i < followers.size(); ++i) {
      add_follower(std::move(all[i].report), followers[i].options.name, leader.report);
      if (!all[i].record) leader.record.reset();
      if (leader.record) leader.record->then.push_back(std::move(*all[i].record));
    }
  }
};

}  // namespace

Verification verify(const Model& target, const std::vector<std::string>& sources,
                    const VerifyOptions& options) {
  const bool is_saved = is_record(options.reference);
  check_options(options, is_saved);
  predict::LoadedModel& model = detail::ModelAccess::loaded_model(target);
  check_later_references(options, count_followers(model));

  std::optional<Record> saved;
  std::set<std::string> answered;
  if (is_saved) {
    saved = read_record(options.reference);
    for (const auto& entry : saved->answers[""]) answered.insert(entry.first);
  }
  const int max_frames = options.max_frames > 0 ? options.max_frames
                         : saved                ? saved->max_frames
                                                : usual_max_frames;
  Samples samples = read_samples(sources, target, max_frames, answered);
  Samples crops = crops_of(samples);
  // Crops of one picture share its luck, so they do not average the noise away as other pictures would.
  const double tolerance = options.tolerance.value_or(crops.empty() ? 0.2 : 0.25);
  std::ranges::move(crops, std::back_inserter(samples));

  // Models that make no cascade are refused as a run refuses them.
  if (!model.followers().empty()) predict::Predictor(model, model.network().default_concurrency()).warm_up();
  Verified verified = CascadeVerifier{options, tolerance, max_frames}.verify_from(
      model, samples, saved ? &*saved : nullptr, 0);
  if (!options.save.empty() && verified.record) write_record(options.save, *verified.record);
  return std::move(verified.report);
}

}  // namespace inferry
