#include "network.h"

#include <cmath>
#include <limits>

#include "core/data/tensor.h"
#include "core/error.h"
#include "core/text.h"
#include "support/options.h"

namespace inferry::rknn {
namespace {

bool is_picture(const TensorAttr& attr) {
  const bool is_real = attr.type == Type::int8 || attr.type == Type::uint8 || attr.type == Type::float16;
  return attr.rank == 4 && attr.order == Order::nhwc && is_real && (attr.dims[3] == 1 || attr.dims[3] == 3);
}

/// Float and wide integer tensors report a scheme too, so the type decides.
std::optional<Quantization> quantization_of(const TensorAttr& attr) {
  if (attr.type < Type::int8 || attr.type > Type::uint16 || attr.scheme == Scheme::none) return std::nullopt;
  if (attr.scheme == Scheme::fixed_point) return Quantization{std::ldexp(1.0F, -attr.fraction_bits), 0};
  return Quantization{attr.scale, attr.zero_point};
}

Layout layout_of(const TensorAttr& attr) {
  return attr.rank != 4              ? Layout::any
         : attr.order == Order::nhwc ? Layout::nhwc
         : attr.order == Order::nchw ? Layout::nchw
                                     : Layout::any;
}

/// An axis on which the sets differ is dynamic.
Shape common_shape(const std::vector<std::vector<Shape>>& sets, std::size_t input) {
  Shape common = sets[0][input];
  for (const std::vector<Shape>& set : sets) {
    for (std::size_t axis = 0; axis < common.size(); ++axis) {
      if (set[input][axis] != common[axis]) common[axis] = dynamic;
    }
  }
  return common;
}

/// Up to where every batch is listed, with all else alike. A batch may come short, so one beyond a gap is no
/// use.
std::int64_t batches_without_gap(const std::vector<std::vector<Shape>>& sets) {
  std::int64_t most = std::ssize(sets);
  for (std::vector<Shape> set : sets) {
    if (set[0].empty() || set[0][0] != 1) continue;
    std::int64_t batch = 1;
    for (;; ++batch) {
      for (Shape& shape : set) {
        if (!shape.empty() && shape[0] == batch) ++shape[0];
      }
      if (std::ranges::count(sets, set) == 0) break;
    }
    most = std::min(most, batch);
  }
  return most;
}

std::vector<std::uint32_t> masks_for(const std::string& device, int cores, const std::string& use) {
  if (device != "npu") return {1U << static_cast<unsigned>(device.back() - '0')};
  if (cores == 1 || use == "auto") return {};
  if (use == "together") return {(1U << static_cast<unsigned>(cores)) - 1};
  return cores == 2 ? std::vector{1U, 2U} : std::vector{1U, 2U, 4U};
}

}  // namespace

Shape channels_last(const Shape& shape) {
  return shape.size() == 4 ? Shape{shape[0], shape[2], shape[3], shape[1]} : shape;
}

Shape channels_first(const Shape& shape) {
  return shape.size() == 4 ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape;
}

Network::Network(const Api& runtime_api, const Board& its_board, const Rga* its_rga,
                 const runtime::CompileRequest& request)
    : api(runtime_api),
      board(its_board),
      rga(its_rga),
      ops(api, *request.ops, request.bytes),
      model_(request.bytes) {
  const backends::Options options("rknn", request.settings,
                                  {"cores", "float_inputs", "input", "outputs", "rga", "zero_copy"});
  std::set<std::string> data_inputs = request.data_inputs;
  if (options.word("input", {"pixels", "float"}) == "float") data_inputs.insert("*");
  const std::vector<std::string> float_inputs = split(options.text("float_inputs").value_or(""), ",");
  data_inputs.insert(float_inputs.begin(), float_inputs.end());
  if (!options.flag("rga", true)) rga = nullptr;
  const bool float_outputs = options.word("outputs", {"native", "float"}) == "float";
  prefers_zero_copy = options.flag("zero_copy", true);
  core_masks = masks_for(request.device, board.cores(),
                         options.word("cores", {"auto", "spread", "together"}).value_or("auto"));

  std::unique_ptr<OwnedHandle> context = load();
  if (Versions versions{}; context->try_query(Query::versions, versions) == success)
    api.debug(fmt::format("runtime {}, driver {}", text_of(versions.runtime), text_of(versions.driver)));
  // Nothing says how a model without a custom string answers, so a failure is not fatal.
  CustomString custom{};
  if (const int status = context->try_query(Query::custom_string, custom); status != success)
    api.log(LogLevel::warning, "rknn",
            "any recipe in the model is passed over, for rknn_query failed: " + explain(status));
  recipe = text_of(custom.text);

  Counts counts{};
  must(api.query, context->get(), Query::counts, &counts, std::uint32_t{sizeof(counts)});
  for (std::size_t i = 0; i < counts.inputs; ++i) input_attrs.push_back(context->tensor(Query::input, i));
  for (std::size_t i = 0; i < counts.outputs; ++i) output_attrs.push_back(context->tensor(Query::output, i));
  describe_inputs(*context, data_inputs);
  for (const std::string& name : float_inputs) {
    if (find_named(inputs, name) == nullptr) options.refuse("float_inputs", suggest(name, names_of(inputs)));
  }
  fix_shapes(request.shapes);
  if (!shape_sets.empty()) most_batch = batches_without_gap(shape_sets);
  for (TensorInfo& input : inputs) {
    if (input.layout != Layout::nhwc || input.type == DataType::uint8) continue;
    input.shape = channels_first(input.shape);
    input.layout = Layout::nchw;
  }
  describe_outputs(*context, float_outputs);
  pick(request.outputs);

  // Nothing says that a duplicate keeps registered ops, and some releases refuse one of a dynamic model.
  // Those of 1.x are reported to crash with batches, perhaps for this reason.
  const bool is_batched = std::ranges::any_of(
      input_attrs, [](const TensorAttr& attr) { return attr.rank > 1 && attr.dims[0] > 1; });
  if (api.duplicate && ops.empty() && shape_sets.empty() && !is_batched) original_ = std::move(context);
}

std::unique_ptr<OwnedHandle> Network::load() const {
  if (model_.size() > std::numeric_limits<std::uint32_t>::max())
    fail("the runtime takes no file of over 4 GB");
  const std::uint32_t flags = api.register_ops ? keep_process_priority : 0;  // Both came with 1.6.
  Handle handle = 0;
  const int status =
      api.init(&handle, model_.data(), static_cast<std::uint32_t>(model_.size()), flags, nullptr);
  if (status != success) fail("{}", board.explain_refusal(status, model_, api.version()));
  return std::make_unique<OwnedHandle>(api, handle);
}

std::unique_ptr<OwnedHandle> Network::open() {
  const std::lock_guard lock(mutex_);
  if (original_) {
    Handle original = original_->get();
    Handle duplicate = 0;
    const int status = api.duplicate(&original, &duplicate);
    if (status == success) return std::make_unique<OwnedHandle>(api, duplicate);
    api.debug("the model is loaded again, for rknn_dup_context failed: " + explain(status));
  }
  std::unique_ptr<OwnedHandle> context = load();
  ops.register_with(context->get());
  return context;
}

void Network::describe_inputs(const OwnedHandle& context, const std::set<std::string>& data_inputs) {
  for (const TensorAttr& attr : input_attrs) {
    // The runtime normalises and quantizes what it is given, so the stored type is not the one to feed.
    const bool is_pixels =
        is_picture(attr) && !data_inputs.contains("*") && !data_inputs.contains(text_of(attr.name));
    const auto stored = from_rknn(attr.type);
    const bool is_real = !stored || is_float(*stored) || quantization_of(attr);
    const DataType type = is_pixels ? DataType::uint8 : is_real ? DataType::float32 : *stored;
    inputs.push_back({text_of(attr.name), type, shape_of(attr), layout_of(attr)});
    normalises |= is_pixels;
  }
  read_shape_sets(context);
  if (shape_sets.empty()) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].shape = common_shape(shape_sets, i);
    const Shape& first = shape_sets[0][i];
    if (is_picture(input_attrs[i]) && !usual_picture)
      usual_picture = Size{static_cast<int>(first[2]), static_cast<int>(first[1])};
  }
}

