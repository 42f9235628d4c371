#include "predict/plan/batch_trust.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "predict/plan/batch_trial.h"

namespace inferry::predict {

class BatchTrust {
 public:
  explicit BatchTrust(std::optional<std::int64_t> exported) : exported_(exported) {}

  std::int64_t capacity(const BatchMeans& means, std::span<const Item> alike, std::int64_t most) {
    std::unique_lock lock(mutex_);
    const std::int64_t fixed = means.runner.plan.batch;
    std::int64_t wanted = std::min(most, std::ssize(alike));
    if (fixed == dynamic && exported_ && wanted > *exported_) {
      wanted = most = *exported_;
      if (!std::exchange(has_told_of_export_, true))
        tell(means.runner, fmt::format("was exported with its NMS for a batch of {}", most), most);
    }
    // Even one input of a fixed batch has neighbours. A dynamic one is tried as it grows, by doubling.
    const auto doubled = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(wanted)));
    Finding& finding = finding_for(means.runner, alike[0]);
    const bool is_open = !finding.has_failed && finding.proven < (fixed == dynamic ? wanted : fixed);
    if (is_open && !finding.is_on_trial && finding.pause-- == 0) {
      // Other workers go on with what is proven, so a trial that hangs holds none of them up.
      Finding tried = finding;
      finding.is_on_trial = true;
      lock.unlock();
      try_out(means, alike, fixed == dynamic ? std::min(doubled, most) : fixed, tried);
      lock.lock();
      finding = tried;
    }
    return std::min(wanted, finding.proven);
  }

  bool trusts_neighbours(const Runner& runner, const Item& item) {
    const std::lock_guard lock(mutex_);
    return finding_for(runner, item).proven > 1;
  }

 private:
  struct Finding {
    std::int64_t proven = 1;
    bool has_failed = false;  ///< With one more than that.
    bool is_on_trial = false;
    bool ignores_noise = false;  ///< Only real inputs can show a fault.
    int pause = 0;               ///< Executions before the next try.
  };

  /// Pictures and tensors may go through different cuts of a model.
  Finding& finding_for(const Runner& runner, const Item& item) {
    return findings_[{&runner.target, item.has_picture}];
  }

  static void tell(const Runner& runner, const std::string& fault, std::int64_t most) {
    log::warning("{} {}, so it runs {}; for larger batches, export it again with such a batch",
                 runner.target.artifact->name, fault,
                 most == 1 ? "one input at a time" : fmt::format("in batches of up to {}", most));
  }

  static bool find_contrast(BatchTrial& trial, std::span<const Item> alike, Finding& finding) {
    if (finding.ignores_noise) return trial.contrasts_with(alike.back());
    if (trial.contrasts_with_noise()) return true;
    finding.ignores_noise = true;
    return std::ranges::any_of(alike.last(std::min<std::size_t>(alike.size(), 8)),
                               [&](const Item& item) { return trial.contrasts_with(item); });
  }

  static void try_out(const BatchMeans& means, std::span<const Item> alike, std::int64_t size,
                      Finding& finding) {
    const Runner& runner = means.runner;
    finding.pause = 15;  // A try that shows nothing takes two executions.
    try {
      BatchTrial trial(means, alike[0]);
      if (!find_contrast(trial, alike, finding)) {
        log::debug("{}: no input has shown yet whether a batch of {} works", runner.target.artifact->name,
                   size);
        return;
      }
      std::int64_t failed = size + 1;
      for (std::int64_t count = size; count > finding.proven; count = (finding.proven + failed) / 2)
        (trial.holds(count) ? finding.proven : failed) = count;
      finding.pause = 0;
      finding.has_failed = failed <= size;
      if (finding.has_failed) {
        tell(runner,
             fmt::format("does not give the results of single inputs in a batch of {} on {}", failed,
                         runner.target.name),
             finding.proven);
      } else {
        log::debug("{}: a batch of {} gives the results of single inputs", runner.target.artifact->name,
                   size);
      }
    } catch (const std::exception& error) {
      log::debug("{}: its batch could not be tried: {}", runner.target.artifact->name, error.what());
    }
  }

  const std::optional<std::int64_t> exported_;
  std::mutex mutex_;
  std::map<std::pair<const runtime::Target*, bool>, Finding> findings_;
  bool has_told_of_export_ = false;
};

std::shared_ptr<BatchTrust> new_batch_trust(const std::map<std::string, std::string>& metadata) {
  // Ultralytics unrolls its NMS over the batch of the export, and later pictures get zeros.
  std::optional<std::int64_t> exported;
  if (metadata.contains("batch") && metadata.contains("args")) {
    const std::vector<std::string> words = split(lower(metadata.at("args")), "{}:,'\" ");
    const auto key = std::ranges::find(words, "nms");
    if (words.end() - key > 1 && key[1] == "true")
      exported = parse_number<std::int64_t>(metadata.at("batch"));
  }
  return std::make_shared<BatchTrust>(exported > 0 ? exported : std::nullopt);
}

std::int64_t trusted_batch(const BatchMeans& means, std::span<const Item> alike, std::int64_t most) {
  const Plan& plan = means.runner.plan;
  const bool is_single = plan.batch == dynamic && std::min(most, std::ssize(alike)) <= 1;
  if (!plan.batch_trust || is_single || alike[0].alone) return 1;
  return plan.batch_trust->capacity(means, alike, most);
}

std::vector<Item> fillers_for(const Runner& runner, std::span<const Item> batch) {
  const Plan& plan = runner.plan;
  if (plan.batch <= 1 || batch.size() > 1 || batch[0].alone ||
      plan.batch_trust->trusts_neighbours(runner, batch[0]))
    return {};
  std::vector<Item> copies(plan.batch, batch[0]);
  return copies;
}

}  // namespace inferry::predict
