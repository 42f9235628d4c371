#pragma once

#include "io/net/http.h"

namespace inferry::runtime {

/// As `http_request`, but a hub that is busy or limits its rate is asked up to five times more, after the
/// pause that it names. The last answer comes back at once if that pause would be over six minutes.
HttpResponse ask_hub(const HttpRequest& request);

}  // namespace inferry::runtime
