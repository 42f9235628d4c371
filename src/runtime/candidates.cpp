#include "runtime/candidates.h"

#include <algorithm>

#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "graph/precompiled.h"
#include "io/plugins/plugin.h"
#include "runtime/model_files/format.h"
#include "runtime/registry.h"

namespace inferry::runtime {
namespace {

bool has_convolutions(const Artifact& artifact) {
  return artifact.graph && std::ranges::any_of(artifact.graph->layers(), [](const Layer& layer) {
           return layer.op.find("Conv") != std::string::npos;
         });
}

class Lister {
 public:
  Lister(const std::vector<Artifact>& artifacts, const ModelOptions& options)
      : artifacts_(artifacts), options_(options) {}

  std::vector<Candidate> list() {
    std::vector<std::string> wanted = split(lower(join(options_.runtimes, ",")), ",");
    if (wanted.empty()) wanted.emplace_back("auto");
    for (const std::string& entry : wanted) {
      if (entry == "auto") {
        add_automatic();
      } else {
        add(entry, std::ranges::count(wanted, "auto") == 0);
      }
    }
    if (!options_.strict || candidates_.empty()) add_last_resorts();
    return std::move(candidates_);
  }

 private:
  bool has(const std::string& name) const {
    return std::ranges::count(candidates_, name, &Candidate::name) > 0;
  }

  bool is_automatic(const std::string& runtime) const {
    return std::ranges::any_of(
        artifacts_, [&](const Artifact& artifact) { return is_automatic_for(runtime, artifact.format); });
  }

  void add(const std::string& entry, bool is_listed = false) {
    const std::size_t colon = std::min(entry.find(':'), entry.size());
    const Candidate candidate{entry.substr(0, colon), entry.substr(std::min(colon + 1, entry.size())),
                              is_listed};
    if (std::ranges::count(known_, candidate.runtime) == 0)
      fail_usage("there is no runtime \"{}\"; {}", candidate.runtime, suggest(candidate.runtime, known_));
    const std::vector<std::string> devices =
        split(candidate.device.empty() ? facts_of(candidate.runtime).usual_devices : "", ",");
    for (const std::string& device : devices)
      add(candidate.runtime + ":" + device, is_listed && device == devices[0]);
    if (devices.empty() && !has(candidate.name())) candidates_.push_back(candidate);
  }

  void add_automatic() {
    for (const Artifact& artifact : artifacts_) {
      const std::string compiler = artifact.graph ? graph::precompiled_by(*artifact.graph).value_or("") : "";
      for (const std::string& runtime : known_) {
        const char* provider = facts_of(runtime).provider;
        if (provider != nullptr && lower(compiler).starts_with(provider)) add(runtime);
      }
      if (!artifact.engine) continue;
      for (const CompiledForm& form : artifact.engine->compiled) {
        if (std::ranges::count(known_, runtime_of(form.target)) > 0) add(form.target);
      }
    }
    for (const std::string& runtime : known_) {
      if (std::ranges::count(candidates_, runtime, &Candidate::runtime) > 0 || !is_automatic(runtime))
        continue;
      add(runtime);
      candidates_.back().is_rival = is_rival(facts_of(runtime));
    }
    const auto first = std::ranges::find_if(candidates_, &Candidate::is_rival);
    const auto guess = std::find_if(first, candidates_.end(), [](const Candidate& candidate) {
      return candidate.is_rival && facts_of(candidate.runtime).is_first_guess;
    });
    if (guess != candidates_.end() && std::ranges::any_of(artifacts_, has_convolutions))
      std::rotate(first, guess, guess + 1);
  }

  /// Rivals all run the same graph.
  bool is_rival(const RuntimeFacts& facts) const {
    return facts.kind == RuntimeFacts::Kind::cpu &&
           std::ranges::none_of(artifacts_,
                                [&](const Artifact& any) { return any.format == facts.own_format; });
  }

  void add_last_resorts() {
    // Those that are made for the CPU come before an accelerator's fallback to it.
    std::vector<std::string> runtimes = known_;
    std::stable_partition(runtimes.begin(), runtimes.end(), [](const std::string& runtime) {
      return facts_of(runtime).kind == RuntimeFacts::Kind::cpu;
    });
    for (const std::string& runtime : runtimes) {
      if (facts_of(runtime).is_last_resort && (is_automatic(runtime) || candidates_.empty()) && !has(runtime))
        add(runtime + ":cpu");
    }
  }

