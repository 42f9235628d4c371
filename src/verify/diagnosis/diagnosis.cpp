#include "verify/diagnosis/diagnosis.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "inferry/task.h"
#include "verify/diagnosis/hypotheses.h"

namespace inferry::verification {
namespace {

/// Below this difference there is only the rounding of floats to explain.
constexpr double negligible = 0.02;

/// A hypothesis fits if it leaves at most this share of the difference, and lessens it in nearly every
/// sample.
constexpr double most_left = 0.75;

/// One that has not lessened it over the first samples is given up.
constexpr std::size_t screening_samples = 3;
constexpr int most_faults = 3;

constexpr const char* faint_name = "faint";

/// The greatest `key` first.
template <class Key>
std::vector<const Case*> ranked(const std::vector<Case>& cases, Key key) {
  std::vector<const Case*> order;
  for (const Case& one : cases) order.push_back(&one);
  std::ranges::stable_sort(order, std::greater{}, key);
  return order;
}

/// Those on which hypotheses are tried: in which the reference sees most. A saved reference keeps its choice,
/// for only there has it played the faults.
std::vector<const Case*> telling_cases(const Comparison& comparison) {
  const std::set<std::string> played = comparison.reference.answered(faint_name);
  std::vector<const Case*> telling = ranked(comparison.cases, [&](const Case* one) {
    const Result& result = one->reference->result;
    double seen = result.score + static_cast<double>(result.segments.size());
    for (const Detection& detection : result.detections) seen += detection.score;
    return std::pair{played.contains(one->sample->id), seen};
  });
  telling.resize(std::min(telling.size(), enough_samples));
  return telling;
}

/// One agreement for each telling case.
struct Outcome {
  std::vector<Agreement> each{};

  Agreement total(std::size_t count = enough_samples) const {
    Agreement sum;
    for (std::size_t i = 0; i < std::min(count, each.size()); ++i) sum += each[i];
    return sum;
  }
  double difference(std::size_t count = enough_samples) const { return total(count).difference.value(); }

  bool improves_on(const Outcome& before) const {
    std::size_t worse = 0;
    for (std::size_t i = 0; i < each.size(); ++i)
      worse += each[i].difference.value() > before.each[i].difference.value() ? 1 : 0;
    return each.size() == before.each.size() && worse * 8 <= each.size() &&
           difference() <= most_left * before.difference();
  }
};

class Diagnosis {
 public:
  explicit Diagnosis(const Comparison& comparison) : comparison_(comparison) {}

  std::vector<Finding> run() {
    const Agreement deployed = comparison_.total();
    const bool is_within = deployed.is_within(tolerance_);
    if (is_within && deployed.difference.value() < negligible) return {};
    if (!is_within) log::info("the results differ; looking for the cause");

    const Sample& worst = *comparison_.worst_first()[0]->sample;
    if (!is_within) {
      if (auto finding = crushed_scores(target_, target_.outputs_for(worst))) return {*finding};
      if (auto finding = by_precision(worst)) return {*finding};
    }

    // The answers so far serve, unless padding was left out for them, which is a difference of its own.
    for (const Case* one : telling_)
      outcome_.each.push_back(target_.is_specialised() ? agreement_on(*one, target_, {}) : one->agreement);
    const double at_first = outcome_.difference();
    for (int faults = 0; faults < most_faults && outcome_.difference() >= negligible; ++faults) {
      if (!mend_one_more()) break;
    }
    if (findings_.empty() ? is_within : on_all(target_, mended_).is_within(tolerance_)) return findings_;

    // What a trial mended only a little may be a side effect of the real fault.
    const bool is_mostly_mended = outcome_.difference() < 0.6 * at_first;
    if (auto finding = is_mostly_mended ? std::nullopt : beyond_mending(worst)) return {*finding};
    findings_.insert(is_mostly_mended ? findings_.end() : findings_.begin(), unknown());
    return findings_;
  }

 private:
  Agreement agreement_on(const Case& one, Side& side, const Trial& trial) const {
    return compare(*one.reference, side.answer(*one.sample, trial), comparison_.conf);
  }

