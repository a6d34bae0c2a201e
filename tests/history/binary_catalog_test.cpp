#include <gtest/gtest.h>

#include "history/binaries/binary_catalog.h"

namespace reperf {
namespace {

TEST(BinaryCatalog, ForgetsOnlyTheFileThatANoteTakesBack) {
  const Recording recording;
  BinaryCatalog catalog(recording, {});
  const BuildId id(Bytes(std::string_view("12345678901234567890")));
  const auto id_of = [&](u64 inode) {
    const MmapRecord mmap{.pid = Pid{1}, .length = 1, .file = {.inode = inode}, .path = "/program"};
    return catalog.describe(mmap, {Timestamp{9}}).region.binary->identity().build_id;
  };
  catalog.add_mapped_file({"/program", {.inode = 1}, Timestamp{1}, id});
  catalog.add_mapped_file({"/program", {.inode = 2}, Timestamp{1}, id});
  catalog.add_mapped_file({"/program", {.inode = 1}, kEndOfTime.time, {}});
  EXPECT_TRUE(id_of(1).empty());
  EXPECT_EQ(id_of(2), id);
  catalog.add_mapped_file({"/program", {.inode = 1}, Timestamp{5}, id});
  EXPECT_EQ(id_of(1), id);
}

}  // namespace
}  // namespace reperf
