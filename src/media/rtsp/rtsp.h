#pragma once

#include "media/module/media.h"

namespace inferry::media {

/// The URL with its login, as FFmpeg takes it. FFmpeg's messages are kept free of its secrets from now on.
std::string rtsp_address(const Url& url);

/// Throws `UsageError` for a URL that nothing can ever be published to.
void check_publishing(const Url& url);

/// As `Media::write_rtsp`. `?ca_file=PATH` in an rtsps URL says whom to trust, and is not sent.
std::unique_ptr<VideoWriter> publish(const Url& url, Size size, const std::atomic<bool>* stop);

}  // namespace inferry::media
