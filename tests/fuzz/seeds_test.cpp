#include <unistd.h>

#include <fstream>

#include "fuzz/target.h"
#include "support/support.h"

namespace inferry::fuzz {
namespace {

class FuzzTargets : public testing::Test {
 protected:
  void SetUp() override { confine_to(root / "scratch"); }
  void TearDown() override { fs::remove_all(root); }

  const fs::path root = fs::temp_directory_path() / ("inferry-fuzz-" + std::to_string(getpid()));
  const test::LogCapture log;
};

TEST_F(FuzzTargets, AcceptTheirSeeds) {
  ASSERT_FALSE(targets().empty());
  for (const auto& entry : targets()) {
    for (const std::string& seed : entry.second.seeds())
      EXPECT_EQ(test::error_of([&] { entry.second.run(seed); }), "nothing was thrown") << entry.first << seed;
  }
  EXPECT_THAT(log.lines(), testing::Each(testing::Not(testing::HasSubstr("passed over"))));
}

TEST_F(FuzzTargets, FindNothingOneStepFromTheirSeeds) {
  for (const auto& [name, target] : targets()) {
    for (const std::string& seed : target.seeds()) {
      for (unsigned step = 0; step < 100; ++step) {
        SCOPED_TRACE(fmt::format("{}, step {}", name, step));
        try {
          target.run(target.mutate != nullptr ? target.mutate(seed, step)
                                              : seed.substr(0, seed.size() * step / 100));
        } catch (const Error&) {
          // Any other exception fails the test.
        }
      }
    }
  }
}

TEST_F(FuzzTargets, OpenNoFileOutsideTheScratchFolder) {
  std::ofstream(root / "labels.txt") << "cat\ndog\n";
  for (const std::string& path : {(root / "labels.txt").string(), std::string("../labels.txt")}) {
    EXPECT_THAT(test::error_of([&] { targets().at("recipe").run("labels = '" + path + "'"); }),
                testing::HasSubstr("permission denied"));
  }
}

}  // namespace
}  // namespace inferry::fuzz
