// libmicrohttpd speaks TLS only through GnuTLS, which releases lack. So OpenSSL stands before it.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <thread>

#include "server/descriptor.h"

struct ssl_ctx_st;

namespace inferry::server {

class TlsIdentity {
 public:
  /// Both are PEM. Without a `key`, the certificate's file holds that too.
  TlsIdentity(const std::filesystem::path& certificate, const std::filesystem::path& key);

  ssl_ctx_st* context() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

/// A thread that carries bytes between a caller's TLS and a plain socket, until either side has ended.
class TlsRelay {
 public:
  /// Neither socket blocks.
  TlsRelay(const TlsIdentity& identity, Descriptor caller, Descriptor plain);
  TlsRelay(const TlsRelay&) = delete;
  TlsRelay& operator=(const TlsRelay&) = delete;
  ~TlsRelay();

  /// Whether the caller has yet to get the end of what the plain socket sent.
  bool is_sending() const { return is_sending_; }

 private:
  const Descriptor caller_;
  const Descriptor plain_;
  std::atomic<bool> is_sending_ = true;
  std::thread thread_;
};

}  // namespace inferry::server
