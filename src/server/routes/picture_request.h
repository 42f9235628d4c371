#pragma once

#include "inferry/request.h"
#include "server/call.h"

namespace inferry::server {

struct PictureRequest {
  Request request{};
  std::string filename{};  ///< As the form tells it. It is only ever repeated.
  std::string format{};    ///< As the caller names it, if it does.
};

/// Takes the picture out of the call's body or form, and reads the keys of its query and its form's fields.
/// Throws `UsageError`.
PictureRequest take_picture_request(Call& call);

/// Each object may cost a mask or a cascade, so a caller gets 1000 at most, or the model's own limit.
void check_object_count(const Recipe& asked, const Recipe& own);

}  // namespace inferry::server
