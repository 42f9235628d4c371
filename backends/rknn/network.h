#pragma once

#include <mutex>

#include "board.h"
#include "custom_ops.h"
#include "rga.h"
#include "support/compiled_network.h"

namespace inferry::rknn {

/// Each reorders four axes, and leaves any other number alone.
Shape channels_last(const Shape& shape);
Shape channels_first(const Shape& shape);

/// A loaded .rknn file: how its tensors are presented, and where its contexts come from.
class Network : public backends::CompiledNetwork {
 public:
  /// `rga` may be null.
  Network(const Api& api, const Board& board, const Rga* rga, const runtime::CompileRequest& request);

  std::unique_ptr<runtime::Context> create_context() override;

  /// The runtime takes four axes as NHWC, and gives them as NCHW. So that an output can feed an input, and
  /// tensors suit the ONNX model too, all but pixels are presented as NCHW.
  bool is_transposed(std::size_t input) const {
    return input_attrs[input].order == Order::nhwc && inputs[input].layout == Layout::nchw;
  }

  /// A new context of the runtime, with the ops registered.
  std::unique_ptr<OwnedHandle> open();

  const Api& api;
  const Board& board;
  const Rga* rga;  ///< Null if the processor prepares all pictures.
  CustomOps ops;
  std::vector<TensorAttr> input_attrs;
  std::vector<TensorAttr> output_attrs;  ///< For `all_outputs`.

  /// For a model with dynamic shapes, the sets that it was converted for: in each, one shape for each input,
  /// in the runtime's order.
  std::vector<std::vector<Shape>> shape_sets;

  bool prefers_zero_copy = true;
  /// Each context takes the least busy; none leaves it to the driver.
  std::vector<std::uint32_t> core_masks;

  /// Throws unless one of `shape_sets`, if there are any, has that shape for the input.
  void check_shape(std::size_t input, const Shape& shape) const;

  /// Makes one of `shape_sets` current, and returns the outputs as they then are.
  std::vector<TensorAttr> use_shapes(const OwnedHandle& context, const std::vector<Shape>& shapes) const;

 private:
  std::unique_ptr<OwnedHandle> load() const;
  void describe_inputs(const OwnedHandle& context, const std::set<std::string>& data_inputs);
  void read_shape_sets(const OwnedHandle& context);
  void fix_shapes(const std::map<std::string, Shape>& wanted);
  void describe_outputs(const OwnedHandle& context, bool as_floats);
  std::string list_shapes() const;
  [[noreturn]] void refuse_shapes() const;

  std::string_view model_;  // The artifact outlives its executables.
  std::mutex mutex_;

  /// Holds the weights that duplicates share. It never runs, so that it is safe to duplicate at any time.
  std::unique_ptr<OwnedHandle> original_;
};

}  // namespace inferry::rknn
