#include "server/http/web_server.h"

#include <malloc.h>
#include <microhttpd.h>

#include <algorithm>
#include <limits>

#include "core/log.h"
#include "core/text.h"
#include "io/net/url.h"
#include "server/http/body_reader.h"
#include "server/http/response.h"

namespace inferry::server {
namespace {

constexpr std::size_t megabyte = std::size_t{1} << 20U;
constexpr std::size_t bodies_in_memory = 16;
constexpr std::size_t least_memory = 64 * megabyte;
constexpr std::size_t connection_buffer_bytes = megabyte / 8;  // It bounds a request's head too.
constexpr std::size_t connection_stack_bytes = 2 * megabyte;
// For a caller who reads nothing of a reply. `Connections` sees to the other silences, and sooner.
constexpr auto stalled_seconds = static_cast<unsigned>(caller_patience.count()) + 1;

Pairs pairs_of(MHD_Connection* connection, MHD_ValueKind kind) {
  std::vector<std::pair<const char*, const char*>> found;
  found.reserve(std::max(MHD_get_connection_values(connection, kind, nullptr, nullptr), 0));
  const auto take = [](void* all, MHD_ValueKind /*kind*/, const char* name, const char* value) {
    static_cast<decltype(found)*>(all)->emplace_back(name, value);
    return MHD_YES;
  };
  MHD_get_connection_values(connection, kind, take, &found);
  Pairs pairs;
  for (const auto& [name, value] : found)
    pairs.emplace_back(kind == MHD_HEADER_KIND ? lower(name) : name, value != nullptr ? value : "");
  return pairs;
}

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::optional<TlsIdentity> identity_in(const PipelineOptions& options) {
  if (options.tls_cert.empty()) return std::nullopt;
  return TlsIdentity(options.tls_cert, options.tls_key);
}

}  // namespace

/// One request, from its head to the last byte of its reply. Its steps return false to end the connection.
class WebServer::Exchange {
 public:
  Exchange(WebServer& server, MHD_Connection* connection, const char* method, const char* path)
      : server_(server),
        connection_(connection),
        call_{.method = method,
              .path = path,
              .query = pairs_of(connection, MHD_GET_ARGUMENT_KIND),
              .headers = pairs_of(connection, MHD_HEADER_KIND),
              .cookies = pairs_of(connection, MHD_COOKIE_KIND),
              .socket = socket_of(connection)} {}

  bool take_head() {
    is_within_limit_ = server_.connections_.on_head(call_.socket);
    attempt([&] {
      // A probe that failed under load would have the server restarted.
      if (!is_within_limit_ && !call_.is_probe() && call_.path != "/healthz" && call_.path != "/metrics")
        refuse(503, "the server has all the connections that --max-connections allows; try again");
      is_admitted_ = server_.access_.admits(call_);
      call_.memory =
          std::make_shared<MemoryLease>(is_admitted_ ? server_.memory_ : server_.strangers_memory_);
      body_.emplace(connection_, call_, server_.max_body_);
    });
    // To answer now spares the body, but costs the connection.
    return !refusal_ || !call_.has_body() || send(error_reply(call_, refusal_));
  }

  bool take_body(std::string_view bytes) {
    server_.connections_.on_body(call_.socket, bytes.size());
    received_ += bytes.size();
    attempt([&] {
      if (received_ > server_.max_body_) refuse_long_body(server_.max_body_);
      body_->add(bytes);
      const auto key = std::ranges::find(call_.form, "api_key", &FormField::name);
      if (key != call_.form.end() && key + 1 != call_.form.end()) admit_by_form();
    });
    if (received_ <= server_.max_body_) return true;
    const Reply reply = error_reply(call_, refusal_);
    count(reply.status);
    interrupt_with(call_.socket, reply);
    return false;
  }

