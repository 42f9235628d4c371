// Options, models and sessions.
#include <nanobind/stl/variant.h>

#include <algorithm>
#include <mutex>

#include "binding.h"
#include "inferry/options.h"

namespace inferry::python {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// A session that Python's threads may share, and that never reads memory of an earlier run.
class SharedSession {
 public:
  explicit SharedSession(Model model) : model_(std::move(model)), session_(model_) {
    runtime = session_.runtime();
    inputs.assign(session_.inputs().begin(), session_.inputs().end());
    for (const Tensor& output : session_.outputs()) {
      outputs.push_back(output);
      if (output.data != nullptr) certain.push_back(output.name);
    }
  }

  /// Returns copies of the outputs that are not among `bound`, whose memory is the runtime's.
  std::vector<Tensor> run(const std::vector<Tensor>& bound) {
    const std::lock_guard lock(mutex_);
    Names names;
    names.reserve(bound.size());
    for (const Tensor& tensor : bound) names.push_back(tensor.name);
    const auto is_bound = [&](const std::string& name) { return std::ranges::count(names, name) > 0; };
    if (!std::ranges::all_of(last_bound_, is_bound))
      session_ = Session(model_);  // Nothing else undoes a binding.
    last_bound_ = names;

    for (const Tensor& tensor : bound) session_.bind(tensor.name, tensor);
    session_.execute();
    std::vector<Tensor> others;
    for (const Tensor& output : session_.outputs()) {
      if (!is_bound(output.name)) others.push_back(output.clone());
    }
    return others;
  }

  // As they were before the first run, so they need no lock.
  std::string runtime;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Names certain;  ///< The outputs whose shapes were known then.

