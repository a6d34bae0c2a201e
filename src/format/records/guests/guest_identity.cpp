#include "format/records/guests/guest_identity.h"

#include "base/strings/text.h"

namespace reperf {

bool is_vcpu_tracepoint(std::string_view event) {
  return take_until(event, ':').starts_with("kvm") &&
         is_one_of(take_until(event, ':'),
                   "kvm_entry kvm_exit kvm_enter kvm_userspace_exit kvm_mmio kvm_pio "
                   "kvm_guest_enter kvm_guest_exit kvm_s390_sie_enter kvm_s390_sie_exit");
}

}  // namespace reperf
