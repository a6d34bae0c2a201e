#pragma once

#include <string>
#include <vector>

#include "base/replacing_file.h"

namespace reperf {

/// What becomes of a file that already has the output's name.
enum class EarlierOutput : u8 { replaced, kept_as_old };

/// Call it before writing anything that is made from recordings. `output` and `recordings` are as
/// the user gave them, with "-" for standard output and input; a live run has no recordings.
///
/// Throws if the output would overwrite one of them, by any name, link or redirection. Returns the
/// mode for a new file, which lets nobody read it who may not read them all. From then on, a
/// signal that ends the program also removes any TemporaryName.
mode_t guard_output(const std::string& output, const std::vector<std::string>& recordings,
                    EarlierOutput earlier = EarlierOutput::replaced);

/// Only that last effect, and only while it lives: the pager and the screen handle those signals
/// only if nothing else does.
class CleanupOnSignals {
 public:
  CleanupOnSignals();
  CleanupOnSignals(const CleanupOnSignals&) = delete;
  CleanupOnSignals& operator=(const CleanupOnSignals&) = delete;
  ~CleanupOnSignals();

 private:
  std::vector<int> signals_;
};

}  // namespace reperf
