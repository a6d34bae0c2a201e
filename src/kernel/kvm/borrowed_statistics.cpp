#include "kernel/kvm/borrowed_statistics.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "kernel/kvm/vm_search.h"

namespace reperf {
namespace {

constexpr std::string_view kStatisticsLinkPrefix = "anon_inode:kvm-vcpu-stats:";

bool leads_to_statistics(std::string_view process, int fd, VcpuId vcpu) {
  std::array<char, 64> link{};
  const ssize_t length =
      ::readlink(formatted("/proc/{}/fd/{}", process, fd).c_str(), link.data(), link.size());
  return length > 0 && std::string_view(link.data(), static_cast<size_t>(length)) ==
                           formatted("{}{}", kStatisticsLinkPrefix, raw(vcpu));
}

}  // namespace

std::optional<bool> is_same_file(Pid first, int first_fd, Pid second, int second_fd) {
  const long order = ::syscall(SYS_kcmp, raw(first), raw(second), KCMP_FILE, first_fd, second_fd);
  if (order < 0 && errno != EBADF && errno != ESRCH) return std::nullopt;
  return order == 0;
}

void BorrowedStatistics::borrow(const std::map<VcpuId, size_t>& vcpus) {
  // Security modules log each refusal.
  if (refused_) return;
  for (const auto& [original, vcpu] : numbered_descriptors(monitor_, kStatisticsLinkPrefix)) {
    const auto wanted = vcpus.find(vcpu);
    if (wanted == vcpus.end() || copies_.count(vcpu) >= wanted->second) continue;
    const auto [first, last] = copies_.equal_range(vcpu);
    if (std::any_of(first, last, [fd = original](auto& own) { return own.second.original == fd; }))
      continue;

    UniqueFd copy(static_cast<int>(::syscall(SYS_pidfd_getfd, process_, original, 0)));
    if (!copy && Shortage::is(errno)) throw Shortage("cannot open a vCPU's statistics", errno);
    if (!copy && errno != EBADF && errno != ESRCH) {
      refused_ = true;
      return;
    }
    // The monitor may have given that number to another file meanwhile, which we must not read.
    if (!copy || !leads_to_statistics("self", copy.get(), vcpu)) continue;
    if (auto statistics = VcpuStatistics::open(std::move(copy)))
      copies_.emplace(vcpu, Copy{original, std::move(*statistics)});
  }
}

bool BorrowedStatistics::is_orphan(VcpuId vcpu, const Copy& copy) const {
  const auto same = is_same_file(monitor_, copy.original, Pid{::getpid()}, copy.statistics.fd());
  return same ? !*same : !leads_to_statistics(std::to_string(raw(monitor_)), copy.original, vcpu);
}

bool BorrowedStatistics::has_orphans() const {
  return std::ranges::any_of(
      copies_, [this](const auto& entry) { return is_orphan(entry.first, entry.second); });
}

void BorrowedStatistics::close_orphans() {
  std::erase_if(copies_,
                [this](const auto& entry) { return is_orphan(entry.first, entry.second); });
}

VmCounts BorrowedStatistics::read(VcpuId vcpu, size_t count) {
  if (copies_.count(vcpu) != count) return {};
  VmCounts counts = VmCounts::zeros();
  for (auto [copy, last] = copies_.equal_range(vcpu); copy != last; ++copy)
    counts += copy->second.statistics.read();
  return counts;
}

}  // namespace reperf
