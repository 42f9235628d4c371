#include "sdk/annotate.h"

#include "core/error.h"
#include "kernels/preprocess.h"
#include "media/draw.h"
#include "media/image.h"

namespace inferry {

Frame annotated(const Result& result, Size size) {
  Frame rgb = kernels::to_upright_rgb(result.picture, size);
  media::draw_result(result, rgb);
  return rgb;
}

void Result::save(const std::filesystem::path& file) const {
  if (picture.empty())
    fail_usage("{}: the result has no picture to draw on; use to_json() for it", file.string());
  media::write_image(file, annotated(*this, picture.upright_size()));
}

}  // namespace inferry