  bool answer() {
    server_.connections_.on_whole(call_.socket);
    whole_ = pipeline::Clock::now();
    Reply reply;
    // The time that the answer takes is not the caller's silence.
    MHD_set_connection_option(connection_, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    attempt([&] {
      body_->finish();
      admit_by_form();
      reply = server_.handlers_.answer(call_);
      if (!call_.memory->resize(reply.body.size()) && reply.body.size() > connection_buffer_bytes)
        refuse_for_memory();
      server_.access_.move_token_to_cookie(call_, reply);
    });
    MHD_set_connection_option(connection_, MHD_CONNECTION_OPTION_TIMEOUT, stalled_seconds);
    forget_body();
    return send(refusal_ ? error_reply(call_, refusal_) : std::move(reply));
  }

  void end() {
    count(server_.connections_.was_cut(call_.socket) ? 408 : caller_has_left);
    server_.connections_.on_answered(call_.socket);
  }

 private:
  /// The first fault is the answer. What comes after it is thrown away.
  template <class Step>
  void attempt(const Step& step) {
    if (refusal_) return;
    try {
      step();
    } catch (const std::exception&) {
      refusal_ = std::current_exception();
      forget_body();
      call_.memory.reset();
    }
  }

  void forget_body() {
    body_.reset();
    std::string().swap(call_.body);
    call_.form.clear();
  }

  void admit_by_form() {
    if (is_admitted_) return;
    server_.access_.check_form(call_);
    is_admitted_ = true;
    call_.memory = std::make_shared<MemoryLease>(server_.memory_);
    if (!call_.memory->resize(body_->size())) refuse_for_memory();
  }

  void count(unsigned status) {
    if (!std::exchange(is_counted_, true))
      server_.handlers_.count(call_, status, whole_ ? pipeline::seconds_since(*whole_) : 0);
  }

  bool send(Reply reply) {
    reply_ = std::move(reply);
    if (reply_.status == 500) log::warning("a request has failed: {}", trim(reply_.body));
    if (!is_within_limit_) reply_.headers.emplace_back("Connection", "close");
    count(reply_.status);
    return queue_reply(connection_, call_, reply_);
  }

  WebServer& server_;
  MHD_Connection* connection_;
  Call call_;
  std::optional<BodyReader> body_;
  std::size_t received_ = 0;
  bool is_within_limit_ = true;
  bool is_admitted_ = false;
  bool is_counted_ = false;
  std::optional<pipeline::Clock::time_point> whole_;
  std::exception_ptr refusal_;
  Reply reply_;
};

struct WebServer::Callbacks {
  static MHD_Result step(void* server, MHD_Connection* connection, const char* path, const char* method,
                         const char* /*version*/, const char* bytes, std::size_t* size, void** state) try {
    auto* exchange = static_cast<Exchange*>(*state);
    bool goes_on = false;
    if (exchange == nullptr) {
      *state = exchange = new Exchange(*static_cast<WebServer*>(server), connection, method, path);
      goes_on = exchange->take_head();
    } else {
      goes_on = *size > 0 ? exchange->take_body({bytes, std::exchange(*size, 0)}) : exchange->answer();
    }
    return goes_on ? MHD_YES : MHD_NO;
  } catch (const std::exception&) {  // There was no memory even for a refusal.
    return MHD_NO;
  }

  static void end(void* /*server*/, MHD_Connection* /*connection*/, void** state,
                  MHD_RequestTerminationCode /*why*/) {
    const std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(std::exchange(*state, nullptr)));
    if (exchange) exchange->end();
  }

  /// The socket is noted at the start, since the library may have forgotten it by the end.
  static void notice(void* server, MHD_Connection* connection, void** state,
                     MHD_ConnectionNotificationCode what) {
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
      *state = reinterpret_cast<void*>(static_cast<std::intptr_t>(socket_of(connection)));
    } else {
      const auto socket = static_cast<int>(reinterpret_cast<std::intptr_t>(*state));
      static_cast<WebServer*>(server)->connections_.on_closed(socket);
    }
  }
};

