#pragma once

#include <fmt/format.h>

#include "inferry/error.h"

namespace inferry {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `body`, and puts `subject` (usually a file) before the message of any error that it throws.
template <class Body>
decltype(auto) about(std::string_view subject, Body&& body) {
  const auto prefixed = [&](std::string_view message) {
    return message.starts_with(subject) ? std::string(message) : fmt::format("{}: {}", subject, message);
  };
  try {
    return std::forward<Body>(body)();
  } catch (const UsageError& error) {
    throw UsageError(prefixed(error.what()));
  } catch (const Error& error) {
    throw Error(prefixed(error.what()));
  }
}

}  // namespace inferry
