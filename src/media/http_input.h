#pragma once

#include <curl/curl.h>

#include <optional>

#include "media/ffmpeg.h"
#include "media/url.h"
#include "media/watchdog.h"

namespace inferry::media {

/// The body of one HTTP resource, for FFmpeg to read. FFmpeg's own client would follow a redirect or a
/// playlist to any host, and checks no certificate. This one stays on the server that the user named.
class HttpInput {
 public:
  /// Returns when the body has begun. `address` is `named`'s own, or one that its server has given.
  HttpInput(const Url& named, std::string address, const Watchdog& watchdog);
  HttpInput(const HttpInput&) = delete;
  HttpInput& operator=(const HttpInput&) = delete;

  AVIOContext* io() const { return io_.get(); }
  const std::string& address() const { return address_; }  ///< After redirects.
  const std::string& content_type() const { return content_type_; }
  std::string_view head() const { return received_; }

  /// A stream has none.
  std::optional<std::int64_t> size() const { return size_; }

  /// Why reading has failed, if it has.
  const std::string& failure() const { return failure_; }

 private:
  void request(std::int64_t offset);
  void receive();
  long status() const;
  int read(std::uint8_t* buffer, int size);
  std::int64_t seek(std::int64_t offset, int whence);

  const Watchdog& watchdog_;
  std::string address_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  // In this order, since a transfer that is cleaned up leaves its multi handle.
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
  bool ended_ = false;
  std::string received_;
  std::int64_t unwanted_ = 0;  // Bytes to pass over, where the server ignores ranges.
  std::int64_t position_ = 0;
  std::optional<std::int64_t> size_;
  std::string content_type_;
  std::string failure_;
  Owned<AVIOContext> io_;
};

}  // namespace inferry::media
