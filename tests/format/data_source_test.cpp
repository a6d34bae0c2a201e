#include <gtest/gtest.h>
#include <linux/perf_event.h>

#include "format/records/samples/data_source.h"
#include "format/records/samples/register_names.h"

namespace reperf {
namespace {

TEST(DataSource, NamesEachPartOfAnAccess) {
  const DataSource access(PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVLNUM, RAM) |
                          PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(HOPS, 1) |
                          PERF_MEM_S(SNOOP, HITM) | PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, MISS) |
                          PERF_MEM_S(LOCK, LOCKED));
  EXPECT_EQ(access.operation_name(), "LOAD");
  EXPECT_EQ(access.level_name(), "Remote node, same socket RAM hit");
  EXPECT_EQ(access.snoop_name(), "HitM");
  EXPECT_EQ(access.tlb_name(), "L2 miss");
  EXPECT_EQ(access.lock_name(), "Yes");
  EXPECT_EQ(access.blocked_name(), "N/A");
}

TEST(RegisterNames, FollowTheBitsOfTheMask) {
  EXPECT_EQ(register_names("x86_64")[8], "IP");
  EXPECT_EQ(register_names("aarch64")[32], "pc");
  EXPECT_EQ(register_names("vax"), std::vector<std::string>(64, "unknown"));
}

}  // namespace
}  // namespace reperf
