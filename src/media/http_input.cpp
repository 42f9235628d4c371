#include "media/http_input.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace inferry::media {
namespace {

constexpr int most_redirects = 5;
constexpr int poll_ms = 50;

/// Scheme, host and port, as the library that will connect reads them. Empty ones if it cannot.
std::array<std::string, 3> origin_of(const std::string& address) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, address.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return lower(text != nullptr ? text : "");
  };
  return {part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT)};
}

void check_origin(const Url& named, const std::string& address) {
  const auto own = origin_of(named.address());
  const auto other = origin_of(address);
  const bool is_upgrade = own[2] == "80" && other == std::array<std::string, 3>{"https", own[1], "443"};
  if (!other[1].empty() && (other == own || is_upgrade)) return;
  fail("it leads to another server, {}://{}:{}, which is not followed; name that one if you trust it",
       other[0], other[1], other[2]);
}

}  // namespace

HttpInput::HttpInput(const Url& named, std::string address, const Watchdog& watchdog)
    : watchdog_(watchdog), address_(std::move(address)) {
  static std::once_flag once;
  std::call_once(once, curl_global_init, CURL_GLOBAL_DEFAULT);
  curl_.reset(curl_easy_init());
  multi_.reset(curl_multi_init());
  if (!curl_ || !multi_) throw std::bad_alloc();
  const auto keep = +[](char* data, std::size_t, std::size_t count, void* opaque) {
    auto& self = *static_cast<HttpInput*>(opaque);
    if (self.status() / 100 != 2) return count;
    const auto passed = self.status() == 206 ? 0 : std::min(self.unwanted_, static_cast<std::int64_t>(count));
    self.unwanted_ -= passed;
    self.received_.append(data + passed, count - passed);
    return count;
  };
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail_.data());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "inferry/" INFERRY_VERSION);
  if (const auto file = environment("SSL_CERT_FILE")) curl_easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
  if (!named.user.empty() || !named.password.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BASIC | CURLAUTH_DIGEST);
    curl_easy_setopt(curl, CURLOPT_USERNAME, named.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, named.password.c_str());
  }

  for (int redirects = 0;; ++redirects) {
    check_origin(named, address_);
    request(0);
    const char* next = nullptr;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
    if (next == nullptr || redirects == most_redirects) break;
    address_ = next;
  }
  if (status() == 401 || status() == 403) fail("the login was refused; check the user and the password");
  if (status() / 100 != 2) fail("the server answered {}; check the path", status());

  const char* type = nullptr;
  curl_off_t length = -1;
  curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
  curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
  content_type_ = lower(type != nullptr ? type : "");
  if (length >= 0 && !content_type_.starts_with("multipart/")) size_ = length;
  const auto on_read = [](void* self, std::uint8_t* buffer, int size) {
    return static_cast<HttpInput*>(self)->read(buffer, size);
  };
  const auto on_seek = [](void* self, std::int64_t offset, int whence) {
    return static_cast<HttpInput*>(self)->seek(offset, whence);
  };
  io_ = own(avio_alloc_context(static_cast<std::uint8_t*>(av_malloc(io_buffer_size)), io_buffer_size, 0, this,
                               on_read, nullptr, size_ ? +on_seek : nullptr));
}

long HttpInput::status() const {
  long code = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
  return code;
}

void HttpInput::request(std::int64_t offset) {
  curl_multi_remove_handle(multi_.get(), curl_.get());
  curl_easy_setopt(curl_.get(), CURLOPT_URL, address_.c_str());
  curl_easy_setopt(curl_.get(), CURLOPT_RANGE, offset > 0 ? fmt::format("{}-", offset).c_str() : nullptr);
  received_.clear();
  position_ = unwanted_ = offset;
  ended_ = size_ && offset >= *size_;
  if (!ended_) curl_multi_add_handle(multi_.get(), curl_.get());
  receive();
}

void HttpInput::receive() {
  while (received_.empty() && !ended_) {
    if (watchdog_.expired()) fail("nothing came for {:g} s; check the network", watchdog_.seconds());
    int count = 0;
    curl_multi_perform(multi_.get(), &count);
    if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
      ended_ = true;
      const CURLcode code = done->data.result;
      // Only the details of TLS help. The others hold timings, and so would look new at each attempt.
      if (code == CURLE_PEER_FAILED_VERIFICATION)
        fail("{}; name its certificate in SSL_CERT_FILE", detail_.data());
      if (code != CURLE_OK) fail("{}", curl_easy_strerror(code));
    } else if (received_.empty()) {
      curl_multi_poll(multi_.get(), nullptr, 0, poll_ms, nullptr);
    }
  }
}

int HttpInput::read(std::uint8_t* buffer, int size) {
  try {
    if (failure_.empty()) receive();
  } catch (const std::exception& error) {
    failure_ = error.what();
  }
  const std::size_t count = received_.copy(reinterpret_cast<char*>(buffer), size);
  received_.erase(0, count);
  position_ += static_cast<std::int64_t>(count);
  if (count > 0) return static_cast<int>(count);
  return failure_.empty() ? AVERROR_EOF : AVERROR(EIO);
}

std::int64_t HttpInput::seek(std::int64_t offset, int whence) {
  if ((whence & AVSEEK_SIZE) != 0) return *size_;
  whence &= ~AVSEEK_FORCE;
  offset += whence == SEEK_CUR ? position_ : whence == SEEK_END ? *size_ : 0;
  if (offset < 0) return AVERROR(EINVAL);
  try {
    request(offset);
    return offset;
  } catch (const std::exception& error) {
    failure_ = error.what();
    return AVERROR(EIO);
  }
}

}  // namespace inferry::media
