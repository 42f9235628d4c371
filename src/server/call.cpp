#include "server/call.h"

#include "core/text.h"
#include "inferry/request.h"

namespace inferry::server {
namespace {

std::pair<unsigned, std::string> status_and_cause(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    return {refusal.status, refusal.what()};
  } catch (const TooLarge& fault) {
    return {413, fault.what()};
  } catch (const UsageError& fault) {
    return {400, fault.what()};
  } catch (const Overloaded& fault) {
    return {503, fault.what()};
  } catch (const TooLate& fault) {
    return {503, fault.what()};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory; try again"};
  } catch (const std::exception& fault) {
    return {500, fault.what()};
  }
}

}  // namespace

std::string_view value_in(const Pairs& pairs, std::string_view name) {
  for (const auto& pair : pairs) {
    if (pair.first == name) return pair.second;
  }
  return {};
}

bool Call::has_body() const {
  return !header("transfer-encoding").empty() ||
         parse_number<std::uint64_t>(header("content-length")).value_or(0) > 0;
}

void refuse_for_memory() {
  refuse(503, "other requests hold all the memory that there is for bodies and replies; try again");
}

Reply error_reply(const Call& call, const std::exception_ptr& error) {
  constexpr std::size_t longest_cause = 1000;  // It may quote the caller.
  auto [status, cause] = status_and_cause(error);
  if (cause.size() > longest_cause) cause = cause.substr(0, longest_cause) + "...";
  Reply reply{
      status, "application/json",
      fmt::format("{{{}\"error\": {}}}\n", call.is_deepstacks() ? "\"success\": false, " : "", quote(cause))};
  if (status == 401) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

Reply wrong_method(const Call& call, const char* allowed) {
  Reply reply = error_reply(
      call, std::make_exception_ptr(Refusal(405, fmt::format("this path takes only {}", allowed))));
  reply.headers.emplace_back("Allow", allowed);
  return reply;
}

}  // namespace inferry::server
