#include "io/plugins/load_failure.h"

#include <gmock/gmock.h>

namespace inferry {
namespace {

TEST(LoadFailure, AnOldSystemIsNamedWithItsCure) {
  const Platform jetpack5{true, "2.31"};
  EXPECT_EQ(
      explain_old_system("/lib/aarch64-linux-gnu/libc.so.6: version `GLIBC_2.34' not found (required by "
                         "/opt/my (old) tools/libopenvino.so.2651)",
                         jetpack5),
      "this system's glibc 2.31 is too old for libopenvino.so.2651, which asks for GLIBC_2.34; upgrade "
      "the system to Ubuntu 22.04, Debian 12 or later");
  EXPECT_EQ(
      explain_old_system("libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by libtbb.so)",
                         {false, "2.36"}),
      "this system's libstdc++ is too old for libtbb.so, which asks for GLIBCXX_3.4.32; upgrade the system");
  EXPECT_FALSE(explain_old_system("libtbb.so: version `TBB_12' not found (required by a.so)", jetpack5));
  EXPECT_FALSE(explain_old_system("a.so: file too short", jetpack5));
}

TEST(LoadFailure, AWheelIsTheCureOnlyWhereItWouldLoad) {
  EXPECT_EQ(cure_by_wheel("pip", {false, "2.31"}), "pip");
  EXPECT_EQ(cure_by_wheel("pip", {true, "2.34"}), "pip");
  EXPECT_EQ(cure_by_wheel("pip", {true, "2.31"}),
            "its maker's build for arm64 needs glibc 2.34, and this system has 2.31; upgrade the system to "
            "Ubuntu 22.04, Debian 12 or later");
}

}  // namespace
}  // namespace inferry