void Network::read_shape_sets(const OwnedHandle& context) {
  const auto listed = std::make_unique<InputShapes>();
  for (std::size_t i = 0; api.set_shapes && i < inputs.size(); ++i) {
    *listed = {};
    listed->index = static_cast<std::uint32_t>(i);
    const bool is_dynamic = context.try_query(Query::input_shapes, *listed) == success && listed->count > 0;
    if (!is_dynamic && i == 0) return;
    if (!is_dynamic || listed->count > max_shapes || listed->rank != inputs[i].shape.size() ||
        (i > 0 && listed->count != shape_sets.size()))
      fail(
          "the runtime lists its dynamic shapes in a way that inferry does not know; convert it with one "
          "fixed shape");
    shape_sets.resize(listed->count);
    for (std::size_t set = 0; set < shape_sets.size(); ++set) {
      const Shape shape(listed->dims[set], listed->dims[set] + listed->rank);
      shape_sets[set].push_back(
          listed->order == Order::nchw && inputs[i].layout == Layout::nhwc ? channels_last(shape) : shape);
    }
  }
}

std::string Network::list_shapes() const {
  std::vector<std::string> sets;
  for (const std::vector<Shape>& set : shape_sets) {
    std::string& text = sets.emplace_back();
    for (const Shape& shape : set) text += format_shape(shape);
  }
  return join(sets);
}

