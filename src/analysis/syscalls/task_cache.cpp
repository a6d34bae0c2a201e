#include "analysis/syscalls/task_cache.h"

#include "history/address_space.h"
#include "symbols/binary.h"

namespace reperf {
namespace {

constexpr Address kEndOf32Bits{u64{1} << 32};

/// Finds the latest of the pages that the kernel maps at each exec. Those of earlier programs stay
/// in the tree.
void find_latest_vdso(const RegionNode* node, Address below, RecordTime moment,
                      const Region*& latest) {
  for (; node != nullptr; node = node->left) {
    const Region& region = node->region;
    if (region.start >= below) continue;
    find_latest_vdso(node->right, below, moment, latest);
    if (region.binary == nullptr || region.mapped > moment) continue;
    const BinaryIdentity& binary = region.binary->identity();
    if ((binary.kind == BinaryKind::vdso || binary.path == "[sigpage]") &&
        (latest == nullptr || latest->mapped < region.mapped))
      latest = &region;
  }
}

/// A sample says so only if it has user registers, but every recording has mappings: the vdso lies
/// below 4 GiB in a 32-bit program, and far above in any other.
bool runs_32_bit_program(const RegionNode* regions, RecordTime moment) {
  const Region* vdso = nullptr;
  find_latest_vdso(regions, kEndOf32Bits, moment, vdso);
  if (vdso == nullptr) return false;
  find_latest_vdso(regions, Address{~u64{0}}, moment, vdso);
  return vdso->start < kEndOf32Bits;
}

}  // namespace

CallingTask CallingTasks::look_up(const TaskHistory& history, Task task, RecordTime moment) {
  const TaskView view = history.view(task.pid, task.tid, moment);
  return {task, view.comm, runs_32_bit_program(view.user_regions, moment), view.valid};
}

}  // namespace reperf
