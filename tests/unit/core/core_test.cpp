#include <sched.h>
#include <unistd.h>

#include "io/cgroup.h"
#include "io/cpu_budget.h"
#include "io/files.h"
#include "support/support.h"

namespace inferry::test {
namespace {

class Cgroup : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }
  const fs::path root = fs::temp_directory_path() / ("inferry-cgroup-" + std::to_string(getpid()));
};

TEST_F(Cgroup, Version2TakesTheTightestQuotaOnTheWayUp) {
  write_file(root / "proc/self/cgroup", "0::/pod/box\n");
  write_file(root / "sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota(root), std::nullopt);
  write_file(root / "sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  write_file(root / "sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_quota(root), 2.5);
}

TEST_F(Cgroup, Version1IsReadToo) {
  write_file(root / "proc/self/cgroup", "5:memory:/box\n4:cpu,cpuacct:/box\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota(root), 1.5);
}

TEST_F(Cgroup, SpareMemoryIsTheLimitLessWhatIsInUse) {
  const fs::path groups = root / "sys/fs/cgroup";
  write_file(root / "proc/self/cgroup", "0::/slice/unit\n");
  write_file(groups / "slice/memory.max", "max\n");
  EXPECT_EQ(cgroup_spare_bytes(root), std::nullopt);
  write_file(groups / "slice/unit/memory.max", "1000\n");
  write_file(groups / "slice/unit/memory.current", "900\n");
  write_file(groups / "slice/unit/memory.stat", "anon 700\ninactive_file 150\nactive_file 50\n");
  EXPECT_EQ(cgroup_spare_bytes(root), 250);

  write_file(root / "proc/self/cgroup", "5:memory:/box\n4:cpu,cpuacct:/box\n");
  write_file(groups / "memory/memory.limit_in_bytes", "500\n");
  write_file(groups / "memory/memory.usage_in_bytes", "400\n");
  write_file(groups / "memory/memory.stat", "inactive_file 1\ntotal_inactive_file 20\n");
  EXPECT_EQ(cgroup_spare_bytes(root), 120);
}

TEST(CpuBudget, FollowsAffinity) {
  cpu_set_t before;
  cpu_set_t one;
  ASSERT_EQ(sched_getaffinity(0, sizeof(before), &before), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  EXPECT_EQ(cpu_budget(), 1);
  sched_setaffinity(0, sizeof(before), &before);
}

TEST(Float16, EveryValueSurvivesARoundTripAndTiesGoToEven) {
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    const float value = Float16{static_cast<std::uint16_t>(bits)}.to_float();
    ASSERT_TRUE(std::isnan(value) ? std::isnan(Float16::from(value).to_float())
                                  : Float16::from(value).bits == bits)
        << bits;
  }
  EXPECT_EQ(Float16::from(1).bits, 0x3C00);
  EXPECT_EQ(Float16::from(2049).to_float(), 2048);
  EXPECT_EQ(Float16::from(2051).to_float(), 2052);
  EXPECT_TRUE(std::isinf(Float16::from(65520).to_float()));
}

TEST(ResultJson, KeepsUsersTextAsText) {
  const Result result{
      .source = "a\"b\n\xFF", .runtime = "x:y", .task = TaskKind::classify, .classes = {{"\\é", 3, 0.5F}}};
  EXPECT_EQ(result.to_json(), R"({"source": "a\"b\u000a�", "frame": 0, "time": 0.0, "runtime": "x:y", )"
                              R"("classes": [{"label": "\\é", "class": 3, "score": 0.5}]})");
}

}  // namespace
}  // namespace inferry::test
