#include "sinks/webhook/poster.h"

#include <algorithm>
#include <random>
#include <utility>

#include "core/error.h"
#include "io/net/redaction.h"

namespace inferry::pipeline {
namespace {

constexpr double answer_timeout = 10;  // In seconds, like the next.
constexpr double longest_retry_after = 60;
constexpr int most_server_errors = 8;  // Some message may be what the server fails on.

bool is_worth_retrying(long status) {
  return status == 0 || status == 408 || status == 425 || status == 429 || (status >= 500 && status != 501);
}

std::string describe_answer(long status) {
  const char* cure = status < 400 ? "redirects are not followed, so name the final address"
                     : status == 401 || status == 403 ? "check the login or token"
                     : status == 404 || status == 405 ? "check the path"
                                                      : "see the server's log";
  return fmt::format("it answered {}{}; {}", status,
                     is_worth_retrying(status) ? "" : ", and such messages are missed", cure);
}

std::string random_run_id() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}", device(), device(), device());
}

}  // namespace

Webhook::Webhook(const std::string& location) : url(parse_url(location)) {
  url.path.erase(std::min(url.path.find('#'), url.path.size()));
  std::map<std::string, std::string> options = query_of(url.path);
  url.path = without_option(without_option(url.path, "ca_file"), "bearer_token");
  url.shown = shown_form(without_option(without_option(location, "ca_file"), "bearer_token"));
  bearer_token = options["bearer_token"];
  add_secrets(url.secrets);
  about(url.shown, [&] {
    if (std::ranges::any_of(bearer_token, [](unsigned char c) { return c <= ' ' || c >= 0x7F; }))
      fail_usage("its bearer_token holds a space or a special character; give the token alone");
    if (!bearer_token.empty() && !(url.user + url.password).empty())
      fail_usage("it has both a login and a bearer_token; give one");
    if (url.scheme != "https" && !options["ca_file"].empty())
      fail_usage("ca_file is for TLS; start the URL with https://");
    trust = Trust::of(options["ca_file"]);
  });
}

Poster::Poster(Webhook webhook, std::shared_ptr<ConnectionState> connection)
    : webhook_(std::move(webhook)),
      connection_(std::move(connection)),
      outbox_(connection_),
      run_id_(random_run_id()),
      watchdog_(answer_timeout, &is_abandoned_) {}

/// Its topic is the key by which a server knows a message that comes twice.
void Poster::post(Message::Kind kind, std::string json) {
  outbox_.post({kind, fmt::format("{}-{}", run_id_, ++posted_), std::move(json)});
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void Poster::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void Poster::abandon() {
  is_abandoned_ = true;
  outbox_.abandon();
  close();
}

/// libcurl follows no redirect unless it is told to, so nothing goes to a server that the user has not named.
void Poster::set_up(Transfer& transfer) const {
  const Url& url = webhook_.url;
  transfer.set(CURLOPT_URL, url.address().c_str());
  transfer.set(
      CURLOPT_WRITEFUNCTION,
      +[](char* /*data*/, std::size_t size, std::size_t count, void* /*context*/) { return size * count; });
  if (url.user.empty() && url.password.empty()) return;
  transfer.set(CURLOPT_USERNAME, url.user.c_str());
  transfer.set(CURLOPT_PASSWORD, url.password.c_str());
}

Poster::Answer Poster::send(Transfer& transfer, const Message& message) try {
  std::vector<std::string> lines{"Content-Type: application/json",
                                 "Expect:", "Idempotency-Key: " + message.topic};
  if (!webhook_.bearer_token.empty()) lines.push_back("Authorization: Bearer " + webhook_.bearer_token);
  const auto end = [&](curl_slist* list) {
    transfer.stop();
    curl_slist_free_all(list);
  };
  std::unique_ptr<curl_slist, decltype(end)> headers(curl_slist_append(nullptr, "Accept: */*"), end);
  for (const std::string& line : lines) {
    if (!headers || curl_slist_append(headers.get(), line.c_str()) == nullptr)
      fail("there is no memory left");
  }
  transfer.set(CURLOPT_HTTPHEADER, headers.get());
  transfer.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(message.payload.size()));
  transfer.set(CURLOPT_POSTFIELDS, message.payload.data());
  watchdog_.feed();
  transfer.start();
  for (transfer.advance(); !transfer.outcome(); transfer.advance()) transfer.wait();
  // Once the status has come, a body that breaks off changes nothing.
  if (transfer.status() < 200) transfer.fail_with(*transfer.outcome());
  return {transfer.status(), static_cast<double>(transfer.info<curl_off_t>(CURLINFO_RETRY_AFTER)),
          describe_answer(transfer.status())};
} catch (const Error& error) {
  return {.problem = redacted(error.what())};
}

void Poster::run() {
  Transfer transfer(webhook_.trust, watchdog_);
  set_up(transfer);
  Backoff backoff;
  int server_errors = 0;
  std::string failing;
  while (!is_abandoned_) {
    const auto taken = outbox_.take();
    if (!taken) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_closed_ || !outbox_.empty(); });
      if (outbox_.empty()) return;
      continue;
    }
    const Answer answer = send(transfer, taken->second);
    if (is_abandoned_) return;
    if (answer.status / 100 == 2) {
      connection_->up();
      outbox_.confirm(taken->first);
      backoff = Backoff();
      continue;
    }
    connection_->down(answer.problem);
    if (std::exchange(failing, taken->second.topic) != taken->second.topic) server_errors = 0;
    if (!is_worth_retrying(answer.status) ||
        (answer.status == 500 && ++server_errors == most_server_errors)) {
      outbox_.give_up(taken->first);
      continue;
    }
    outbox_.rewind();
    const Clock::duration pause =
        std::max(backoff.next(0), to_duration(std::min(answer.retry_after, longest_retry_after)));
    sleep_until(Clock::now() + pause, is_abandoned_);
  }
}

}  // namespace inferry::pipeline
