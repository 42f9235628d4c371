#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <optional>

#include "io/net/trust.h"
#include "io/net/watchdog.h"

namespace inferry {

inline bool is_about_trust(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
}

/// An easy handle of libcurl's, with the options that all of inferry's connections share.
class Curl {
 public:
  Curl();
  Curl(const Curl&) = delete;
  Curl& operator=(const Curl&) = delete;

  CURL* handle() const { return handle_.get(); }
  bool set(CURLoption option, auto value) { return curl_easy_setopt(handle(), option, value) == CURLE_OK; }

  /// Leaves `value` as it is where libcurl knows nothing.
  template <class Value>
  Value info(CURLINFO which, Value value = {}) const {
    curl_easy_getinfo(handle(), which, &value);
    return value;
  }
  long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }

  /// libcurl's own words for the failure that has ended with `code`.
  const char* detail(CURLcode code) const {
    return detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code);
  }

 private:
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{nullptr, curl_easy_cleanup};
};

/// A transfer that its caller drives, as one from a camera. It takes no proxy, and sends nothing over TLS
/// before the server has proved to be trusted.
class Transfer : public Curl {
 public:
  /// It clears the pins of `trust` once the server has shown another key.
  Transfer(Trust& trust, const Watchdog& watchdog);
  ~Transfer() { stop(); }

  /// Ends what is under way, so that options can be set.
  void stop();
  void start();

  /// Does what can be done without waiting. Throws once the watchdog has expired.
  void advance();

  /// For the peer, or for a moment.
  void wait();

  /// Empty while it is under way.
  std::optional<CURLcode> outcome() const { return outcome_; }
  [[noreturn]] void fail_with(CURLcode code) const;

 private:
  Trust& trust_;
  const Watchdog& watchdog_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::optional<CURLcode> outcome_;
  bool is_pinned_ = false;
};

}  // namespace inferry
