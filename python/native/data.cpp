// What goes in and comes out: arrays, pictures, inputs and results.
#include <algorithm>
#include <array>
#include <cmath>

#include "binding.h"
#include "inferry/convert.h"
#include "inferry/draw.h"
#include "inferry/matching.h"

namespace inferry::python {
namespace {

using Code = nb::dlpack::dtype_code;
using Pixels = nb::ndarray<const std::uint8_t, nb::device::cpu>;

constexpr std::array<std::pair<DataType, Code>, 12> element_kinds{{
    {DataType::float32, Code::Float},
    {DataType::float16, Code::Float},
    {DataType::float64, Code::Float},
    {DataType::int8, Code::Int},
    {DataType::int16, Code::Int},
    {DataType::int32, Code::Int},
    {DataType::int64, Code::Int},
    {DataType::uint8, Code::UInt},
    {DataType::uint16, Code::UInt},
    {DataType::uint32, Code::UInt},
    {DataType::uint64, Code::UInt},
    {DataType::boolean, Code::Bool},
}};

nb::dlpack::dtype dtype_of(DataType type) {
  const auto code = std::ranges::find(element_kinds, type, &std::pair<DataType, Code>::first)->second;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

nb::object picture_to_numpy(const Frame& rgb) {
  Tensor pixels{{.type = DataType::uint8, .shape = {rgb.size.height, rgb.size.width, 3}}};
  pixels.strides = {rgb.planes[0].stride, 3, 1};
  pixels.data = const_cast<std::uint8_t*>(rgb.planes[0].data);
  pixels.owner = std::const_pointer_cast<void>(rgb.owner);
  return to_numpy(pixels);
}

Input make_input(const std::optional<Frame>& picture, const Arrays& arrays,
                 const std::optional<std::string>& text, std::optional<double> time) {
  Input input{.picture = picture.value_or(Frame()), .text = text, .time = time};
  for (const auto& [name, array] : arrays) input.tensors.push_back(borrow(name, array));
  return input;
}

/// The JSON, less the tensors, which Python takes as arrays.
std::string outline_of(Result result) {
  result.outputs.clear();
  return result.to_json();
}

nb::dict outputs_of(const Result& result) {
  nb::dict outputs;
  for (const Tensor& output : result.outputs) {
    Tensor real = output;
    if (output.quantization) {
      real = Tensor::allocate({.shape = output.shape});
      std::ranges::copy(output.to_floats(), real.values<float>().begin());
    }
    outputs[nb::cast(output.name)] = to_numpy(real);
  }
  return outputs;
}

/// In the order of the JSON, which has a map after the detections. The arrays share their memory.
template <class Findings>
void add_maps(const Findings& found, nb::list& maps) {
  for (const Detection& object : found.detections) {
    for (const Detection::Crop& crop : object.then) add_maps(crop, maps);
  }
  if (found.map) maps.append(to_numpy(found.map->values));
}

nb::list maps_of(const Result& result) {
  nb::list maps;
  add_maps(result, maps);
  return maps;
}

/// For each detection of `wanted`, whether `found` has one of its class within these limits.
std::vector<bool> matched_in(const Result& wanted, const Result& found, float least_iou,
                             float most_score_drift, float most_keypoint_drift) {
  const auto are_alike = [&](const Detection& a, const Detection& b) {
    return a.class_id == b.class_id && iou(a, b) >= least_iou &&
           std::abs(a.score - b.score) <= most_score_drift &&
           (!a.mask || !b.mask || iou(*a.mask, *b.mask) >= least_iou) &&
           keypoint_drift(a, b) <= most_keypoint_drift;
  };
  const auto matches =
      match_detections(wanted.detections, found.detections, Matching::many_to_one, are_alike);
  return {matches.begin(), matches.end()};
}

void bind_inputs(nb::module_& module) {
  nb::enum_<PixelFormat>(module, "PixelFormat")
      .value("rgb", PixelFormat::rgb)
      .value("bgr", PixelFormat::bgr)
      .value("rgba", PixelFormat::rgba)
      .value("bgra", PixelFormat::bgra)
      .value("gray", PixelFormat::gray)
      .value("nv12", PixelFormat::nv12)
      .value("i420", PixelFormat::i420);

  nb::class_<Frame>(module, "Frame")
      .def_static("read", &Frame::read, WithoutGil())
      .def_static(
          "wrap",
          [](PixelFormat format, const Pixels& pixels, int height, std::ptrdiff_t stride) {
            return Frame::wrap(format, pixels.data(), static_cast<int>(pixels.shape(1)), height, stride);
          },
          nb::keep_alive<0, 2>())
      .def("set_orientation",
           [](Frame& frame, int exif_number) { frame.orientation = static_cast<Orientation>(exif_number); });

  nb::class_<Input>(module, "Input")
      .def_static("of", make_input, nb::arg().none(), nb::arg().noconvert(), nb::arg().none(),
                  nb::arg().none(), nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>())
      .def_rw("after_gap", &Input::after_gap);

  module.def("preprocess", [](const Frame& picture, const Recipe& recipe, const Array& array) {
    Tensor tensor = borrow("", array);
    tensor.layout = recipe.layout.value_or(Layout::nchw);
    without_gil([&] { preprocess(picture, recipe, tensor); });
  });
}

void bind_results(nb::module_& module) {
  module.def("runs_of", [](const std::string& counts, int height, int width) {
    return Mask::from_counts(counts, {width, height}).value_or(Mask{}).runs;
  });
  nb::class_<Result>(module, "Result")
      .def_rw("source", &Result::source)
      .def_ro("frame", &Result::frame)
      .def("outline", outline_of)
      .def("outputs", outputs_of)
      .def("maps", maps_of)
      .def("matched_in", matched_in)
      .def("timing",
           [](const Result& result) {
             const Timing& took = result.timing;
             return std::vector{took.read, took.preprocess, took.execute, took.decode, took.latency};
           })
      .def("to_json", &Result::to_json, WithoutGil())
      .def("save", &Result::save, WithoutGil())
      .def("draw",
           [](const Result& result) { return picture_to_numpy(without_gil([&] { return draw(result); })); })
      .def(
          "picture",
          [](const Result& result) {
            return result.picture.empty() ? std::nullopt : std::optional(result.picture);
          },
          nb::keep_alive<0, 1>())
      .def("drop_picture", [](Result& result) { result.picture = Frame(); });

  nb::class_<Event>(module, "Event")
      .def("result", [](const Event& event) { return event.result; })
      .def("file", [](const Event& event) { return event.file.string(); })
      .def("clip", [](const Event& event) { return event.clip.string(); })
      .def("to_json", &Event::to_json, WithoutGil());
}

}  // namespace

Tensor borrow(const std::string& name, const Array& array) {
  for (const auto& [type, code] : element_kinds) {
    if (dtype_of(type) != array.dtype()) continue;
    Tensor tensor = Tensor::wrap(const_cast<void*>(array.data()), array.nbytes(), type,
                                 Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()));
    tensor.name = name;
    return tensor;
  }
  throw UsageError("\"" + name + "\" has a type that no model takes; give floats, integers or booleans");
}

nb::object to_numpy(const Tensor& tensor) {
  const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  std::vector<std::int64_t> strides = tensor.strides;
  for (std::int64_t& stride : strides) stride /= static_cast<std::int64_t>(size_of(tensor.type));
  const nb::capsule owner(new std::shared_ptr<void>(tensor.owner),
                          [](void* kept) noexcept { delete static_cast<std::shared_ptr<void>*>(kept); });
  return nb::ndarray<nb::numpy>(tensor.data, shape.size(), shape.data(), owner, strides.data(),
                                dtype_of(tensor.type))
      .cast();
}

void bind_data(nb::module_& module) {
  bind_inputs(module);
  bind_results(module);
}

}  // namespace inferry::python
