#include "config/option_rows.h"

namespace inferry::values {

std::vector<OptionRow> serving_options() {
  using enum Option::Type;
  constexpr Option::Group group{Option::Level::run, "Serving"};
  // clang-format off
  return {
    row<&PipelineOptions::serve, word>({group, "serve", "[ADDRESS:]PORT",
        "Answer requests, with a live view and /metrics; on loopback by default"}),
    row<&PipelineOptions::token, secret>({group, "token", "SECRET",
        "What its callers must show; default $INFERRY_TOKEN"}),
    row<&PipelineOptions::tls_cert, path>({group, "tls_cert", "FILE.pem",
        "Speak HTTPS, with this certificate and its chain", file}),
    row<&PipelineOptions::tls_key, path>({group, "tls_key", "FILE.pem",
        "Its key, unless the certificate's file holds that", file}),
    row<&PipelineOptions::max_body, bytes>({group, "max_body", "SIZE",
        "Of a request, and of its tensors; default 32MiB"}),
    row<&PipelineOptions::max_pixels, whole<1, 2'000'000'000>>({group, "max_pixels", "N",
        "Of a request's picture; default 40000000"}),
    row<&PipelineOptions::max_requests, whole<1, 1'000'000>>({group, "max_requests", "N",
        "That may wait for a worker; default 128"}),
    row<&PipelineOptions::request_timeout, seconds>({group, "request_timeout", "SECONDS",
        "How long one may wait; default 30"}),
    row<&PipelineOptions::max_connections, whole<1, 10'000>>({group, "max_connections", "N",
        "Open at once; default 256"}),
  };
  // clang-format on
}

}  // namespace inferry::values
