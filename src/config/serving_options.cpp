#include "config/option_rows.h"

namespace inferry::values {

std::vector<OptionRow> serving_options() {
  using enum Option::Type;
  constexpr Option::Group group{Option::Level::run, "Serving"};
  // clang-format off
  return {
    /// Any other address needs a token. Port 0 takes a free port, and logs it.
    row<&PipelineOptions::serve, word>({group, "serve", "[ADDRESS:]PORT",
        "Answer requests, with a live view and /metrics; on loopback by default"}),
    row<&PipelineOptions::token, secret>({group, "token", "SECRET",
        "What its callers must show; default $INFERRY_TOKEN"}),
    /// The server then speaks nothing else, with TLS 1.2 or later. The files are read once, at the start.
    row<&PipelineOptions::tls_cert, path>({group, "tls_cert", "FILE.pem",
        "Speak HTTPS, with this certificate and its chain", file}),
    row<&PipelineOptions::tls_key, path>({group, "tls_key", "FILE.pem",
        "Its key, unless the certificate's file holds that", file}),
    /// It holds after decompression too. Beyond it the answer is 413.
    row<&PipelineOptions::max_body, bytes>({group, "max_body", "SIZE",
        "Of a request, and of its tensors; default 32MiB"}),
    /// The picture's header tells, before anything is decoded. Beyond it the answer is 413.
    row<&PipelineOptions::max_pixels, whole<1, 2'000'000'000>>({group, "max_pixels", "N",
        "Of a request's picture; default 40000000"}),
    /// Beyond it the answer is 503. Under overload, a caller waits about this number divided by the rate.
    row<&PipelineOptions::max_requests, whole<1, 1'000'000>>({group, "max_requests", "N",
        "That may wait for a worker; default 128"}),
    /// For a worker, or for the models to be compiled. Beyond it the answer is 503.
    row<&PipelineOptions::request_timeout, seconds>({group, "request_timeout", "SECONDS",
        "How long one may wait; default 30"}),
    /// Beyond it, one that has been silent for a second is closed, and where none has, the answer is 503.
    /// Probes, `/healthz` and `/metrics` are still answered.
    row<&PipelineOptions::max_connections, whole<1, 10'000>>({group, "max_connections", "N",
        "Open at once; default 256"}),
  };
  // clang-format on
}

}  // namespace inferry::values
