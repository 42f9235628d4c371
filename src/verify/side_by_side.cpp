#include "verify/side_by_side.h"

#include <algorithm>

#include "core/data/frame.h"
#include "core/error.h"
#include "core/text.h"
#include "media/drawing/annotate.h"
#include "media/drawing/painter.h"
#include "media/pictures/image.h"
#include "predict/cascade/following.h"

namespace inferry::verification {
namespace {

constexpr int least_side = 480;
constexpr int most_side = 1920;
constexpr std::size_t shown_classes = 5;

/// Large enough for labels, and small enough for two to be looked at together.
Size drawn_size(Size picture) {
  const int longer = std::max(picture.width, picture.height);
  const double scale = 1.0 * std::clamp(longer, least_side, most_side) / longer;
  return {std::max(static_cast<int>(picture.width * scale), 1),
          std::max(static_cast<int>(picture.height * scale), 1)};
}

/// Only a saved reference, which has no `side`, is left with the coarse grid of its map.
Answer with_whole_map(const Answer& answer, Side* side, const Sample& sample) {
  return answer.result.map && side != nullptr ? side->answer(sample, {.whole_map = true}) : answer;
}

Frame drawn(const Answer& answer, const Sample& sample, const Frame& picture, float conf,
            const std::string& title) {
  Result result = answer.result;
  std::erase_if(result.detections, [&](const Detection& detection) { return detection.score < conf; });
  result.classes.resize(std::min(result.classes.size(), shown_classes));
  if (sample.object) {
    Detection object = *sample.object;
    object.then = {predict::as_crop(sample.cascade.name, std::move(result))};
    result = {.detections = {std::move(object)}};
  }
  result.picture = picture;
  Frame rgb = annotated(result, drawn_size(picture.upright_size()));
  const media::Painter painter(rgb);
  painter.label(0, rgb.size.height - painter.label_height(),
                one_line(title) + (answer.error.empty() ? "" : ": failed"), {255, 255, 255});
  return rgb;
}

Frame joined(const Frame& left, const Frame& right) {
  Frame both = allocate_frame(PixelFormat::rgb, {2 * left.size.width, left.size.height});
  for (std::ptrdiff_t y = 0; y < left.size.height; ++y) {
    std::uint8_t* row = pixels_of(both) + y * both.planes[0].stride;
    for (const Frame* half : {&left, &right})
      row = std::copy_n(pixels_of(*half) + y * half->planes[0].stride, 3 * left.size.width, row);
  }
  return both;
}

}  // namespace

void write_side_by_side(const fs::path& folder, std::span<const Case* const> worst_first,
                        const Comparison& comparison) {
  const auto& [target, reference, conf, tolerance, cases] = comparison;
  int rank = 0;
  for (const Case* one : worst_first) {
    const Sample& sample = *one->sample;
    const Frame picture = sample.load().picture;
    if (picture.empty()) continue;
    const std::string frame = sample.frame > 0 ? fmt::format("_{}", sample.frame) : "";
    std::string model = sample.object ? "_" + sample.cascade.name : "";
    std::ranges::replace(model, '/', '_');
    const std::string name =
        fmt::format("worst{}_{}{}{}.jpg", ++rank, fs::path(sample.source).stem().string(), frame, model);
    const Mean& cosine = one->agreement.cosine;  // An embedding has nothing else to show.
    const std::string remark = cosine.weight > 0 ? fmt::format(", cosine {:.3f}", cosine.value()) : "";
    const Frame left = drawn(with_whole_map(*one->reference, reference.side(), sample), sample, picture, conf,
                             "reference, " + reference.record().runtime);
    const Frame right = drawn(with_whole_map(one->target, &target, sample), sample, picture, conf,
                              "target, " + target.runtime_name() + remark);
    media::write_image(folder / name, joined(left, right));
  }
}

}  // namespace inferry::verification
