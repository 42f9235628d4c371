#include "io/net/http.h"

#include "core/error.h"
#include "core/text.h"
#include "io/net/authorities.h"
#include "io/net/transfer.h"

namespace inferry {
namespace {

struct Exchange {
  const Curl& curl;
  const HttpRequest& request;
  HttpResponse response{};
  std::exception_ptr failure{};
};

std::size_t on_header(char* data, std::size_t size, std::size_t count, void* context) {
  const std::string_view line(data, size * count);
  auto& headers = static_cast<Exchange*>(context)->response.headers;
  if (line.starts_with("HTTP/")) {
    headers.erase("content-length");  // That of a redirect says nothing about the file.
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return line.size();
}

std::size_t on_body(char* data, std::size_t size, std::size_t count, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  try {
    if (exchange.curl.status() == 200) exchange.request.receive({data, size * count});
  } catch (...) {
    exchange.failure = std::current_exception();
    return 0;
  }
  return size * count;
}

}  // namespace

HttpResponse http_request(const HttpRequest& request) {
  Curl curl;
  Exchange exchange{curl, request};
  curl.set(CURLOPT_URL, request.url.c_str());
  curl.set(CURLOPT_NOBODY, request.receive ? 0L : 1L);
  curl.set(CURLOPT_FOLLOWLOCATION, 1L);
  curl.set(CURLOPT_MAXREDIRS, 10L);
  curl.set(CURLOPT_CONNECTTIMEOUT, request.timeout);
  curl.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl.set(CURLOPT_LOW_SPEED_TIME, request.timeout);
  curl.set(CURLOPT_HEADERFUNCTION, on_header);
  curl.set(CURLOPT_HEADERDATA, &exchange);
  curl.set(CURLOPT_WRITEFUNCTION, on_body);
  curl.set(CURLOPT_WRITEDATA, &exchange);
  if (!request.token.empty()) {  // libcurl drops credentials when a redirect changes host, port or scheme.
    curl.set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl.set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  const char* own_bundle = nullptr;
  for (const char* variable : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const auto bundle = environment(variable)) {
      curl.set(CURLOPT_CAINFO, bundle->c_str());
      own_bundle = variable;
    }
  }

  const CURLcode outcome = curl_easy_perform(curl.handle());
  if (exchange.failure) std::rethrow_exception(exchange.failure);
  if (is_about_trust(outcome)) {
    const auto problem = own_bundle == nullptr ? Authorities::of_system().problem() : std::nullopt;
    if (problem) fail("the server's certificate is not trusted, for {}", *problem);
    fail("the server's certificate is not trusted ({}); name its authority's, in the PEM format, in {}",
         curl.detail(outcome), own_bundle != nullptr ? own_bundle : "SSL_CERT_FILE");
  }
  if (outcome != CURLE_OK)
    fail("the download failed ({}); check the connection and try again", curl.detail(outcome));
  exchange.response.status = curl.status();
  return exchange.response;
}

}  // namespace inferry