void WebServer::check(const PipelineOptions& options) {
  constexpr std::int64_t most_body = std::int64_t{2} << 30;
  if (options.max_body < 1 || options.max_body > most_body)
    fail_usage("max_body: expected a size of up to 2GiB, such as 32MB");
  if (options.max_connections < 1) fail_usage("max_connections: expected 1 or more");
  if (options.tls_cert.empty() && !options.tls_key.empty())
    fail_usage("tls_key: it needs its certificate; name that with --tls-cert");
}

WebServer::WebServer(ListenAddress address, const PipelineOptions& options, Handlers handlers)
    : address_(std::move(address)),
      has_tls_(!options.tls_cert.empty()),
      max_body_(options.max_body),
      handlers_(std::move(handlers)),
      access_(address_.token, has_tls_),
      memory_(std::make_shared<MemoryBudget>(std::max(bodies_in_memory * max_body_, least_memory))),
      strangers_memory_(std::make_shared<MemoryBudget>(memory_->limit / 4)),
      connections_(address_.open(), identity_in(options), options.max_connections) {
  // Its own limit on connections would close them without a word, so `connections_` keeps that.
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET,
      0, nullptr, nullptr, Callbacks::step, this, MHD_OPTION_NOTIFY_COMPLETED, Callbacks::end, this,
      MHD_OPTION_NOTIFY_CONNECTION, Callbacks::notice, this, MHD_OPTION_CONNECTION_LIMIT,
      std::numeric_limits<unsigned>::max() / 2, MHD_OPTION_CONNECTION_TIMEOUT, stalled_seconds,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, connection_buffer_bytes, MHD_OPTION_THREAD_STACK_SIZE,
      connection_stack_bytes, MHD_OPTION_END);
  if (daemon_ == nullptr)
    fail("cannot start the server on port {}; check the limits on threads and files", address_.port);
  const auto serve = [this](int socket, const sockaddr* peer, socklen_t size) {
    return MHD_add_connection(daemon_, socket, peer, size) == MHD_YES;
  };
  try {
    connections_.start(serve, [this] { give_back_memory(); });
  } catch (const std::exception&) {
    MHD_stop_daemon(daemon_);
    throw;
  }
}

/// Each thread's arena would else keep as many small bodies as it has ever held.
void WebServer::give_back_memory() {
  most_used_ = std::max<std::size_t>(most_used_, memory_->used + strangers_memory_->used);
  if (most_used_ < 4 * megabyte || pipeline::seconds_since(last_trim_) < 2) return;
  most_used_ = 0;
  last_trim_ = pipeline::Clock::now();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void WebServer::stop() {
  if (daemon_ == nullptr) return;
  const auto deadline = pipeline::Clock::now() + std::chrono::milliseconds(700);
  while (connections_.is_answering() && pipeline::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  connections_.stop_accepting();
  MHD_stop_daemon(std::exchange(daemon_, nullptr));
  connections_.flush(deadline);
}

std::string WebServer::url() const {
  return Url{.scheme = has_tls_ ? "https" : "http", .host = address_.host, .port = address_.port, .path = "/"}
      .address();
}

void WebServer::add_metrics(Metrics& metrics) const {
  const Connections::Counts counts = connections_.counts();
  metrics.start("connections", "gauge", "Callers' connections.");
  metrics.add(metric_label("state", "idle"), counts.waiting);
  metrics.add(metric_label("state", "busy"), counts.busy);
  metrics.start("connections_cut_total", "counter", "Connections that the server has ended.");
  metrics.add(metric_label("reason", "timeout"), counts.timed_out);
  metrics.add(metric_label("reason", "room"), counts.displaced);
  metrics.start("request_memory_bytes", "gauge", "What bodies and replies take, and may take.");
  metrics.add(metric_label("kind", "used"), memory_->used + strangers_memory_->used);
  metrics.add(metric_label("kind", "limit"), memory_->limit + strangers_memory_->limit);
}

}  // namespace inferry::server
