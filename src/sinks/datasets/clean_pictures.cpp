#include "sinks/datasets/clean_pictures.h"

#include "core/error.h"
#include "kernels/preprocess.h"
#include "media/pictures/image.h"
#include "media/provenance.h"
#include "predict/cascade/crops.h"

namespace inferry::pipeline {

CleanPictures::CleanPictures(const fs::path& folder, const SinkContext& context,
                             std::optional<Retention::Layout> layout)
    : names_(folder / "", context.guard, context.streams, false),
      context_(context),
      retention_(layout ? Retention::of(folder, context.options, *layout) : nullptr) {}

fs::path CleanPictures::name(const Result& result, const Origin& origin, const std::string& detail,
                             const std::optional<std::string>& label) {
  if (result.picture.empty())
    fail_usage("{}: {} gives no picture to save; write its results to a .jsonl file", folder().string(),
               result.source);
  if (origin.is_listed) context_.guard.expect_more_inputs();
  return names_.for_clean_picture(result, origin, detail, label);
}

void CleanPictures::save(const fs::path& file, const Frame& picture, const StreamInfo& stream,
                         const Detection* object) {
  const std::string bytes = about(file.string(), [&] {
    const CpuGate::Turn turn(context_.gate, 1);
    const Size size = picture.upright_size();
    return media::encode_image(
        file, object != nullptr ? kernels::warp_picture(picture, predict::upright_crop_of(*object, 0, size))
                                : kernels::to_upright_rgb(picture, size));
  });
  write_file(file, media::with_mark(
                       bytes, stream.is_live() ? media::Provenance::recording : media::Provenance::result));
  if (retention_ && stream.is_live()) retention_->note(file);
}

void CleanPictures::keep_limits() {
  if (retention_ && context_.liveness.is_live()) retention_->enforce();
}

}  // namespace inferry::pipeline