 private:
  Model model_;
  Session session_;
  Names last_bound_;
  std::mutex mutex_;
};

ModelOptions model_options(const RunFile& run) {
  ModelOptions options = run.models.at(0).options;
  options.threads = run.options.threads;
  return options;
}

Model with_its_gallery(const Model& model, const RunFile& run) {
  const GalleryOptions& gallery = run.models.at(0).gallery;
  return gallery.folder.empty() && !gallery.min_similarity ? model : model.with_gallery(gallery);
}

nb::list to_list(const std::vector<TensorInfo>& tensors) {
  const nb::object dtype = nb::module_::import_("numpy").attr("dtype");
  nb::list list;
  for (const TensorInfo& tensor : tensors) {
    const std::string type(tensor.type == DataType::boolean ? "bool" : to_string(tensor.type));
    nb::list shape;
    for (const std::int64_t axis : tensor.shape) shape.append(axis < 0 ? nb::none() : nb::cast(axis));
    nb::object quantization = nb::none();
    if (const auto& given = tensor.quantization)
      quantization = nb::make_tuple(given->scale, given->zero_point);
    list.append(python_class("TensorInfo")(tensor.name, dtype(type), nb::tuple(shape), quantization));
  }
  return list;
}

ModelInfo info_of(const Model& model) {
  return without_gil([&] { return model.info(); });
}

nb::tuple runtime_of(const Model& model) {
  const RuntimeChoice choice = without_gil([&] { return model.runtime(); });
  nb::dict rejected;
  for (const RuntimeAttempt& attempt : choice.rejected) rejected[nb::cast(attempt.runtime)] = attempt.reason;
  return nb::make_tuple(choice.runtime, choice.version, rejected, std::string(to_string(choice.precision)));
}

nb::list runtime_times_of(const Model& model) {
  nb::list times;
  for (const RuntimeTime& time : model.runtime_times()) {
    times.append(nb::make_tuple(time.runtime, std::string(to_string(time.precision)), time.seconds,
                                time.problem, time.wins));
  }
  return times;
}

/// An option's scope and type by name. Both are empty for a key that `RunFile::set` will refuse.
nb::tuple kind_of(const std::string& key) {
  constexpr std::array scopes{"recipe", "model", "cascade", "source", "run", "gallery"};
  constexpr std::array types{"single", "file", "list", "regions", "entries", "files"};
  const detail::Option* option = detail::find_option(key);
  if (option == nullptr) return nb::make_tuple("", "");
  return nb::make_tuple(scopes.at(static_cast<int>(option->scope)), types.at(static_cast<int>(option->type)));
}

void bind_options(nb::module_& module) {
  module.def("kind_of", kind_of);
  nb::class_<Recipe>(module, "Recipe")
      .def_static("read", &Recipe::read)
      .def("to_json", &Recipe::to_json)
      .def("to_toml", &Recipe::to_toml);

  nb::class_<RunFile>(module, "Options")
      .def("__init__", [](RunFile* self) { new (self) RunFile{.models = {{}}}; })
      .def_static("read", &RunFile::read)
      .def("set", [](RunFile& run, const std::string& key, const std::string& value) { run.set(key, value); })
      .def("set_list", [](RunFile& run, const std::string& key,
                          const Names& items) { detail::set_list(run, key, items); })
      .def("recipe", [](const RunFile& run) { return run.models.at(0).options.recipe; });
}

void bind_session(nb::module_& module) {
  nb::class_<SharedSession>(module, "Session")
      .def_static(
          "open", [](const Model& model) { return new SharedSession(model); }, WithoutGil())
      .def_ro("runtime", &SharedSession::runtime)
      .def("inputs", [](const SharedSession& session) { return to_list(session.inputs); })
      .def("outputs", [](const SharedSession& session) { return to_list(session.outputs); })
      .def_ro("certain", &SharedSession::certain)
      .def(
          "run",
          [](SharedSession& session, const Arrays& arrays) {
            std::vector<Tensor> bound;
            for (const auto& [name, array] : arrays) bound.push_back(borrow(name, array));
            nb::dict others;
            for (const Tensor& output : without_gil([&] { return session.run(bound); }))
              others[nb::cast(output.name)] = to_numpy(output);
            return others;
          },
          nb::arg().noconvert());
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_options(module);
  nb::class_<Model>(module, "Model")
      .def_static(
          "open",
          [](const std::vector<fs::path>& paths, const RunFile& run) {
            return with_its_gallery(Model::from_files(paths, model_options(run)), run);
          },
          WithoutGil())
      .def_static(
          "of_bytes",
          [](const nb::bytes& bytes, const RunFile& run) {
            const ModelBytes model{{static_cast<const std::byte*>(bytes.data()), bytes.size()}};
            return without_gil([&] { return with_its_gallery(Model(model, model_options(run)), run); });
          })
      .def(
          "predict", [](const Model& model, const Input& input) { return model.predict(input); },
          WithoutGil(), nb::keep_alive<0, 2>())
      .def(
          "then",
          [](const Model& model, const Model& next, const std::string& name, const Names& on, float margin,
             float min_size, std::optional<bool> align_faces) {
            return model.then(next, {name, on, margin, min_size, align_faces});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def(
          "with_gallery",
          [](const Model& model, const RunFile& run, const std::string& follower) {
            GalleryOptions gallery = run.models.at(0).gallery;
            gallery.follower = follower;
            return model.with_gallery(gallery);
          },
          WithoutGil())
      .def("with_recipe", &Model::with_recipe, WithoutGil())
      .def("with_node_replaced", &Model::with_node_replaced, WithoutGil())
      .def("with_op_after", &Model::with_op_after, WithoutGil())
      .def(
          "save",
          [](const Model& model, const fs::path& file, bool portable) { model.save(file, {portable}); },
          WithoutGil())
      .def("save_for_converter", save_for_converter, WithoutGil())
      .def("recipe", &Model::recipe, WithoutGil())
      .def("inputs", [](const Model& model) { return to_list(info_of(model).inputs); })
      .def("outputs", [](const Model& model) { return to_list(info_of(model).outputs); })
      .def("metadata", [](const Model& model) { return info_of(model).metadata; })
      .def("runtime", runtime_of)
      .def("runtime_times", runtime_times_of);
  bind_session(module);
}

}  // namespace inferry::python
