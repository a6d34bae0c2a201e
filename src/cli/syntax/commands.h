#pragma once

#include "cli/syntax/options.h"

namespace reperf {

/// Each takes the words after its name and returns the exit status.
int run_annotate(const Arguments& arguments);
int run_diff(const Arguments& arguments);
int run_export(const Arguments& arguments);
int run_top(const Arguments& arguments);
int run_archive(const Arguments& arguments);
int run_buildid_cache(const Arguments& arguments);
int run_inject(const Arguments& arguments);
int run_buildid_list(const Arguments& arguments);
int run_evlist(const Arguments& arguments);
int run_kvm(const Arguments& arguments);
int run_latency(const Arguments& arguments);
int run_list(const Arguments& arguments);
int run_record(const Arguments& arguments);
int run_report(const Arguments& arguments);
int run_script(const Arguments& arguments);
int run_stat(const Arguments& arguments);
int run_test(const Arguments& arguments);

class StatOutput;
/// `output` has the options that stood before the word "report".
int run_stat_report(const Arguments& arguments, StatOutput& output);

/// Runs the command that the first word names, and reports its errors.
int run_command_line(std::string_view program, const Arguments& arguments);

}  // namespace reperf
