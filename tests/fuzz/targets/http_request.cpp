// An input has lines of headers ("name: value"), keys of the query ("?key=value"), cookies ("!name=value")
// and a form's fields ("&name=value"). After an empty line comes the body.
#include "fuzz/target.h"
#include "pipeline/requests/picture_size.h"
#include "server/http/access.h"
#include "server/http/byte_range.h"
#include "server/routes/picture_request.h"

namespace inferry::fuzz {
namespace {

constexpr std::string_view token = "Sec~ret";

server::Call call_in(std::string_view input) {
  server::Call call{.method = "POST", .path = "/v1/vision/detection"};
  for (std::string_view head = pop_until(input, "\n\n"); !head.empty();) {
    std::string_view line = pop_until(head, "\n");
    const char kind = line.empty() ? ' ' : line[0];
    const bool is_header = kind != '?' && kind != '!' && kind != '&';
    const std::string name(is_header ? pop_until(line, ": ") : pop_until(line, "=").substr(1));
    if (kind == '&') {
      call.form.push_back({.name = name, .value = std::string(line)});
    } else {
      (is_header ? call.headers : kind == '?' ? call.query : call.cookies).emplace_back(name, line);
    }
  }
  call.body = input;
  return call;
}

bool gets_in(const server::Call& call, std::string_view with_token) {
  const server::Access access(std::string(with_token), false);
  try {
    if (!access.admits(call)) access.check_form(call);
    return true;
  } catch (const server::Refusal& refusal) {
    require(refusal.status == 401 || refusal.status == 403, "a stranger gets 401 or 403");
    return false;
  }
}

std::vector<std::string> seeds() {
  return {
      "host: [::1]:80\norigin: http://[::1]:80\nrange: bytes=3-9\n?conf=0.5\n?classes=a,b\n\nP6 2 1 "
      "255\nabcdef",
      "host: localhost\nauthorization: Bearer Sec~ret\nrange: "
      "bytes=-5\n?top-k=2\n?agnostic=\n?format=png\n\nGIF89a",
      "sec-fetch-site: none\n!a=b\n&api_key=Sec~ret\n&min_confidence=0.4\n&image=BM\n?task=raw\n?iou=1\n\n"};
}

void run(std::string_view input) {
  server::Call call = call_in(input);
  require(!gets_in(call, token) || input.find(token) != std::string_view::npos, "only the token lets one in");
  require(!gets_in(call, "") || call.header("sec-fetch-site") != "cross-site", "no other site may post");

  const std::size_t size = call.body.size();
  const auto range = server::range_in(call.header("range"), size);
  require(!range || (range->first <= size && range->count <= size - range->first),
          "a range lies in its file");

  const Request request = server::take_picture_request(call).request;
  Recipe rest = request.recipe;
  rest.conf = rest.iou = std::nullopt;
  rest.max_detections = rest.top_k = std::nullopt;
  rest.agnostic.reset();
  rest.task.reset();
  rest.classes.clear();
  require(rest.to_json() == Recipe().to_json(), "a caller sets no other key");
  require(pipeline::pixels_claimed_by(request.encoded).value_or(0) >= 0,
          "no picture has fewer than no pixels");
}

const bool added = add_target("http_request", {seeds, run});

}  // namespace
}  // namespace inferry::fuzz
