#pragma once

#include <map>
#include "cli/syntax/options.h"
#include "kernel/events/tracefs.h"
#include "symbols/finding/guest_files.h"

namespace reperf {

/// The options that stand between `kvm` and its own command.
struct KvmContext {
  bool host = true;
  bool guests = false;
  GuestOptions guest_files;
  /// What `-i` and `-o` default to.
  std::string input = "perf.data";
  std::string output = "perf.data";
};

/// --guestkallsyms and its kin.
OptionTable guest_file_options(GuestOptions& files);

/// The commands that `kvm` runs in its own way.
int run_report_in(const KvmContext& context, const Arguments& arguments);
int run_buildid_list_in(const KvmContext& context, const Arguments& arguments);
int run_top_in(const KvmContext& context, const Arguments& arguments);
int run_diff_in(const KvmContext& context, const Arguments& arguments);
int run_export_in(const KvmContext& context, const Arguments& arguments);
int run_kvm_stat(const KvmContext& context, const Arguments& arguments);

/// Tracepoints for `record` to take besides those that the user names, and what to do with the
/// samples that each event had.
struct RecordPreset {
  std::function<std::string(const Tracefs&)> events;
  std::function<void(const std::map<std::string, u64>& samples)> review;
};
int run_record_in(const KvmContext& context, const Arguments& arguments,
                  const RecordPreset& preset = {});

}  // namespace reperf
