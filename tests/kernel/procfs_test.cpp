#include "kernel/machine/procfs.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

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

TEST(BusyThreads, AreToldFromSleepingOnesWhateverTheirNames) {
  const Pid pid{::getpid()};
  std::promise<Tid> started;
  std::promise<void> released;
  const std::jthread sleeper([&] {
    ::pthread_setname_np(::pthread_self(), "a) R (b");
    started.set_value(Tid{::gettid()});
    released.get_future().wait();
  });
  const Task sleeping{pid, started.get_future().get()};
  for (int look = 0; look < 5000 && cpu_time_if_busy(sleeping); ++look) ::usleep(1000);
  EXPECT_FALSE(cpu_time_if_busy(sleeping));
  released.set_value();
  if (::access("/proc/self/schedstat", R_OK) != 0) GTEST_SKIP() << "the kernel keeps no schedstat";
  EXPECT_TRUE(cpu_time_if_busy({pid, Tid{::gettid()}}));
}

}  // namespace
}  // namespace reperf
