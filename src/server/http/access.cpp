#include "server/http/access.h"

#include <algorithm>

#include "core/text.h"
#include "io/crypto.h"
#include "server/http/listen_address.h"

namespace inferry::server {
namespace {

/// It takes as long wherever they differ.
bool is_same_secret(std::string_view given, std::string_view wanted) {
  unsigned difference = given.size() == wanted.size() ? 0 : 1;
  for (std::size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ wanted[i % wanted.size()]);
  return difference == 0;
}

/// Pages can set neither header. Sec-Fetch-Site stays right behind a proxy that changes Host, but browsers
/// send it only to HTTPS and to localhost.
bool is_from_another_origin(const Call& call) {
  if (const std::string_view site = call.header("sec-fetch-site"); !site.empty())
    return site != "same-origin" && site != "none";
  const std::string origin = lower(call.header("origin"));
  const std::string host = lower(call.header("host"));
  return !origin.empty() && origin != "http://" + host && origin != "https://" + host;
}

[[noreturn]] void refuse_stranger(const Call& call) {
  if (call.is_deepstacks()) refuse(401, "the api_key is wrong or missing; set it to the server's token");
  refuse(401, "the token is wrong or missing; add ?token=TOKEN, or send Authorization: Bearer TOKEN");
}

}  // namespace

Access::Access(std::string token, bool has_tls) : token_(std::move(token)), has_tls_(has_tls) {
  if (token_.empty()) return;
  // Browsers show a cookie to every port of a host. So it is not the token, and its name is this token's own.
  const std::string digest = Hash("SHA256").add("inferry's cookie for ").add(token_).hex();
  cookie_name_ = "inferry_" + digest.substr(0, 8);
  cookie_ = digest.substr(8);
}

bool Access::is_token(std::string_view given) const { return is_same_secret(given, token_); }

bool Access::is_in_query(const Call& call, std::string_view key) const {
  std::string typed(value_in(call.query, key));
  if (is_token(typed)) return true;
  std::ranges::replace(typed, ' ', '+');  // As it was pasted, before the query was decoded.
  return is_token(typed);
}

bool Access::admits(const Call& call) const {
  if (!call.only_reads() && is_from_another_origin(call))
    refuse(403, "a page from another origin may not post to this server");
  if (token_.empty()) {
    // Else a web page could point a name of its own at this machine, and be of the same origin.
    const std::string_view host = call.header("host");
    if (!host.empty() && !names_loopback(host))
      refuse(403, "without a token, this server answers only as localhost");
    return true;
  }
  const std::string_view header = call.header("authorization");
  if (call.is_probe() || is_in_query(call, "token") ||
      (lower(header).starts_with("bearer ") && is_token(trim(header.substr(7)))) ||
      is_same_secret(value_in(call.cookies, cookie_name_), cookie_))
    return true;
  if (!call.is_deepstacks() || call.method != "POST") refuse_stranger(call);
  return is_in_query(call, "api_key");
}

void Access::check_form(const Call& call) const {
  const auto key = std::ranges::find(call.form, "api_key", &FormField::name);
  if (key == call.form.end() || !is_token(key->value)) refuse_stranger(call);
}

void Access::move_token_to_cookie(const Call& call, Reply& reply) const {
  if (token_.empty() || call.path != "/" || reply.status != 200 || !is_in_query(call, "token")) return;
  // Lax, since a link from another site must still work after the redirect.
  const bool is_secure = has_tls_ || call.header("x-forwarded-proto") == "https";
  reply.headers.emplace_back("Set-Cookie", fmt::format("{}={}; Max-Age=31536000; HttpOnly; SameSite=Lax{}",
                                                       cookie_name_, cookie_, is_secure ? "; Secure" : ""));
  if (call.header("accept").empty()) return;  // It is no browser, and may keep no cookies.
  reply.status = 303;
  reply.headers.emplace_back("Location", "./");
}

}  // namespace inferry::server
