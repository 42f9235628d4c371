#include "predict/plugin/plugin_task.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "config/labels.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"

namespace inferry::predict {

std::string PluginTask::label_for(const auto& found) const {
  return found.label != nullptr ? found.label : label_of(recipe_.labels, found.class_id);
}

void PluginTask::complete_detection(const void* part, const auto& complete) {
  Result* result = result_for(part);
  if (result == nullptr) return;
  try {
    if (result->detections.empty()) inferry::fail("add a detection before its keypoints or mask");
    complete(result->detections.back());
  } catch (const std::exception& error) {
    reject(error.what());
  }
}

PluginTask& PluginTask::of(const inferry_host* host) {
  return *static_cast<PluginTask*>(const_cast<inferry_host*>(host));
}

PluginTask::PluginTask(const Plan& plan, unsigned worker)
    : PluginHost(plan.task.plugin, plan.view, worker),
      table_(*plan.task.table),
      recipe_(plan.recipe),
      lent_(input_count) {
  input_buffer = [](const inferry_host* host, std::size_t input, const std::int64_t* shape,
                    std::size_t rank) { return of(host).lend_buffer(input, shape, rank); };
  add_detection = [](const inferry_host* host, const inferry_detection* found) {
    Result* result = of(host).result_for(found);
    if (result == nullptr) return;
    result->task = TaskKind::detect;
    const Box box{found->x1, found->y1, found->x2, found->y2};
    result->detections.push_back({of(host).label_for(*found), found->class_id, found->score, box});
  };
  add_keypoints = [](const inferry_host* host, const inferry_keypoint* points, std::size_t count) {
    of(host).complete_detection(points, [&](Detection& found) {
      if (!found.keypoints.empty())
        inferry::fail("a detection got keypoints twice; add them all in one call");
      found.keypoints = keypoints_from_plugin({points, count}, of(host).pixels_);
    });
  };
  add_mask = [](const inferry_host* host, const inferry_mask* mask) {
    of(host).complete_detection(mask, [&](Detection& found) {
      if (found.mask) inferry::fail("a detection got two masks; add each after its own detection");
      found.mask = mask_from_plugin(*mask, found.box, of(host).pixels_);
    });
  };
  add_class = [](const inferry_host* host, const inferry_class* found) {
    Result* result = of(host).result_for(found);
    if (result == nullptr) return;
    result->task = TaskKind::classify;
    result->classes.push_back({of(host).label_for(*found), found->class_id, found->score});
  };
  set_json = [](const inferry_host* host, const char* json) {
    Result* result = of(host).result_for(json);
    if (result == nullptr) return;
    const auto parsed = nlohmann::ordered_json::parse(json, nullptr, false);
    if (parsed.is_discarded()) return of(host).reject("what it gave to set_json is not JSON");
    result->custom = parsed.dump();  // On one line.
  };
  if (table_.create != nullptr) check(table_.create(this, &state_), "create");
}

PluginTask::~PluginTask() {
  if (table_.destroy != nullptr) table_.destroy(this, state_);
}

const inferry_tensor* PluginTask::lend_buffer(std::size_t input, const std::int64_t* shape,
                                              std::size_t rank) {
  try {
    if (!preparing_) inferry::fail("input_buffer is for preprocess only");
    if (input >= input_count)
      inferry::fail("it asked for input {}, but the model has {}", input, input_count);
    TensorInfo info = model().inputs[input];
    const Shape wanted = shape == nullptr ? info.shape : Shape(shape, shape + rank);
    if (!is_static(wanted) || !fits(wanted, info.shape)) {
      inferry::fail("it asked for \"{}\" as {}, but that input is {}; give a full shape that fits", info.name,
                    format_shape(wanted), describe(info));
    }
    info.shape = wanted;
    buffers_[input] = Tensor::allocate(std::move(info));
    return &(lent_[input] = to_c(buffers_[input]));
  } catch (const Error& error) {
    reject(error.what());
    return nullptr;
  }
}

Result* PluginTask::result_for(const void* addition) {
  if (result_ != nullptr && addition != nullptr) return result_;
  reject("results may be added in decode only, and not as null");
  return nullptr;
}

inferry_input PluginTask::view_of(const Input& input) {
  given_.clear();
  for (const Tensor& tensor : input.tensors) given_.push_back(is_dense(tensor) ? tensor : tensor.clone());
  given_views_ = to_c<Tensor>(given_);
  inferry_input view{};
  view.struct_size = sizeof(view);
  view.after_gap = input.after_gap ? 1 : 0;
  view.picture = to_c(input.picture);
  view.tensors = given_views_.data();
  view.tensor_count = given_views_.size();
  view.text = input.text ? input.text->c_str() : nullptr;
  view.time = input.time.value_or(input.picture.time);
  view.data = attached_by(plugin, input.attachment);
  return view;
}

std::vector<Tensor> PluginTask::preprocess(const Input& input) {
  const inferry_input view = view_of(input);
  buffers_.assign(input_count, {});
  preparing_ = true;
  const int status = table_.preprocess(this, state_, &view);
  preparing_ = false;
  given_.clear();  // They would keep their source from closing.
  check(status, "preprocess");
  std::erase_if(buffers_, [](const Tensor& buffer) { return buffer.data == nullptr; });
  return std::exchange(buffers_, {});
}

void PluginTask::decode(const Input& input, std::span<const Tensor> raw_outputs, const PluginPixels& pixels,
                        Result& result) {
  const bool converts = owner().needs().outputs != INFERRY_OUTPUTS_NATIVE;
  if (converts && raw_outputs.size() != output_count)
    inferry::fail("the runtime that took over has other outputs than the plugin was told");
  converted_.resize(raw_outputs.size());
  for (std::size_t i = 0; i < raw_outputs.size(); ++i) {
    const bool whole =
        convert_output(raw_outputs[i], converts ? model().outputs[i] : raw_outputs[i], converted_[i]);
    if (!whole && !std::exchange(has_clipped_, true)) {
      log::warning(
          "values of \"{}\" were clipped to fit the int8 that plugin {} asks for; have it ask for floats",
          raw_outputs[i].name, owner().name());
    }
  }
  const std::vector<inferry_tensor> views = to_c<Tensor>(converted_);
  const inferry_input view = view_of(input);
  result_ = &result;
  pixels_ = pixels;
  const int status = table_.decode(this, state_, &view, views.data(), views.size());
  result_ = nullptr;
  given_.clear();
  check(status, "decode");
  if (!result.detections.empty() && !result.classes.empty()) {
    inferry::fail("plugin {}: decode added both detections and classes; put one kind into set_json",
                  owner().name());
  }

  const auto any = [&](auto has) { return std::ranges::any_of(result.detections, has); };
  if (any([](const Detection& found) { return !found.keypoints.empty(); })) result.task = TaskKind::pose;
  if (any([](const Detection& found) { return found.mask.has_value(); })) result.task = TaskKind::segment;
}

}  // namespace inferry::predict