  const std::vector<Artifact>& artifacts_;
  const ModelOptions& options_;
  const std::vector<std::string> known_ = runtime_names();
  std::vector<Candidate> candidates_;
};

const Artifact& artifact_for(const RuntimeFacts& facts, const std::vector<Artifact>& artifacts) {
  // What was compiled for this runtime beats what it would have to compile.
  for (const Format format : {facts.own_format.value_or(Format::onnx), Format::onnx}) {
    const auto found = std::ranges::find(artifacts, format, &Artifact::format);
    if (found != artifacts.end() && facts.reads(format)) return *found;
  }
  const std::string cure =
      facts.converted_as == nullptr
          ? "give the network in a format of its own too"
          : fmt::format("convert the model with `inferry convert --to {}`, and give that with -m too",
                        facts.converted_as);
  fail("it cannot read the {} format; {}", format_name(artifacts[0].format), cure);
}

}  // namespace

std::vector<Candidate> list_candidates(const std::vector<Artifact>& artifacts, const ModelOptions& options) {
  return Lister(artifacts, options).list();
}

bool is_tentative(const Candidate& candidate) {
  return candidate.is_rival && facts_of(candidate.runtime).is_partial;
}

void order_by_times(std::vector<Candidate>& candidates, const Times& times, Precision precision) {
  const RuntimeTime* winner = winner_in(times, precision);
  if (winner == nullptr) winner = winner_in(times, Precision::float32);
  if (winner == nullptr) return;
  const auto place_of = [&](const Candidate& candidate) {
    const auto own = std::ranges::find_if(
        times, [&](const RuntimeTime& time) { return runtime_of(time.runtime) == candidate.runtime; });
    if (own != times.end() && own->problem == gives_other_answers) return 3;
    // A first guess that could not take the timed variant may well take another.
    if (own == times.begin() && !own->problem.empty() && is_tentative(candidate)) return 0;
    return candidate.runtime == runtime_of(winner->runtime) ? 1 : 2;
  };
  std::vector<Candidate> rivals;
  for (int place = 0; place <= 3; ++place) {
    std::ranges::copy_if(candidates, std::back_inserter(rivals),
                         [&](const Candidate& any) { return any.is_rival && place_of(any) == place; });
  }
  auto next = rivals.begin();
  for (Candidate& candidate : candidates) {
    if (candidate.is_rival) candidate = *next++;
  }
}

Target find_target(std::span<const Candidate> candidates, const std::vector<Artifact>& artifacts,
                   const ModelOptions& options) {
  const Candidate& first = candidates[0];
  Backend& backend = backend_for(first.runtime);
  const Artifact& artifact = artifact_for(facts_of(first.runtime), artifacts);
  const DeviceStatus device =
      backend.device(first.device.empty() ? backend.device_names().at(0) : first.device);
  if (!device.usable) fail("{}", device.problem);

  const Capabilities capabilities = backend.capabilities(device.name);
  std::string devices = device.name;
  for (const Candidate& later : candidates.subspan(1)) {
    if (capabilities.shares_layers && later.runtime == first.runtime && backend.device(later.device).usable)
      devices += "+" + later.device;
  }
  const bool lists_cpu = std::ranges::any_of(candidates, [](const Candidate& any) {
    return any.device == "cpu" || any.name() == reference_runtime();
  });
  Target target{first.runtime + ":" + devices,
                devices,
                &backend,
                &artifact,
                capabilities,
                settings_of(first.runtime, options.settings),
                !options.strict || lists_cpu};
  const Precision exact = capabilities.lacks_float32 ? Precision::float16 : Precision::float32;
  target.precision = options.precision == Precision::automatic ? exact : options.precision;
  target.is_rival = first.is_rival;
  if (!capabilities.has_own_plugins) return target;
  for (const fs::path& file : Plugin::tensorrt_libraries(options.plugins)) {
    backend.load_plugins(file);
    target.plugin_digests += digest_of(read_file(file));
  }
  return target;
}

}  // namespace inferry::runtime
