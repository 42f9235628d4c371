#include "sinks/arrays/array_sink.h"

#include "core/error.h"
#include "core/log.h"
#include "media/npy.h"
#include "predict/loaded_model.h"
#include "sinks/media_files/media_names.h"

namespace inferry::pipeline {
namespace {

/// Whether it or any model that follows it does. A follower's several tensors are passed over.
bool gives_array(predict::LoadedModel& model) {
  const predict::Plan& plan = model.plan();
  const TaskKind task = plan.recipe.task.value();
  return has_field(task, ResultField::map) || has_field(task, ResultField::embedding) ||
         (has_field(task, ResultField::outputs) && plan.read_outputs.size() == 1) ||
         std::ranges::any_of(model.followers(),
                             [](const auto& next) { return gives_array(*next.loaded_model); });
}

void check_array_models(const std::string& path, const Models& models) {
  for (const ModelSlot& slot : models) {
    const predict::Plan& plan = slot.model->plan();
    if (!has_field(slot.recipe->task.value(), ResultField::outputs) || plan.read_outputs.size() == 1)
      continue;
    if (!plan.unread.empty()) throw UsageError(plan.unread);
    fail_usage("{}: it holds one array, but the model has {} outputs; pick one with --outputs", path,
               plan.read_outputs.size());
  }
  if (std::ranges::none_of(models, [](const ModelSlot& slot) { return gives_array(*slot.model); })) {
    if (!models[0].model->followers().empty()) {
      fail_usage(
          "{}: it takes a map, an embedding or one tensor, and no model of the cascade gives any; write the "
          "results to a .jsonl file",
          path);
    }
    fail_usage(
        "{}: it takes a map, an embedding or one tensor, but the model's task is {}; write its results to a "
        ".jsonl file, or its tensor with --task raw",
        path, task_info(models[0].recipe->task.value()).name);
  }
  for (const ModelSlot& slot : models) {
    if (!gives_array(*slot.model))
      log::info("{}: it gets nothing of {}, which gives no array", path, slot.name);
  }
}

struct ResultArray {
  std::string
      object;  ///< Of a crop's: for each level of the cascade, "-", the object's index, "-" and the model.
  Tensor values;
};

/// For a result, or for a crop of a cascade. They come in the order of the JSON, and share its memory.
template <class Findings>
void gather_arrays(const Findings& found, const std::string& object, std::vector<ResultArray>& arrays) {
  for (std::size_t i = 0; i < found.detections.size(); ++i) {
    for (const Detection::Crop& crop : found.detections[i].then)
      gather_arrays(crop, fmt::format("{}-{}-{}", object, i, crop.model), arrays);
  }
  if (found.map) {
    arrays.push_back({object, found.map->values});
  } else if (has_field(found.task, ResultField::outputs) && found.outputs.size() == 1) {
    arrays.push_back({object, found.outputs[0]});
  } else if (!found.embedding.empty()) {
    arrays.push_back({object, Tensor::wrap(found.embedding, {std::ssize(found.embedding)})});
  }
}

std::vector<ResultArray> arrays_in(const Result& result) {
  std::vector<ResultArray> arrays;
  gather_arrays(result, "", arrays);
  return arrays;
}

void warn_of_endless_arrays(const StreamInfo& stream, const std::string& path) {
  if (!stream.plan.is_camera || stream.options().max_frames > 0) return;
  log::warning(
      "{}: each of its frames becomes a file at {}, for as long as it runs; limit them with --max-frames "
      "or --fps",
      stream.name(), path);
}

class ArraySink : public Sink {
 public:
  ArraySink(const std::string& path, const SinkContext& context)
      : names_(path, context.guard, context.streams, false), guard_(context.guard) {
    check_array_models(path, context.models);
    for (const StreamInfo* stream : context.streams) warn_of_endless_arrays(*stream, path);
    try {
      const fs::path folder = names_.is_folder() ? names_.path() : names_.path().parent_path();
      if (!folder.empty()) create_folders(folder);
    } catch (const DiskError&) {
      if (!context.liveness.is_live()) throw;
    }
  }

  bool takes_result(const Result& result, const StreamInfo& /*stream*/) const override {
    return !arrays_in(result).empty();
  }
  bool takes_events() const override { return false; }

  void add(const StreamInfo& stream) override { warn_of_endless_arrays(stream, names_.path()); }

  void write(const Result& result, const Origin& origin) override {
    if (origin.is_listed) guard_.expect_more_inputs();
    for (const auto& [object, values] : arrays_in(result)) {
      media::write_npy(names_.for_array(result, origin.stream, origin.still, object), values,
                       origin.stream.is_live() ? media::Provenance::recording : media::Provenance::result);
    }
  }

 private:
  MediaNames names_;
  OutputGuard& guard_;
};

}  // namespace

SinkPtr open_array_sink(const std::string& path, const SinkContext& context) {
  return std::make_unique<ArraySink>(path, context);
}

}  // namespace inferry::pipeline
