#pragma once

#include <string>

namespace reperf {

/// While it lives, the cores' counters stand still in system management mode, but APERF goes on.
/// This is Intel's freeze_on_smi, which holds for the whole machine.
class SmiFreeze {
 public:
  /// Throws Error if the processor cannot do that, or this user may not ask for it.
  SmiFreeze();
  SmiFreeze(const SmiFreeze&) = delete;
  SmiFreeze& operator=(const SmiFreeze&) = delete;
  ~SmiFreeze();

 private:
  /// The switch, if it was off before.
  std::string changed_;
};

}  // namespace reperf