  /// It is cut short if the trial is clearly no help.
  Outcome outcome_of(const Trial& trial) {
    Outcome outcome;
    for (const Case* one : telling_) {
      outcome.each.push_back(agreement_on(*one, target_, trial));
      if (outcome.each.size() == screening_samples &&
          outcome.difference() > 0.95 * outcome_.difference(screening_samples))
        break;
    }
    return outcome;
  }

  Agreement on_all(Side& side, const Trial& trial) const {
    Agreement sum;
    for (const Case& one : cases_) sum += agreement_on(one, side, trial);
    return sum;
  }

  /// Adds the hypothesis that fits best, if any does.
  bool mend_one_more() {
    const bool only_subtle = outcome_.total().is_within(tolerance_);
    std::optional<Hypothesis> best;
    Outcome best_outcome;
    for (const Hypothesis& hypothesis : mends_for(target_, reference_, mended_)) {
      if ((only_subtle && !hypothesis.is_subtle) || (best && best_outcome.difference() < negligible))
        continue;
      Outcome outcome;
      try {
        outcome = outcome_of(mended_.with(hypothesis.trial));
      } catch (const Error& error) {
        log::debug("{} cannot be tried: {}", hypothesis.finding.cure, error.what());
        continue;
      }
      log::debug("{} ({}): the difference goes from {:.3f} to {:.3f}, on {} samples",
                 hypothesis.finding.cause, hypothesis.finding.cure, outcome_.difference(outcome.each.size()),
                 outcome.difference(), outcome.each.size());
      if (!outcome.improves_on(outcome_) || (best && outcome.difference() >= best_outcome.difference()))
        continue;
      best = hypothesis;
      best_outcome = std::move(outcome);
    }
    if (!best) return false;
    best->finding.explanation += fmt::format(" Mending that takes the difference from {:.2f} to {:.2f}.",
                                             outcome_.difference(), best_outcome.difference());
    // A better cure for a fault replaces the first.
    const auto sets_range = [](const Finding& finding) { return finding.cause.ends_with("normalisation"); };
    if (sets_range(best->finding)) std::erase_if(findings_, sets_range);
    findings_.push_back(best->finding);
    mended_ = mended_.with(best->trial);
    outcome_ = std::move(best_outcome);
    return true;
  }

  std::optional<Finding> beyond_mending(const Sample& worst) {
    const std::vector<Tensor> outputs = target_.outputs_for(worst, mended_);
    if (auto finding = overflowed(target_, reference_, worst, outputs)) return finding;
    const bool gives_scores = target_.is_decoded() && has_scores(target_.recipe());
    if (auto finding = gives_scores ? squeezed_scores(outputs) : std::nullopt) return finding;
    Mean centres;
    for (const Case& one : cases_) centres += same_centres(*one.reference, one.target, comparison_.conf);
    if (auto finding = resized_boxes(target_, reference_, centres.value())) return finding;
    if (auto finding = built_in_normalisation()) return finding;
    if (!target_.is_specialised() || !agrees_with([](ModelOptions& options) { options.as_exported = true; }))
      return std::nullopt;
    return Finding{
        "specialisation",
        "What is done to the graph for speed changes its results on these pictures: as exported it agrees.",
        "--as-exported"};
  }

  std::optional<Finding> built_in_normalisation() {
    const TensorInfo* input = target_.picture_input();
    if (input == nullptr || is_float(input->type)) return std::nullopt;  // The trials have settled it.
    std::vector<Answer> found;
    for (const Case* one : telling_) found.push_back(target_.answer(*one->sample, {.faint = true}));
    const auto difference_from = [&](const std::string& name, const Trial& trial) {
      Agreement sum;
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (const Answer* played = reference_.answer(*telling_[i]->sample, name, trial))
          sum += compare(*played, found[i], 0);
      }
      log::debug("the target differs by {:.3f} from the reference's answers to \"{}\"",
                 sum.difference.value(), name);
      return sum.difference.weight > 0 ? sum.difference.value() : 1;
    };
    // Quantized nonsense follows float nonsense only loosely, but unrelated results have nothing in common.
    const double from_healthy = difference_from(faint_name, {.faint = true});
    double least = from_healthy > 0.97 ? 0.9 : most_left * from_healthy;
    std::optional<Finding> best;
    for (const Hypothesis& imitation : imitations_for(reference_.recipe(), target_.artifact().format)) {
      const double difference = difference_from(imitation.name, imitation.trial);
      if (difference >= least) continue;
      least = difference;
      best = imitation.finding;
    }
    return best;
  }

