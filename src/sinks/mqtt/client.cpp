#include "sinks/mqtt/client.h"

#include <mosquitto.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <utility>

#include "core/digest.h"
#include "core/error.h"
#include "io/net/authorities.h"

namespace inferry::pipeline {
namespace {

constexpr int keep_alive_seconds = 15;
constexpr int at_least_once = 1;
constexpr int poll_ms = 20;
constexpr std::size_t most_unconfirmed = 20;  // The library would queue further ones without a bound.

mosquitto* new_handle() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  [[maybe_unused]] static const int initialised = mosquitto_lib_init();
  // The library makes the whole process ignore SIGPIPE, which is the application's to decide.
  struct sigaction before {};
  sigaction(SIGPIPE, nullptr, &before);
  mosquitto* handle = mosquitto_new(nullptr, true, nullptr);
  sigaction(SIGPIPE, &before, nullptr);
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

/// Boards of one make often share a host name. A container may have no machine id, only its host's boot id.
std::string machine_id() {
  std::string id;
  for (const char* file : {"/etc/machine-id", "/proc/sys/kernel/random/boot_id"}) {
    if (std::ifstream(file) >> id) break;
  }
  return id;
}

/// The same after a restart, so that the broker ends the old session at once. Its last will would else come
/// later, and call the new one offline.
std::string client_id(const Broker& broker) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return "inferry" +
         digest_of(fmt::format("{}/{}/{}", machine_id(), host.data(), broker.prefix)).substr(0, 16);
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

}  // namespace

MqttClient::MqttClient(Broker broker, std::shared_ptr<ConnectionState> connection)
    : broker_(std::move(broker)),
      connection_(std::move(connection)),
      outbox_(connection_),
      handle_(new_handle(), mosquitto_destroy) {
  outbox_.post({.topic = broker_.status_topic(), .payload = "online"});
}

void MqttClient::check(int status) const {
  if (status == MOSQ_ERR_SUCCESS) return;
  const int cause = errno;
  constexpr int wrong_login = 4;
  if (answer_ >= wrong_login) fail("the login was refused; check the user and the password");
  if (answer_ > 0) fail("{}", mosquitto_connack_string(*answer_));
  if (!complaint_.empty()) fail("TLS failed ({}); check the host's name, ca_file and the port", complaint_);
  if (status == MOSQ_ERR_EAI) fail("its host is unknown; check the name");
  if (status == MOSQ_ERR_ERRNO && cause == ECONNREFUSED)
    fail("the connection was refused; check the host and the port");
  if (status == MOSQ_ERR_ERRNO) fail("{}", std::generic_category().message(cause));
  if (status == MOSQ_ERR_CONN_LOST || status == MOSQ_ERR_NO_CONN)
    fail("the connection was closed{}",
         answer_ ? "" : "; check whether the broker wants mqtt:// or mqtts://");
  fail("{}", mosquitto_strerror(status));
}

void MqttClient::configure() {
  mosquitto* handle = handle_.get();
  answer_.reset();
  complaint_.clear();
  tickets_.clear();
  check(mosquitto_reinitialise(handle, client_id(broker_).c_str(), true, this));
  mosquitto_connect_callback_set(
      handle, [](mosquitto*, void* self, int answer) { static_cast<MqttClient*>(self)->answer_ = answer; });
  mosquitto_publish_callback_set(handle, [](mosquitto*, void* opaque, int number) {
    auto& self = *static_cast<MqttClient*>(opaque);
    if (const auto ticket = self.tickets_.extract(number)) self.outbox_.confirm(ticket.mapped());
  });
  constexpr std::string_view will = "offline";
  check(mosquitto_will_set(handle, broker_.status_topic().c_str(), will.size(), will.data(), at_least_once,
                           true));
  if (!broker_.url.user.empty())
    check(mosquitto_username_pw_set(handle, broker_.url.user.c_str(), or_null(broker_.url.password)));
  if (!broker_.uses_tls) return;

  mosquitto_log_callback_set(handle, [](mosquitto*, void* self, int level, const char* text) {
    std::string& complaint = static_cast<MqttClient*>(self)->complaint_;
    if (level == MOSQ_LOG_ERR && complaint.empty()) complaint = text;
  });
  const bool trusts_system = broker_.ca_file.empty();
  const Authorities trusted = trusts_system ? Authorities::of_system() : Authorities{.file = broker_.ca_file};
  if (const auto problem = trusted.problem(); trusts_system && problem)
    fail("its certificate cannot be checked, for {}; or name its authority's in ca_file", *problem);
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };  // OpenSSL would ask at the terminal.
  check(mosquitto_tls_set(handle, or_null(trusted.file), or_null(trusted.folder), or_null(broker_.cert_file),
                          or_null(broker_.key_file), no_passphrase));
}

void MqttClient::send_more() {
  while (tickets_.size() < most_unconfirmed) {
    auto next = outbox_.take();
    if (!next) return;
    Message& message = next->second;
    if (message.picture) message.payload = message.picture();
    int number = 0;
    check(mosquitto_publish(handle_.get(), &number, message.topic.c_str(),
                            static_cast<int>(message.payload.size()), message.payload.data(), at_least_once,
                            message.kind == Message::Kind::state));
    tickets_[number] = next->first;
  }
}

void MqttClient::converse() {
  configure();
  check(mosquitto_connect(handle_.get(), broker_.url.host.c_str(), broker_.url.port, keep_alive_seconds));
  const Clock::time_point start = Clock::now();
  while (answer_ != 0) {
    if (abandoned_) return;
    if (seconds_since(start) > keep_alive_seconds) fail("it does not answer; check the host and the port");
    check(mosquitto_loop(handle_.get(), poll_ms, 1));
  }
  complaint_.clear();
  connection_->up();
  outbox_.rewind();
  for (bool is_leaving = false; !abandoned_;) {
    if (closing_ && outbox_.empty()) {
      if (std::exchange(is_leaving, true)) return check(mosquitto_disconnect(handle_.get()));
      outbox_.post({.topic = broker_.status_topic(), .payload = "offline"});
    }
    send_more();
    check(mosquitto_loop(handle_.get(), poll_ms, 1));
  }
}

void MqttClient::run() {
  constexpr int suspicious_sessions = 3;
  Backoff backoff;
  int short_sessions = 0;  // In a row. A broker ends a session when another starts with its id.
  for (bool is_last = false; !is_last && !abandoned_;) {
    is_last = closing_;  // One more attempt, in case the broker is back.
    try {
      converse();
      break;
    } catch (const std::exception& error) {
      const double lasted = connection_->seconds_online();
      short_sessions = lasted > 0 && lasted < keep_alive_seconds ? short_sessions + 1 : 0;
      std::string cause = error.what();
      if (short_sessions >= suspicious_sessions) {
        cause += fmt::format(
            ", again soon after it was made; another run may use the prefix {}, so give each its own, as in "
            "mqtt://HOST/PREFIX",
            broker_.prefix);
      }
      if (!abandoned_) connection_->down(cause);
      sleep_until(Clock::now() + backoff.next(lasted), closing_);
    }
  }
  handle_.reset();
}

void MqttClient::abandon() {
  closing_ = abandoned_ = true;
  outbox_.abandon();
}

}  // namespace inferry::pipeline
