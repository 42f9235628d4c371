// An input has a line with the Content-Type, one with the Content-Encoding, and then the body.
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <functional>

#include "fuzz/target.h"
#include "server/http/body_reader.h"

namespace inferry::fuzz {
namespace {

constexpr std::size_t max_body = 40'000;

struct Visit {
  std::function<void(MHD_Connection*)> body;
  std::exception_ptr failure{};
  bool is_done = false;
};

MHD_Result visit(void* self, MHD_Connection* connection, const char* /*url*/, const char* /*method*/,
                 const char* /*version*/, const char* /*data*/, std::size_t* /*size*/, void** /*state*/) {
  Visit& own = *static_cast<Visit*>(self);
  own.is_done = true;
  try {
    own.body(connection);
  } catch (...) {
    own.failure = std::current_exception();
  }
  return MHD_NO;
}

/// libmicrohttpd reads a form only for a connection. This one is a pair of sockets.
void with_connection(Visit own) {
  MHD_Daemon* daemon =
      MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET, 0, nullptr, nullptr, visit, &own, MHD_OPTION_END);
  std::array<int, 2> ends{};
  constexpr std::string_view head = "POST / HTTP/1.0\r\n\r\n";
  const sockaddr_in nowhere{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {}, .sin_zero = {}};
  require(daemon != nullptr && socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 &&
              write(ends[0], head.data(), head.size()) == std::ssize(head) &&
              MHD_add_connection(daemon, ends[1], reinterpret_cast<const sockaddr*>(&nowhere),
                                 sizeof(nowhere)) == MHD_YES,
          "there is a connection");
  while (!own.is_done) MHD_run(daemon);
  MHD_stop_daemon(daemon);
  close(ends[0]);
  if (own.failure) std::rethrow_exception(own.failure);
}

server::Call read_in_pieces(MHD_Connection* connection, const server::Pairs& headers, std::string_view body,
                            std::size_t piece) {
  server::Call call{.path = "/v1/vision/detection", .headers = headers};
  call.memory = std::make_shared<server::MemoryLease>(std::make_shared<server::MemoryBudget>(max_body));
  server::BodyReader reader(connection, call, max_body);
  for (std::size_t at = 0; at < body.size(); at += piece) reader.add(body.substr(at, piece));
  reader.finish();
  std::size_t held = call.body.size();
  for (const server::FormField& field : call.form) held += field.value.size();
  require(held <= reader.size() && reader.size() <= max_body && call.form.size() <= 64,
          "it keeps its limits");
  return call;
}

std::string deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  compress(reinterpret_cast<Bytef*>(bytes.data()), &size, reinterpret_cast<const Bytef*>(text.data()),
           text.size());
  return bytes.substr(0, size);
}

std::vector<std::string> seeds() {
  const std::string form =
      "--cut\r\nContent-Disposition: form-data; name=\"image\"; filename=\"a.png\"\r\n\r\nPNG\r\n"
      "--cut\r\nContent-Disposition: form-data; name=\"api_key\"\r\n\r\n\r\n--cut--\r\n";
  return {"multipart/form-data; boundary=cut\n\n" + form,
          "multipart/form-data; boundary=\"cut\"\ndeflate\n" + deflated(form),
          "application/x-www-form-urlencoded\n\napi_key=a%20b&min_confidence=0.4",
          "image/png\ngzip\n" + deflated(std::string(std::size_t{2} << 14U, 'x'))};
}

void run(std::string_view input) {
  const std::string type(pop_until(input, "\n"));
  if (type.find('\0') != std::string::npos) fail("no header holds that");
  const server::Pairs headers{{"content-type", type},
                              {"content-encoding", std::string(pop_until(input, "\n"))}};
  with_connection({[&](MHD_Connection* connection) {
    MHD_set_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_TYPE, type.c_str());
    const server::Call whole = read_in_pieces(connection, headers, input, input.size());
    for (const std::size_t piece : {1, 7}) {
      const auto read = [&] { return read_in_pieces(connection, headers, input, piece).body; };
      // What libmicrohttpd makes of a damaged form depends on the pieces.
      require((whole.body.empty() ? read() : must_succeed(read)) == whole.body,
              "any pieces give the same body");
    }
  }});
}

const bool added = add_target("http_body", {seeds, run});

}  // namespace
}  // namespace inferry::fuzz
