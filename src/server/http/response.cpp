#include "server/http/response.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "server/descriptor.h"
#include "server/http/byte_range.h"

namespace inferry::server {
namespace {

/// Null where the reply has become a refusal.
MHD_Response* response_from_file(const Call& call, Reply& reply) {
  // Without O_NONBLOCK, a pipe of that name would hold the thread for good.
  Descriptor file(open(reply.file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat about {};
  if (!file || fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode)) {
    reply = {.status = 404, .body = "This file is not there.\n"};
    return nullptr;
  }
  const auto size = static_cast<std::uint64_t>(about.st_size);
  // No validator is given out, so none can match.
  const std::optional<ByteRange> asked =
      call.header("if-range").empty() ? range_in(call.header("range"), size) : std::nullopt;
  if (asked && asked->count == 0) {
    reply = {.status = 416, .headers = {{"Content-Range", fmt::format("bytes */{}", size)}}};
    return nullptr;
  }
  const ByteRange range = asked.value_or(ByteRange{0, size});
  reply.headers.emplace_back("Accept-Ranges", "bytes");
  if (asked) {
    reply.status = 206;
    reply.headers.emplace_back(
        "Content-Range", fmt::format("bytes {}-{}/{}", range.first, range.first + range.count - 1, size));
  }
  fcntl(file.get(), F_SETFL, 0);
  MHD_Response* response = MHD_create_response_from_fd_at_offset64(range.count, file.get(), range.first);
  if (response == nullptr) {
    reply = {.status = 503, .body = "The server is out of memory.\n"};
  } else {
    file.release();
  }
  return response;
}

}  // namespace

bool queue_reply(MHD_Connection* connection, const Call& call, Reply& reply) {
  MHD_Response* response = reply.file.empty() ? nullptr : response_from_file(call, reply);
  if (response == nullptr)
    response = MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_PERSISTENT);
  if (response == nullptr) return false;
  MHD_add_response_header(response, "Content-Type", reply.type.c_str());
  MHD_add_response_header(response, "Cache-Control", "no-store");
  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
  MHD_add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
  for (const auto& [name, value] : reply.headers)
    MHD_add_response_header(response, name.c_str(), value.c_str());
  const MHD_Result queued = MHD_queue_response(connection, reply.status, response);
  MHD_destroy_response(response);
  return queued == MHD_YES;
}

void interrupt_with(int socket, const Reply& reply) {
  const std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n{}", reply.status,
      MHD_get_reason_phrase_for(reply.status), reply.type, reply.body.size(), reply.body);
  send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace inferry::server
