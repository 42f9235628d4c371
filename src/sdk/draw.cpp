#include "inferry/draw.h"

#include "core/error.h"
#include "sdk/annotate.h"

namespace inferry {

Frame draw(const Result& result) {
  if (result.picture.empty()) fail_usage("the result has no picture to draw on; use to_json() for it");
  return annotated(result, result.picture.upright_size());
}

}  // namespace inferry
