#pragma once

// The values of the keys `vm` and `vcpu`. Neither is known before the records have been skimmed.

#include "analysis/keys/keys.h"

namespace reperf {

class TaskHistory;

/// The number is the monitor's pid, or -1 for "[host]". The text is the VM's name. It ends in
/// " (PID)" if another VM has that name too, or if the process's name has to stand in.
Label vm_label(const TaskHistory& history, Pid pid);
/// That text without the pid, by which the VMs of two recordings match.
std::string bare_vm_name(const KeyValue& value);

/// "3" if the thread's name or the recorder tells the number, and "~3" if that is only the place of
/// the thread among the VM's vCPU threads. Its other threads are "[monitor]", or "[unknown]" if
/// some vCPU's thread was never found. The rest are "[host]".
Label vcpu_label(const TaskHistory& history, Pid pid, Tid tid);

}  // namespace reperf