  bool agrees_with(const std::function<void(ModelOptions&)>& change) {
    try {
      return on_all(*target_.reopened(change), {}).is_within(tolerance_);
    } catch (const Error& error) {
      log::debug("the target cannot be opened so: {}", error.what());
      return false;
    }
  }

  /// It comes before the trials, since scaling the input may lift it out of the rounding, and so seem to fit.
  std::optional<Finding> by_precision(const Sample& worst) {
    if (target_.options().precision == Precision::float32 ||
        !agrees_with([](ModelOptions& options) { options.precision = Precision::float32; }))
      return std::nullopt;
    if (auto finding = overflowed(target_, reference_, worst, target_.outputs_for(worst))) return finding;
    return Finding{"low_precision",
                   "The precision that was asked for is too low for this model: in float32 it agrees.",
                   "--precision float32"};
  }

  Finding unknown() const {
    std::string explanation =
        findings_.empty() ? "No hypothesis fits."
                          : "No hypothesis explains all of the difference; the others here explain a part.";
    const std::optional<Size> size = target_.recipe().size;
    if (const std::optional<Size> right = reference_.recipe().size; size && right && size != right)
      explanation += fmt::format(" The target works at {}x{} and the reference at {}x{}.", size->width,
                                 size->height, right->width, right->height);
    if (cases_.back().sample->crop != 0) explanation += " So few pictures may be unlucky ones; try more.";
    const auto failure =
        std::ranges::find_if(cases_, [](const Case& one) { return !one.target.error.empty(); });
    if (failure != cases_.end())
      explanation += fmt::format(" The target fails on {}.", failure->target.error);
    return {"unknown", explanation,
            fmt::format(
                "check that it was made from these weights and, if it is quantized, calibrated on pictures "
                "like these{}",
                target_.artifact().graph ? "; --layers finds where it first parts from the reference" : "")};
  }

  const Comparison& comparison_;
  Side& target_ = comparison_.target;
  Reference& reference_ = comparison_.reference;
  const std::vector<Case>& cases_ = comparison_.cases;
  const double tolerance_ = comparison_.tolerance;
  const std::vector<const Case*> telling_ = telling_cases(comparison_);

  Trial mended_;
  Outcome outcome_;  // With `mended_`.
  std::vector<Finding> findings_;
};

}  // namespace

Agreement Comparison::total() const {
  Agreement sum;
  for (const Case& one : cases) sum += one.agreement;
  return sum;
}

std::vector<const Case*> Comparison::worst_first() const {
  // By the sum and not the mean, or one faint object would beat a crowd that is lost.
  return ranked(cases, [](const Case* one) {
    return std::pair{one->agreement.failures, one->agreement.difference.sum};
  });
}

void complete_record(const Comparison& comparison) {
  Reference& reference = comparison.reference;
  const std::vector<const Case*> telling = telling_cases(comparison);
  const Sample& first = *telling[0]->sample;
  reference.anchors();
  reference.overflow(first);
  if (first.load().picture.empty() || has_field(reference.recipe().task.value(), ResultField::outputs))
    return;
  for (const Case* one : telling) {
    reference.answer(*one->sample, faint_name, {.faint = true});
    for (const Hypothesis& imitation :
         imitations_for(reference.recipe(), comparison.target.artifact().format))
      reference.answer(*one->sample, imitation.name, imitation.trial);
  }
}

std::vector<Finding> diagnose(const Comparison& comparison) { return Diagnosis(comparison).run(); }

}  // namespace inferry::verification