void Network::fix_shapes(const std::map<std::string, Shape>& wanted) {
  for (const auto& [name, shape] : wanted) {
    const TensorInfo& input = input_named(name);
    const std::size_t index = &input - inputs.data();
    // A recipe that the ONNX model shares gives the shape in that model's order.
    const std::array spellings{shape, input.layout == Layout::nhwc ? channels_last(shape) : shape};
    const auto differs = [&](const std::vector<Shape>& set) {
      return std::ranges::count(spellings, set[index]) == 0;
    };
    if (shape_sets.empty() ? std::ranges::count(spellings, input.shape) == 0
                           : std::ranges::all_of(shape_sets, differs)) {
      fail("its input \"{}\" was converted for {} and cannot be {}; convert it again for that shape", name,
           shape_sets.empty() ? format_shape(input.shape) : list_shapes(), format_shape(shape));
    }
    std::erase_if(shape_sets, differs);
  }
  for (std::size_t i = 0; !shape_sets.empty() && i < inputs.size(); ++i)
    inputs[i].shape = common_shape(shape_sets, i);
}

void Network::refuse_shapes() const {
  fail("the model was converted for inputs of {}; use one of those, or convert it again", list_shapes());
}

void Network::check_shape(std::size_t input, const Shape& shape) const {
  const auto has_it = [&](const std::vector<Shape>& set) { return set[input] == shape; };
  if (!shape_sets.empty() && std::ranges::none_of(shape_sets, has_it)) refuse_shapes();
}

std::vector<TensorAttr> Network::use_shapes(const OwnedHandle& context,
                                            const std::vector<Shape>& shapes) const {
  if (std::ranges::count(shape_sets, shapes) == 0) refuse_shapes();
  std::vector<TensorAttr> attrs = input_attrs;
  for (std::size_t i = 0; i < attrs.size(); ++i) std::ranges::copy(shapes[i], attrs[i].dims);
  must(api.set_shapes, context.get(), static_cast<std::uint32_t>(attrs.size()), attrs.data());
  std::vector<TensorAttr> current;
  for (std::size_t i = 0; i < output_attrs.size(); ++i)
    current.push_back(context.tensor(Query::current_output, i));
  return current;
}

void Network::describe_outputs(const OwnedHandle& context, bool as_floats) {
  if (!shape_sets.empty()) output_attrs = use_shapes(context, shape_sets[0]);
  for (const TensorAttr& attr : output_attrs) {
    const auto stored = from_rknn(attr.type);
    const bool converts = !stored || (as_floats && (is_float(*stored) || quantization_of(attr)));
    all_outputs.push_back({text_of(attr.name), converts ? DataType::float32 : *stored, shape_of(attr),
                           layout_of(attr), converts ? std::nullopt : quantization_of(attr)});
    if (shape_sets.size() > 1) std::ranges::fill(all_outputs.back().shape, dynamic);
  }
}

}  // namespace inferry::rknn
