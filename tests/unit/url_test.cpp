#include "media/url.h"

#include <random>

#include "support/support.h"

namespace inferry::media {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Url parsed(std::string_view text) {
  return parse_url(text, [](const std::string& name) {
    return name == "SECRET" ? std::optional<std::string>("a%41@/ &") : std::nullopt;
  });
}

std::array<std::string, 3> parts_of(std::string_view text) {
  const Url url = parsed(text);
  return {url.user, url.password, url.address()};
}

TEST(Url, TakesLoginsAsTheyAreTyped) {
  EXPECT_THAT(parts_of(" RTSP://cam "), ElementsAre("", "", "rtsp://cam"));
  EXPECT_THAT(parts_of("rtsp://me@cam:554/a"), ElementsAre("me", "", "rtsp://cam:554/a"));
  EXPECT_THAT(parts_of("rtsp://me:p@s:s/#?@[::1]:9/a b"),
              ElementsAre("me", "p@s:s/#?", "rtsp://[::1]:9/a%20b"));
  EXPECT_THAT(parts_of("rtsp://me:p%40%zz%4@cam/"), ElementsAre("me", "p@%zz%4", "rtsp://cam/"));
  EXPECT_THAT(parts_of("rtsp:/me:${SECRET}$x${ }@cam/"), ElementsAre("me", "a%41@/ &$x${ }", "rtsp://cam/"));
  EXPECT_THAT(parts_of("http://cam/a@b.c/d"), ElementsAre("", "", "http://cam/a@b.c/d"));
  EXPECT_THAT(parts_of("http://cam/?p=${SECRET}"), ElementsAre("", "", "http://cam/?p=a%2541%40%2F%20%26"));
}

TEST(Url, NeverGuessesWhichServerGetsThePassword) {
  for (const char* text :
       {"http://cam:80/a@b.c/d", "rtsp://me:pw@10.0.0.1/a@b/c", "rtsp://me:pw@cam/?to=me@b.c"})
    EXPECT_THAT(test::error_of([&] { parsed(text); }), HasSubstr("unclear")) << text;
}

TEST(Url, ShowsNoSecretOfThePath) {
  EXPECT_EQ(parsed("http://cam/v?user=me&Pwd=x1&size=2").shown, "http://cam/v?user=me&Pwd=***&size=2");
  EXPECT_EQ(parsed("http://cam/v?pwd=ab&hunter2").shown, "http://cam/v?pwd=***");
  EXPECT_EQ(parsed("http://cam/v?pwd=a&b&&c!=d&size=2").shown, "http://cam/v?pwd=***&size=2");
  EXPECT_EQ(parsed("rtsp://cam/user=me_password=x1_channel=1").shown, "rtsp://cam/user=me_password=***");
  EXPECT_EQ(parsed("rtsp://cam/${SECRET}").shown, "rtsp://cam/${SECRET}");
  EXPECT_EQ(without_logins("a rtsp://me:p @/w@cam/x and hf://a/b@c/d:e"),
            "a rtsp://cam/x and hf://a/b@c/d:e");
}

TEST(Url, TellsALoginWithoutASchemeFromAPath) {
  for (const char* text :
       {"me:pw@cam", "rtsp//me:p/w@cam/s", "RTSP/me:pw@cam", "rtps:/me:pw@cam", "cam/v?pwd=x"})
    EXPECT_TRUE(lacks_scheme(text)) << text;
  for (const char* text : {"rtsp://me:pw@cam", "a@2x.png", "out/12:00@gate.mp4", "./a:b@c", "pass=1/?.jpg"})
    EXPECT_FALSE(lacks_scheme(text)) << text;
}

TEST(Url, AnyPasswordIsReadRightOrRefusedAndNeverShown) {
  constexpr std::string_view alphabet = "@:/?#[]\\&=${} .a1";
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string password = "QQ";
    for (auto count = random() % 7; count > 0; --count)
      password.insert(random() % 2 == 0 ? 0 : password.size(), 1, alphabet[random() % alphabet.size()]);
    const std::string text = "rtsp://me:" + password + "@10.0.0.1/live";
    ASSERT_THAT(shown_form(text), Not(HasSubstr("QQ"))) << text;
    try {
      ASSERT_THAT(parts_of(text), ElementsAre("me", password, "rtsp://10.0.0.1/live"));
      ++accepted;
    } catch (const UsageError& error) {
      if (password.find("${") == std::string::npos) {
        ASSERT_THAT(error.what(), Not(HasSubstr("QQ")));
      }
    }
  }
  EXPECT_GT(accepted, 19000);
}

}  // namespace
}  // namespace inferry::media
