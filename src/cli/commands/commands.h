#pragma once

#include "cli/shared/kvm_context.h"
#include "cli/syntax/command.h"

namespace reperf {

/// The top of the command tree.
std::vector<Subcommand> top_level_commands();

/// The command at the top that has this name. Throws Error if there is none.
Subcommand top_level_command(std::string_view name);

// Each is in the file of its name. Those that take a context are also subcommands of `kvm`.
Command agent_command();
Command annotate_command();
Command archive_command();
Command buildid_cache_command();
Command buildid_list_command(const KvmContext& context);
Command c2c_command();
Command compare_command();
Command config_command();
Command data_command();
Command diff_command(const KvmContext& context);
Command evlist_command();
Command export_command(const KvmContext& context);
Command fleet_command();
Command help_command();
Command inject_command();
Command kallsyms_command();
Command kvm_command();
Command kvm_kallsyms_command();
Command kvm_stat_command(const KvmContext& context);
Command latency_command();
Command list_command();
Command lock_command();
Command mem_command();
Command probe_command();
Command record_command(const KvmContext& context);
Command report_command(const KvmContext& context);
Command sched_command();
Command script_command();
Command stat_command(const KvmContext& context);
Command test_command();
Command top_command(const KvmContext& context);
Command trace_command();
Command version_command();

}  // namespace reperf
