// What the RKNN backend concludes from a board's files.
#include <gmock/gmock.h>

#include "rknn/board.h"
#include "support/scratch_file.h"

namespace inferry::rknn {
namespace {

using testing::HasSubstr;

TEST(RknnBoard, FindsTheChipAndTheDriversNode) {
  using namespace std::string_view_literals;
  const backends::ScratchFile scratch("root");
  const fs::path& root = scratch.path();
  const auto write = [&](const char* name, std::string_view text) {
    create_folders((root / name).parent_path());
    write_file(root / name, text);
  };
  EXPECT_FALSE(Board::detect(root).is_seen);

  write("proc/device-tree/compatible", "radxa,rock-5a\0rockchip,rk3588s\0"sv);
  EXPECT_EQ(Board::detect(root).cores(), 3);
  EXPECT_THAT(Board::detect(root).driver_problem, HasSubstr("no rknpu driver"));

  for (const auto& [node, driver] :
       {std::pair{"renderD128", "panthor"}, {"card1", "RKNPU"}, {"renderD129", "RKNPU"}}) {
    create_folders(root / "sys/class/drm" / node / "device");
    fs::create_symlink(fs::path("../drivers") / driver, root / "sys/class/drm" / node / "device/driver");
  }
  EXPECT_THAT(Board::detect(root).driver_problem, HasSubstr("dev/dri/renderD129 is missing"));

  write("dev/dri", "");  // Root may open anything, but not a file below a file.
  EXPECT_THAT(Board::detect(root).driver_problem, HasSubstr("usermod"));

  fs::remove(root / "dev/dri");
  write("dev/dri/renderD129", "");
  EXPECT_EQ(Board::detect(root).driver_problem, "");
}

}  // namespace
}  // namespace inferry::rknn
