#include "inferry/draw.h"

#include "core/error.h"
#include "media/drawing/annotate.h"
#include "media/pictures/image.h"

namespace inferry {

Frame draw(const Result& result) {
  if (!can_be_drawn(result)) fail_usage("the result has no picture to draw on; use to_json() for it");
  return annotated(result, annotated_size(result));
}

void Result::save(const std::filesystem::path& file) const {
  media::write_image(file, about(file.string(), [&] { return draw(*this); }));
}

}  // namespace inferry
