#pragma once

#include <set>

#include "builtin/program/step.h"

namespace inferry::builtin {

/// The elementwise ops that follow a step, such as its activation and residual. They are applied to each tile
/// of its results while that is in the cache, and what no later step reads is never stored.
class Epilogue {
 public:
  /// The step fills `result`, which is dense, as rows of `columns`.
  Epilogue(const View& result, Index columns, Index step);

  /// Appends `out = function(a, b)` if it can. `a` and `b` have one shape, and are complete by this step.
  /// `out` is a new buffer, and the view that is returned shows it.
  std::optional<View> append(Function function, const Parameters& parameters, const View& a, const View* b,
                             const std::shared_ptr<Buffer>& out);

  /// All of a buffer that this writes, as rows and columns.
  View whole(const std::shared_ptr<Buffer>& buffer) const;

  /// Drops the ops that lead to no `needed` buffer, and adds what is read and written to the step.
  void finish(const std::set<const Buffer*>& needed, Step& step);

  /// Those in memory that it walks through, once it is finished.
  const std::vector<const Buffer*>& tensors() const { return tensors_; }

  /// Takes a tile of results, of at most `widest_panel` columns. It may change the tile.
  void run(const Work& work, const Block& tile, Index first_row, Index rows, Index first_column,
           Index columns) const;

 private:
  static constexpr int in_memory = -1;
  static constexpr std::size_t most_ops = 24;

  struct Operand {
    View view{};  ///< Of rows and columns.
    int slot = in_memory;
  };
  struct Op {
    Function function;
    Parameters parameters;
    std::vector<Operand> operands;  ///< The result, then `a`, and `b` if there is one.
  };

  std::optional<View> as_matrix(const View& operand, const View& result) const;
  bool is_sigmoid_of(const View& maybe, const View& x) const;
  void assign_slots(const std::set<const Buffer*>& needed);

  std::shared_ptr<Buffer> result_;
  Index columns_;
  Index step_;
  std::vector<Op> ops_;
  std::vector<const Buffer*> tensors_;
};

}  // namespace inferry::builtin
