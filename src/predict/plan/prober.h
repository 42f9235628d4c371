#pragma once

#include "predict/plan/plan.h"
#include "runtime/execution.h"

namespace inferry::predict {

/// Runs a model on made-up inputs, while its plan has only the ports. Outputs are those of one item.
class Prober {
 public:
  Prober(const PlanRequest& request, const Plan& plan) : request_(request), plan_(plan) {}

  /// Through the variant that a run at that size would use. Without a pattern, the picture is grey.
  std::vector<Tensor> run_fixed(Size size, const families::Pattern& pattern = {});

  /// Through the one variant that leaves the size open. Empty if the graph does not accept that size.
  std::vector<Tensor> run_open(Size size, const families::Pattern& pattern = {});

  /// What both sides must be multiples of, such as 1 or 32; none for a graph that is stricter.
  std::optional<int> side_multiple();

  /// `first`, or else the first of the usual sizes that the graph accepts.
  std::optional<Size> accepted_size(Size first);

  /// Frees what it has compiled, where the plan runs other variants.
  void release();

 private:
  std::shared_ptr<runtime::Executable> compile(const runtime::Target& target, const runtime::VariantKey& key);
  std::vector<Tensor> run(runtime::Execution& execution, Size size, const families::Pattern& pattern) const;

  const PlanRequest& request_;
  const Plan& plan_;
  std::set<std::pair<const runtime::Target*, runtime::VariantKey>> compiled_;
};

}  // namespace inferry::predict
