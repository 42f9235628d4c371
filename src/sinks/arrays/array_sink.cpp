#include "sinks/arrays/array_sink.h"

#include "core/error.h"
#include "core/log.h"
#include "media/npy.h"
#include "predict/loaded_model.h"
#include "sinks/media_files/media_names.h"

namespace inferry::pipeline {
namespace {

bool may_hold_array(TaskKind task) {
  return has_field(task, ResultField::map) || has_field(task, ResultField::embedding) ||
         has_field(task, ResultField::outputs);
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
  const auto gives_array = [](const ModelSlot& slot) { return may_hold_array(slot.recipe->task.value()); };
  if (std::ranges::none_of(models, gives_array)) {
    if (!models[0].model->followers().empty()) {
      fail_usage(
          "{}: it takes one array for each picture, and not what a cascade makes of each object; write the "
          "results to a .jsonl file",
          path);
    }
    fail_usage(
        "{}: it takes a map, an embedding or one tensor, but the model's task is {}; write its results to a "
        ".jsonl file, or its tensor with --task raw",
        path, task_info(models[0].recipe->task.value()).name);
  }
  for (const ModelSlot& slot : models) {
    if (!gives_array(slot)) log::info("{}: it gets nothing of {}, which gives no array", path, slot.name);
  }
}

Tensor array_of(const Result& result) {
  if (result.map) return result.map->values;
  if (!result.outputs.empty()) return result.outputs[0];
  return Tensor::wrap(result.embedding, {std::ssize(result.embedding)});
}

class ArraySink : public Sink {
 public:
  ArraySink(const std::string& path, const SinkContext& context)
      : names_(path, context.guard, context.streams, false), guard_(context.guard) {
    check_array_models(path, context.models);
    for (const StreamInfo* stream : context.streams) {
      if (!stream->plan.is_camera || stream->options().max_frames > 0) continue;
      log::warning(
          "{}: each of its frames becomes a file at {}, for as long as it runs; limit them with --max-frames "
          "or --fps",
          stream->name(), path);
    }
    try {
      const fs::path folder = names_.is_folder() ? names_.path() : names_.path().parent_path();
      if (!folder.empty()) create_folders(folder);
    } catch (const DiskError&) {
      if (!context.liveness.is_live()) throw;
    }
  }

  bool takes_result(const Result& result, const StreamInfo& /*stream*/) const override {
    return may_hold_array(result.task);
  }
  bool takes_events() const override { return false; }

  void write(const Result& result, const Origin& origin) override {
    if (origin.is_listed) guard_.expect_more_inputs();
    if (!takes_result(result, origin.stream)) return;
    media::write_npy(names_.for_array(result, origin.stream, origin.still), array_of(result),
                     origin.stream.is_live() ? media::Provenance::recording : media::Provenance::result);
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
