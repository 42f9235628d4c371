#pragma once

#include "verify/sides/layers.h"

namespace inferry::verification {

/// All that is known of the reference. A saved one is this alone.
struct Record {
  std::string model{};
  std::string runtime{};
  Recipe recipe{};  ///< Complete.
  int max_frames = 0;

  /// By the name of the fault that was played, which is empty for none, and then by sample.
  std::map<std::string, std::map<std::string, Answer>> answers{};
  std::vector<float> anchors{};
  std::optional<Overflow> overflow{};
  std::vector<Record> then{};  ///< Of the models that follow it in a cascade, in their order.
};

/// Whether the file holds a record, or at least no model.
bool is_record(const fs::path& file);

/// Whether a record may take the file's place: it is empty, or it was saved as one.
bool may_hold_record(const fs::path& file);
Record read_record(const fs::path& file);
void write_record(const fs::path& file, const Record& record);

/// The right answers: from a model, which is run when one is first needed, or from a file.
class Reference {
 public:
  /// Opens what the options name, or else the ONNX model that `target` is or holds.
  Reference(Side& target, const VerifyOptions& options);
  explicit Reference(Record saved) : record_(std::move(saved)) {}

  Record& record() { return record_; }
  const Recipe& recipe() const { return record_.recipe; }

  /// Null for a saved one.
  Side* side() { return side_.get(); }

  /// Null if it was not saved. `fault` is the name under which the answer to `trial` is kept.
  const Answer* answer(const Sample& sample, const std::string& fault = {}, const Trial& trial = {});

  /// The ids of the samples that it has answered so far, with that fault.
  std::set<std::string> answered(const std::string& fault);

  /// Empty unless its head has some.
  const std::vector<float>& anchors();
  const std::optional<Overflow>& overflow(const Sample& sample);

 private:
  Record record_;
  std::unique_ptr<Side> side_;
  bool has_sought_anchors_ = false;
  bool has_sought_overflow_ = false;
};

/// Whether its boxes are multiples of anchors, be those in the recipe or in the graph's tail.
bool has_anchors(const Recipe& recipe);

/// The keys that choose among results, which must be the same on both sides.
Recipe selection_of(const Recipe& recipe);

}  // namespace inferry::verification
