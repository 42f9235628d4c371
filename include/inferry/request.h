#pragma once

#include <exception>
#include <functional>
#include <string>

#include "inferry/error.h"
#include "inferry/input.h"
#include "inferry/recipe.h"
#include "inferry/result.h"

namespace inferry {

/// One input for a running pipeline, which gets one reply. It belongs to no source, and reaches no sink.
struct Request {
  Input input{};

  /// The bytes of a picture file, in place of `input.picture`. A worker decodes them.
  std::string encoded{};

  std::string model{};  ///< Its name; empty for the first.

  /// What to report instead of the model's own: `conf`, `iou`, `agnostic`, `classes`, `max_detections` and
  /// `top_k`. With the `task` raw, the reply has the outputs of the graph as it was saved.
  Recipe recipe{};

  double timeout = 0;  ///< Seconds that it may wait for a worker; 0 for the pipeline's `request_timeout`.
};

/// Too many requests are waiting, or the pipeline is ending.
class INFERRY_API Overloaded : public Error {
 public:
  using Error::Error;
};

/// No worker took the request in time, or it was withdrawn.
class INFERRY_API TooLate : public Error {
 public:
  using Error::Error;
};

/// The request's picture has more than `max_pixels`.
class INFERRY_API TooLarge : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Gets a request's result, or else its error. It is called once, on any thread, and must not wait.
using OnReply = std::function<void(Result result, std::exception_ptr error)>;

}  // namespace inferry
