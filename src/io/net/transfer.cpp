#include "io/net/transfer.h"

#include "core/error.h"
#include "io/net/authorities.h"

namespace inferry {

Curl::Curl() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  handle_.reset(curl_easy_init());
  if (initialised != CURLE_OK || !handle_) fail("libcurl did not start");
  set(CURLOPT_ERRORBUFFER, detail_.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "inferry/" INFERRY_VERSION);
  const Authorities authorities = Authorities::of_system();
  set(CURLOPT_CAINFO, authorities.file.empty() ? nullptr : authorities.file.c_str());
  set(CURLOPT_CAPATH, authorities.folder.empty() ? nullptr : authorities.folder.c_str());
}

Transfer::Transfer(Trust& trust, const Watchdog& watchdog) : trust_(trust), watchdog_(watchdog) {
  if (!multi_) throw std::bad_alloc();
  set(CURLOPT_PROXY, "");
  if (trust.ca_file.empty()) return;
  set(CURLOPT_CAINFO, trust.ca_file.c_str());
  set(CURLOPT_CAPATH, nullptr);
}

void Transfer::stop() { curl_multi_remove_handle(multi_.get(), handle()); }

void Transfer::start() {
  stop();
  outcome_.reset();
  // Each connection passes one check or the other: the pin, or the chain and the name.
  const char* pins = trust_.pins.empty() ? nullptr : trust_.pins.c_str();
  is_pinned_ = set(CURLOPT_PINNEDPUBLICKEY, pins) && pins != nullptr;
  set(CURLOPT_SSL_VERIFYPEER, is_pinned_ ? 0L : 1L);
  set(CURLOPT_SSL_VERIFYHOST, is_pinned_ ? 0L : 2L);
  curl_multi_add_handle(multi_.get(), handle());
}

void Transfer::advance() {
  if (watchdog_.expired()) throw Error(watchdog_.describe_timeout());
  int count = 0;
  curl_multi_perform(multi_.get(), &count);
  if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) outcome_ = done->data.result;
  if (is_pinned_ && outcome_ == CURLE_SSL_PINNEDPUBKEYNOTMATCH) {
    trust_.pins.clear();
    start();
  }
}

void Transfer::wait() {
  constexpr int moment_ms = 50;
  if (!outcome_) curl_multi_poll(multi_.get(), nullptr, 0, moment_ms, nullptr);
}

void Transfer::fail_with(CURLcode code) const {
  if (trust_.ca_file.empty() && is_about_trust(code)) {
    if (const auto problem = Authorities::of_system().problem())
      fail("its certificate is not trusted, for {}; or name that certificate in ca_file", *problem);
  }
  if (code == CURLE_SSL_CACERT_BADFILE) fail("{}; it must hold certificates in the PEM format", detail(code));
  // Only the details of TLS help. The others hold timings, and so would look new at each attempt.
  if (code == CURLE_PEER_FAILED_VERIFICATION) {
    fail(
        "its certificate is not trusted ({}); name that certificate in ca_file, or its authority there or in "
        "SSL_CERT_FILE",
        detail(code));
  }
  if (code == CURLE_COULDNT_RESOLVE_HOST) fail("its host is unknown; check the name");
  if (code == CURLE_COULDNT_CONNECT)
    fail("the connection was refused or has no route; check the host and the port");
  if (code == CURLE_SSL_CONNECT_ERROR) fail("TLS failed; check that this port is the one for TLS");
  throw Error(curl_easy_strerror(code));
}

}  // namespace inferry
