// The threads of cameras, network sinks and the live view, with peers that never answer.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "support/support.h"

namespace inferry::test {
namespace {

using testing::HasSubstr;

/// One that is never connected holds a port, on which connections are then refused.
class Socket {
 public:
  Socket() {
    socklen_t size = sizeof(address_);
    EXPECT_EQ(bind(descriptor_, any(), size), 0);
    getsockname(descriptor_, any(), &size);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(descriptor_); }

  int port() const { return ntohs(address_.sin_port); }

  std::string get(int server, const std::string& path) {
    address_.sin_port = htons(server);
    EXPECT_EQ(connect(descriptor_, any(), sizeof(address_)), 0);
    const std::string request = "GET " + path + " HTTP/1.0\r\n\r\n";
    EXPECT_EQ(write(descriptor_, request.data(), request.size()), std::ssize(request));
    std::string reply;
    std::array<char, 4096> chunk{};
    for (ssize_t count = 0; (count = read(descriptor_, chunk.data(), chunk.size())) > 0;)
      reply.append(chunk.data(), count);
    return reply;
  }

 private:
  sockaddr* any() { return reinterpret_cast<sockaddr*>(&address_); }

  int descriptor_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
};

TEST(Network, AbsentPeersHoldUpNothingAndAreCounted) {
  const LogCapture log;
  const Socket absent;
  const int port = Socket().port();
  Pipeline pipeline(
      model_from("g (float[1,3] x) => (float[1,3] y) { y = Identity(x) }", {.runtimes = {"fake"}}),
      {.serve = std::to_string(port)});
  Feed feed = pipeline.add_feed("a");
  pipeline.add_source(fmt::format("rtsp://me:secret@127.0.0.1:{}/x", absent.port()), {.max_backoff = 0.01});
  pipeline.add_sink(fmt::format("mqtt://me:secret@127.0.0.1:{}", absent.port()));
  pipeline.start();
  for (int i = 0; i < 1200; ++i) {
    feed.push({.tensors = {tensor_of({1, 0, 0}, {1, 3})}});
    if (i % 100 != 0) continue;
    EXPECT_THAT(Socket().get(port, "/metrics"), HasSubstr("inferry_sink_up"));
  }
  const auto is_settled = [](const Stats& now) {
    return now.sources[0].processed == 1200 && now.sources[1].connection->failures > 2;
  };
  while (!is_settled(pipeline.stats())) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(pipeline.stats().sinks.at(0).missed, 200);
  pipeline.stop();

  const Stats stats = pipeline.wait();
  EXPECT_TRUE(stats.ok());
  EXPECT_EQ(stats.sinks.at(0).missed, 1200);
  EXPECT_EQ(log.count("/x: the connection was refused"), 1);
  EXPECT_EQ(log.count("secret"), 0);
}

TEST(Network, ARunThatCannotStartGivesItsPortBack) {
  const LogCapture log;
  const PipelineOptions options{.serve = std::to_string(Socket().port())};
  const Model model =
      model_from("g (float[1,3] x) => (float[1,3] y) { y = Identity(x) }", {.runtimes = {"fake"}});
  for (int attempt = 0; attempt < 2; ++attempt) {
    Pipeline pipeline(model, options);
    pipeline.add_feed("a");
    pipeline.add_sink("/dev/null/results.jsonl");
    EXPECT_THAT(error_of([&] { pipeline.start(); }), HasSubstr("/dev/null"));
  }
  EXPECT_EQ(log.count("the live view is at"), 0);
}

}  // namespace
}  // namespace inferry::test
