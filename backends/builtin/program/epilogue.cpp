#include "builtin/program/epilogue.h"

#include <algorithm>
#include <map>
#include <utility>

namespace inferry::builtin {

Epilogue::Epilogue(const View& result, Index columns, Index step)
    : result_(result.buffer), columns_(columns), step_(step) {}

View Epilogue::whole(const std::shared_ptr<Buffer>& buffer) const {
  return {buffer, {result_->elements / columns_, columns_}, {columns_, 1}};
}

/// `result` shows all of a buffer of this step. Where `operand` is then a matrix too, that matrix.
std::optional<View> Epilogue::as_matrix(const View& operand, const View& result) const {
  View matrix = whole(operand.buffer);
  std::optional<View> flat = operand.permuted(result.order()).reshaped(matrix.shape);
  if (!flat) return std::nullopt;
  if (operand.buffer->writer != step_) return flat;
  // Of this step's own results, only the same place is there yet.
  return flat->lies_as({0, 1}) ? std::optional(matrix) : std::nullopt;
}

bool Epilogue::is_sigmoid_of(const View& maybe, const View& x) const {
  return x.buffer->writer == step_ && std::ranges::any_of(ops_, [&](const Op& op) {
           return op.function == Function::sigmoid && op.operands[0].view.buffer == maybe.buffer &&
                  op.operands[1].view.buffer == x.buffer;
         });
}

std::optional<View> Epilogue::append(Function function, const Parameters& parameters, const View& a,
                                     const View* b, const std::shared_ptr<Buffer>& out) {
  View result = a.buffer->writer == step_ ? a : *b;
  if (ops_.size() == most_ops || product_of(result.shape) != result_->elements ||
      !result.lies_as(result.order()))
    return std::nullopt;
  Op op{function, parameters, {{whole(out)}}};
  for (const View* operand : {&a, b}) {
    if (operand == nullptr) continue;
    const std::optional<View> matrix = as_matrix(*operand, result);
    if (!matrix) return std::nullopt;
    op.operands.push_back({*matrix});
  }
  for (const std::size_t gate : {1, 2}) {
    if (op.function != Function::multiply ||
        !is_sigmoid_of(op.operands[gate].view, op.operands[3 - gate].view))
      continue;
    op.function = Function::silu;
    op.operands.erase(op.operands.begin() + static_cast<Index>(gate));
  }
  ops_.push_back(std::move(op));
  result.buffer = out;
  return result;
}

/// Slot 0 is the tile. A slot is used again once its last reader has run.
void Epilogue::assign_slots(const std::set<const Buffer*>& needed) {
  std::map<const Buffer*, const Op*> last_reader;
  for (const Op& op : ops_) {
    for (const Operand& operand : op.operands) last_reader[operand.view.buffer.get()] = &op;
  }
  std::vector<const Buffer*> slots{result_.get()};
  for (Op& op : ops_) {
    for (Operand& operand : std::span(op.operands).subspan(1)) {
      const auto found = std::ranges::find(slots, operand.view.buffer.get());
      if (found != slots.end()) operand.slot = static_cast<int>(found - slots.begin());
    }
    const Buffer* out = op.operands[0].view.buffer.get();
    if (needed.contains(out)) continue;
    auto free = std::ranges::find_if(slots, [&](const Buffer* held) { return last_reader[held] <= &op; });
    if (free == slots.end()) free = slots.insert(free, out);
    *free = out;
    op.operands[0].slot = static_cast<int>(free - slots.begin());
  }
}

void Epilogue::finish(const std::set<const Buffer*>& needed, Step& step) {
  ops_.insert(ops_.begin(), {Function::copy, {}, {{whole(result_)}, {whole(result_)}}});
  std::set<const Buffer*> used;
  for (std::size_t i = ops_.size(); i-- > 0;) {
    const Buffer* out = ops_[i].operands[0].view.buffer.get();
    if (needed.contains(out) || (i > 0 && used.contains(out))) {
      for (const Operand& operand : ops_[i].operands) used.insert(operand.view.buffer.get());
    } else {
      ops_.erase(ops_.begin() + static_cast<Index>(i));
    }
  }
  assign_slots(needed);
  for (const Op& op : ops_) {
    if (op.operands[0].slot == in_memory) step.writes.push_back(op.operands[0].view);
    for (const Operand& operand : op.operands) {
      if (operand.view.buffer->writer != step_) step.reads.push_back(operand.view);
      const Buffer* buffer = operand.view.buffer.get();
      if (operand.slot == in_memory && !buffer->constant && operand.view.strides[0] != 0 &&
          std::ranges::count(tensors_, buffer) == 0)
        tensors_.push_back(buffer);
    }
  }
}

void Epilogue::run(const Work& work, const Block& tile, Index first_row, Index rows, Index first_column,
                   Index columns) const {
  constexpr Index slot_size = 1024;
  alignas(64) std::array<float, most_ops * slot_size> slots;
  for (Index done = 0, most = slot_size / tile.row_stride; done < rows; done += most) {
    const auto place = [&](const Operand& operand) -> Block {
      if (operand.slot == 0)
        return {static_cast<float*>(tile.data) + done * tile.row_stride, tile.row_stride};
      if (operand.slot > 0) return {&slots[(operand.slot - 1) * slot_size], tile.row_stride};
      const View& view = operand.view;
      const Index offset = (first_row + done) * view.strides[0] + first_column * view.strides[1];
      return {work.at<std::byte>(view) + offset * static_cast<Index>(size_of(view.buffer->type)),
              view.strides[0], view.strides[1]};
    };
    for (const Op& op : ops_) {
      MapCall call{op.function,           op.parameters,         std::min(most, rows - done), columns,
                   place(op.operands[0]), place(op.operands[1]), place(op.operands.back())};
      const auto is_one_run = [&](const Block& block) {
        return block.row_stride == columns * block.column_stride;
      };
      if (is_one_run(call.out) && is_one_run(call.a) && is_one_run(call.b))
        call.columns *= std::exchange(call.rows, 1);
      work.kernels.map(call);
    }
  }
}

}  // namespace inferry::builtin
