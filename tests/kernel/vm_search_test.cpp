#include "kernel/kvm/vm_search.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/files/file.h"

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
  EXPECT_EQ(guest_of("/usr/bin/kvm -id 100 -name mail,debug-threads=on"), "mail");
  EXPECT_EQ(guest_of("/usr/bin/kvm -id 100"), "100");
  EXPECT_EQ(guest_of("lkvm run --name=a,b"), "a,b");
  EXPECT_EQ(guest_of("crosvm run --name termina vmlinux"), "termina");
  EXPECT_EQ(guest_of("cloud-hypervisor --api-socket path=/run/ch/web.sock"), "web");
  EXPECT_EQ(guest_of("cloud-hypervisor --api-socket fd=3"), "");
}

TEST(Monitors, AreKnownByTheirDescriptors) {
  const Pid self{::getpid()};
  const UniqueFd kvm(::open("/dev/kvm", O_RDWR | O_CLOEXEC));
  EXPECT_FALSE(holds_vm(self));
  const UniqueFd vm(kvm ? ::ioctl(kvm.get(), KVM_CREATE_VM, 0) : -1);
  if (!vm) GTEST_SKIP() << "no VM can be made here";
  const UniqueFd vcpu(::ioctl(vm.get(), KVM_CREATE_VCPU, 3));
  EXPECT_TRUE(holds_vm(self));
  EXPECT_EQ(vcpu_descriptors(self), (std::map<int, VcpuId>{{vcpu.get(), VcpuId{3}}}));
  EXPECT_EQ(std::ranges::count(running_vms(), self, &VmIdentity::pid), 1);
}

}  // namespace
}  // namespace reperf
