#include "server/http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <span>

#include "core/error.h"
#include "io/files.h"

namespace inferry::server {
namespace {

/// One direction's bytes that have been read, and not yet written.
struct Passage {
  std::array<char, 16384> buffer{};  ///< A TLS record's most.
  std::span<char> unsent{};
  bool has_ended = false;
};

class TlsPump {
 public:
  TlsPump(SSL_CTX* context, int caller, int plain)
      : tls_(SSL_new(context), SSL_free), waits_{{{caller, 0, 0}, {plain, 0, 0}}} {}

  void run(std::atomic<bool>& is_sending) {
    if (!tls_ || SSL_set_fd(tls_.get(), caller().fd) != 1) return;
    SSL_set_accept_state(tls_.get());
    // After the last reply it still reads: to close on unread bytes would destroy that reply.
    while (!is_broken_ && !(inward_.has_ended && outward_.has_ended)) {
      caller().events = plain().events = 0;
      const bool came = carry_inward();
      const bool went = !is_broken_ && carry_outward();
      is_sending = !outward_.has_ended;
      if (came || went || is_broken_) continue;
      std::array asked = waits_;
      if (plain().events == 0) asked[1].fd = -1;  // Its hang-up would end every wait at once.
      if (poll(asked.data(), asked.size(), -1) < 0 && errno != EINTR) return;
      if ((asked[0].revents & (POLLHUP | POLLERR)) != 0 && (caller().events & POLLIN) == 0) return;
    }
  }

 private:
  pollfd& caller() { return waits_[0]; }
  pollfd& plain() { return waits_[1]; }

  /// Whether the call that gave this result only has to wait.
  bool must_wait(int result) {
    const int error = SSL_get_error(tls_.get(), result);
    if (error == SSL_ERROR_WANT_READ) caller().events |= POLLIN;
    if (error == SSL_ERROR_WANT_WRITE) caller().events |= POLLOUT;
    const bool waits = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
    is_broken_ = !waits && error != SSL_ERROR_ZERO_RETURN;
    return waits;
  }

  // These return whether they got any further.
  bool carry_inward() {
    if (inward_.has_ended) return false;
    if (inward_.unsent.empty()) {
      const int count = SSL_read(tls_.get(), inward_.buffer.data(), static_cast<int>(inward_.buffer.size()));
      if (count <= 0) {
        if (must_wait(count)) return false;
        shutdown(plain().fd, SHUT_WR);
        inward_.has_ended = true;
        return true;
      }
      inward_.unsent = std::span(inward_.buffer).first(count);
    }
    const ssize_t sent = send(plain().fd, inward_.unsent.data(), inward_.unsent.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      inward_.unsent = inward_.unsent.subspan(sent);
    } else if (errno == EAGAIN) {
      plain().events |= POLLOUT;
      return false;
    } else {
      inward_.has_ended = true;
    }
    return true;
  }

  bool carry_outward() {
    if (outward_.has_ended) return false;
    if (outward_.unsent.empty()) {
      const ssize_t count = recv(plain().fd, outward_.buffer.data(), outward_.buffer.size(), 0);
      if (count < 0 && errno == EAGAIN) {
        plain().events |= POLLIN;
        return false;
      }
      if (count <= 0) {
        if (SSL_is_init_finished(tls_.get()) != 0) SSL_shutdown(tls_.get());
        ERR_clear_error();
        shutdown(caller().fd, SHUT_WR);
        outward_.has_ended = true;
        return true;
      }
      outward_.unsent = std::span(outward_.buffer).first(count);
    }
    const int sent = SSL_write(tls_.get(), outward_.unsent.data(), static_cast<int>(outward_.unsent.size()));
    if (sent > 0) {
      outward_.unsent = outward_.unsent.subspan(sent);
    } else if (!must_wait(sent)) {
      is_broken_ = true;
    }
    return sent > 0;
  }

  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::array<pollfd, 2> waits_;
  Passage inward_;
  Passage outward_;
  bool is_broken_ = false;
};

[[noreturn]] void fail_on_pem(const fs::path& file, std::string_view wanted) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  read_file(file);  // It tells better why a file cannot be opened.
  fail_usage("{}: it is not {} ({}); give one in PEM, without a passphrase", file.string(), wanted,
             reason != nullptr ? reason : "unreadable");
}

}  // namespace

TlsIdentity::TlsIdentity(const fs::path& certificate, const fs::path& key)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  SSL_CTX* tls = context();
  if (tls == nullptr) fail("this system's OpenSSL cannot serve TLS; check its openssl.cnf");
  SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
  SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);  // Tickets resume sessions, and take no memory.
  SSL_CTX_set_default_passwd_cb(tls, [](char*, int, int, void*) { return 0; });  // Else it would prompt.
  ERR_clear_error();
  if (SSL_CTX_use_certificate_chain_file(tls, certificate.c_str()) != 1)
    fail_on_pem(certificate, "a certificate");
  const fs::path& key_file = key.empty() ? certificate : key;
  if (SSL_CTX_use_PrivateKey_file(tls, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls) != 1)
    fail_on_pem(key_file, "the certificate's key, which --tls-key names");
}

TlsRelay::TlsRelay(const TlsIdentity& identity, Descriptor caller, Descriptor plain)
    : caller_(std::move(caller)), plain_(std::move(plain)), thread_([this, identity] {
        sigset_t broken_pipe;  // OpenSSL writes without MSG_NOSIGNAL.
        sigemptyset(&broken_pipe);
        sigaddset(&broken_pipe, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
        TlsPump(identity.context(), caller_.get(), plain_.get()).run(is_sending_);
        shutdown(plain_.get(), SHUT_RDWR);
        shutdown(caller_.get(), SHUT_WR);
        is_sending_ = false;
      }) {}

TlsRelay::~TlsRelay() {
  for (const int socket : {caller_.get(), plain_.get()}) shutdown(socket, SHUT_RDWR);
  thread_.join();
}

}  // namespace inferry::server
