// An HTTP request, and the ways to refuse one.
#pragma once

#include <exception>
#include <optional>

#include "core/error.h"
#include "server/memory_budget.h"
#include "server/reply.h"

namespace inferry::server {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Of the first pair with that name; empty if there is none.
std::string_view value_in(const Pairs& pairs, std::string_view name);

struct FormField {
  std::string name{};
  std::optional<std::string> filename{};
  std::string value{};
};

struct Call {
  std::string method{};
  std::string path{};
  Pairs query{};
  Pairs headers{};  ///< Their names are in lower case.
  Pairs cookies{};

  std::string body{};  ///< Empty if it was a form.
  std::vector<FormField> form{};
  std::shared_ptr<MemoryLease> memory{};
  std::shared_ptr<void> unsent_result{};  ///< While it lives, a server that stops waits.
  int socket = -1;                        ///< Only to see whether the caller is still there.

  // For the metrics, once they are known.
  std::string model{};
  std::optional<double> queued_seconds{};

  std::string_view header(std::string_view name) const { return value_in(headers, name); }
  bool only_reads() const { return method == "GET" || method == "HEAD"; }
  bool has_body() const;
  bool is_deepstacks() const { return path.starts_with("/v1/vision/"); }

  /// It asks whether the server lives or is ready, and learns nothing else.
  bool is_probe() const {
    return only_reads() && !has_body() && (path == "/v2/health/live" || path == "/v2/health/ready");
  }
};

/// nginx's status, for the metrics: nobody is left to read it.
inline constexpr unsigned caller_has_left = 499;

class Refusal : public Error {
 public:
  Refusal(unsigned code, const std::string& cause) : Error(cause), status(code) {}

  unsigned status;
};

template <class... Args>
[[noreturn]] void refuse(unsigned status, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(status, fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void refuse_for_memory();

/// With the status that tells whose fault it is, and {"error": CAUSE}.
Reply error_reply(const Call& call, const std::exception_ptr& error);

Reply wrong_method(const Call& call, const char* allowed);

}  // namespace inferry::server
