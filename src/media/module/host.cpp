#include "media/module/host.h"

#include "io/net/http_reader.h"
#include "media/rtsp/rtsp.h"
#include "media/rtsp/rtsp_relay.h"

namespace inferry::media {
namespace {

class CurlDownload : public Download {
 public:
  CurlDownload(const Url& named, std::string address, Trust& trust, Watchdog& watchdog)
      : http_(named, std::move(address), trust, watchdog) {}

  const std::string& address() const override { return http_.address(); }
  std::string_view peek(std::size_t size) override { return http_.peek(size); }
  std::size_t read(std::span<char> buffer) override { return http_.read(buffer); }
  std::int64_t position() const override { return http_.position(); }
  void seek(std::int64_t offset) override { http_.seek(offset); }
  std::optional<std::int64_t> size() const override { return http_.size(); }
  void take_as_file() override { http_.take_as_file(); }
  std::int64_t measure() override { return http_.measure(); }
  const std::string& failure() const override { return http_.failure(); }
  HttpContent sniff_content() override { return media::sniff_content(http_); }
  bool is_offered_as_media() const override { return media::is_offered_as_media(http_); }

 private:
  HttpReader http_;
};

}  // namespace

std::unique_ptr<Download> open_download(const Url& named, const char* part, Trust& trust,
                                        Watchdog& watchdog) try {
  return std::make_unique<CurlDownload>(named, part != nullptr ? part : named.address(), trust, watchdog);
} catch (const CrossOrigin& error) {
  throw OtherServer(error.what());
}

RtspRoute reach_rtsp(const Url& url, const Trust& trust, const Watchdog& watchdog) {
  std::string direct = rtsp_address(url);
  if (url.scheme != "rtsps") return {std::move(direct)};
  const auto relay = std::make_shared<RtspRelay>(url, trust, watchdog);
  return {relay->address(), relay};
}

}  // namespace inferry::media
