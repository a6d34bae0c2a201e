#include "kernel/procfs.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace reperf {
namespace {

std::string guest_of(std::string words) {
  std::replace(words.begin(), words.end(), ' ', '\0');
  return guest_name_in(words);
}

TEST(GuestNames, ComeFromTheMonitorsArguments) {
  EXPECT_EQ(guest_of("qemu-system-x86_64 -m 4G -name web -smp 2"), "web");
  EXPECT_EQ(guest_of("qemu-kvm -name guest=db,,eu,debug-threads=on"), "db,eu");
  EXPECT_EQ(guest_of("qemu-kvm --name debug-threads=on,guest=db"), "db");
  EXPECT_EQ(guest_of("/usr/bin/firecracker --id fn-7"), "fn-7");
  EXPECT_EQ(guest_of("qemu-kvm -name debug-threads=on"), "");
  EXPECT_EQ(guest_of("qemu-kvm --id 7 -name"), "");
}

}  // namespace
}  // namespace reperf
