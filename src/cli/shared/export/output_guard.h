#pragma once

#include <string>
#include <vector>

#include "base/files/replacing_file.h"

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

/// Throws if the file could not be written, so that a long run does not end with nowhere to put its
/// result. It leaves nothing behind.
void check_output_writable(const std::string& output, mode_t mode);

/// Replaces a file that anyone may read, atomically.
void write_public_file(const std::string& path, std::string_view text);

/// From now on, a write beyond `ulimit -f` is an error, which leaves no part of the file behind.
/// By default, SIGXFSZ would end the program.
void fail_on_file_size_limit();

/// While it lives, a signal that ends the program removes any TemporaryName. Unlike `guard_output`,
/// it gives the signals back, since the pager and the screen take only those that have no handler.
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
