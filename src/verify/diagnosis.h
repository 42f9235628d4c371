#pragma once

#include "verify/agreement.h"
#include "verify/reference.h"

namespace inferry::verification {

/// Both sides' answers to one sample.
struct Case {
  const Sample* sample;
  const Answer* reference;
  Answer target{};
  Agreement agreement{};
};

/// The samples on which hypotheses are tried: those in which the reference sees most. A saved
/// reference keeps its choice, for only there has it played the faults.
std::vector<const Sample*> telling_samples(const std::vector<Case>& cases, Reference& reference);

/// Plays every fault in the reference now, so that its record can be saved and do without it.
void complete_record(Reference& reference, const std::vector<const Sample*>& telling);

/// What is wrong with the target; empty if nothing is. Results that are within the tolerance are still
/// wrong if a hypothesis fits them clearly better than chance.
std::vector<Finding> diagnose(Runner& target, Reference& reference, const std::vector<Case>& cases,
                              float conf, double tolerance);

}  // namespace inferry::verification
