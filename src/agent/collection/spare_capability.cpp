#include "agent/collection/spare_capability.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "kernel/opening/event_grid.h"

namespace reperf {

void give_up_spare_admin_capability() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::geteuid() == 0 || ::syscall(SYS_capget, &header, sets.data()) != 0) return;
  for (const unsigned capability : {CAP_SYS_ADMIN, CAP_PERFMON, CAP_CHECKPOINT_RESTORE}) {
    if ((sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) == 0) return;
  }
  constexpr u32 kAdmin = CAP_TO_MASK(CAP_SYS_ADMIN);
  auto& word = sets[CAP_TO_INDEX(CAP_SYS_ADMIN)];
  word.effective &= ~kAdmin;
  if (::syscall(SYS_capset, &header, sets.data()) != 0) return;

  EventAttr attr{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
  attr.set(AttrFlag::disabled);
  if (UniqueFd(open_on_own_thread(attr))) {
    word.permitted &= ~kAdmin;
    word.inheritable &= ~kAdmin;
  } else {
    word.effective |= kAdmin;
  }
  ::syscall(SYS_capset, &header, sets.data());
}

}  // namespace reperf
