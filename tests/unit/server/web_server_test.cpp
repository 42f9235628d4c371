#include "server/http/web_server.h"

#include <arpa/inet.h>
#include <sys/stat.h>

#include <array>

#include "io/files.h"
#include "io/net/url.h"
#include "support/support.h"

namespace inferry::server {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

/// Serves the files of a folder.
class ServedFiles : public testing::Test {
 protected:
  void SetUp() override { write_file(folder / "clip", "0123456789"); }
  void TearDown() override { fs::remove_all(folder); }

  std::string answer_to(const std::string& method_and_path, const std::string& header = "Accept: */*") const {
    const Descriptor caller(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(parse_url(server.url()).port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    EXPECT_EQ(connect(caller.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
    const File connection(caller.get(), "the connection");
    connection.write(method_and_path + " HTTP/1.0\r\n" + header + "\r\n\r\n");
    return connection.read(4096);
  }

  const fs::path folder = fs::temp_directory_path() / ("inferry-served-" + std::to_string(getpid()));
  WebServer server{ListenAddress("0", "secret"),
                   {},
                   {[this](const Call& call) { return Reply{.file = folder / call.path.substr(1)}; },
                    [](const Call&, unsigned, double) {}}};
};

TEST_F(ServedFiles, GiveTheRangeThatIsAskedFor) {
  const std::vector<std::array<std::string, 3>> cases{{"bytes=2-4", "2-4/10", "234"},
                                                      {"bytes=7-", "7-9/10", "789"},
                                                      {"bytes=8-99", "8-9/10", "89"},
                                                      {"bytes=-3", "7-9/10", "789"},
                                                      {"bytes=-30", "0-9/10", "0123456789"}};
  for (const auto& [asked, told, bytes] : cases) {
    EXPECT_THAT(answer_to("GET /clip?token=secret", "Range: " + asked),
                testing::AllOf(HasSubstr(" 206 "), HasSubstr("bytes " + told), EndsWith("\r\n\r\n" + bytes)));
  }
  for (const std::string beyond : {"bytes=10-", "bytes=-0"})
    EXPECT_THAT(answer_to("GET /clip?token=secret", "Range: " + beyond),
                testing::AllOf(HasSubstr(" 416 "), HasSubstr("bytes */10")));
}

TEST_F(ServedFiles, GiveTheWholeWhereARangeCannotBeRead) {
  for (const std::string asked :
       {"bytes=4-2", "bytes=0-1,4-5", "lines=1-2", "bytes=-", "bytes=1-2\r\nIf-Range: x"}) {
    EXPECT_THAT(answer_to("GET /clip?token=secret", "Range: " + asked),
                testing::AllOf(HasSubstr(" 200 "), EndsWith("\r\n\r\n0123456789")));
  }
  EXPECT_THAT(answer_to("HEAD /clip?token=secret"),
              testing::AllOf(HasSubstr("Content-Length: 10\r\n"), EndsWith("\r\n\r\n")));
}

TEST_F(ServedFiles, AreOnlyPlainFiles) {
  fs::create_symlink(folder / "clip", folder / "link");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const std::string name : {"link", "pipe", "absent", ""})
    EXPECT_THAT(answer_to("GET /" + name + "?token=secret"), HasSubstr(" 404 "));
}

TEST(MemoryLease, IsRefusedBeyondTheBudgetUnlessItIsAlone) {
  const auto budget = std::make_shared<MemoryBudget>(100);
  MemoryLease first(budget);
  {
    MemoryLease second(budget);
    EXPECT_TRUE(first.resize(60));
    EXPECT_FALSE(second.resize(41));
    EXPECT_TRUE(second.resize(40));
    EXPECT_FALSE(first.resize(61));
  }
  EXPECT_EQ(budget->used, 60U);
  EXPECT_TRUE(first.resize(500));
}

}  // namespace
}  // namespace inferry::server
