#pragma once

#include "server/call.h"

namespace inferry::server {

/// Decides who is let in.
class Access {
 public:
  /// Without a token, the server is on loopback.
  Access(std::string token, bool has_tls);

  /// Throws a `Refusal`, or returns false if all depends on the `api_key` of a form that is yet to be read.
  bool admits(const Call& call) const;

  /// Throws a `Refusal` unless the form has the token.
  void check_form(const Call& call) const;

  /// If the page's address holds the token: sets the cookie, and sends a browser to the address without it.
  void move_token_to_cookie(const Call& call, Reply& reply) const;

 private:
  bool is_token(std::string_view given) const;
  bool is_in_query(const Call& call, std::string_view key) const;

  std::string token_;
  std::string cookie_name_;
  std::string cookie_;
  bool has_tls_;
};

}  // namespace inferry::server
