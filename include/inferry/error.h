#pragma once

#include <stdexcept>

#include "inferry/export.h"

namespace inferry {

/// Every failure. The message is one line that names the file, the cause and the cure.
class INFERRY_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request itself is wrong, such as an unknown option or a value out of range.
class INFERRY_API UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace inferry
