#pragma once

#include "inferry/model.h"
#include "tasks/deployment.h"

namespace inferry::detail {

/// Opens a `Model` to the rest of the library.
struct ModelAccess {
  static tasks::Deployment& deployment(const Model& model);
};

}  // namespace inferry::detail
