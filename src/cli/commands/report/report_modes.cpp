#include "cli/commands/report/report_modes.h"

#include "analysis/keys/block_keys.h"
#include "base/strings/formatted.h"
#include "format/records/samples/branches.h"

namespace reperf {
namespace {

std::vector<const Key*> keys_named(std::string_view names) {
  return parse_sort_keys(names, {}).list;
}

std::vector<const Key*> further_memory_keys(u64 fields) {
  std::vector<const Key*> keys = keys_named("phys_daddr,data_page_size");
  std::erase_if(keys, [&](const Key* key) { return (key->needs & fields) == 0; });
  return keys;
}

std::vector<const Key*> usual_memory_keys(const ReportModes& modes, const Recording& recording) {
  std::vector<const Key*> keys =
      keys_named(modes.only_stores
                     ? "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"
                     : "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,"
                       "local_ins_lat,local_p_stage_cyc");
  std::erase_if(keys, [&](const Key* key) {
    return key->needs != 0 && !recording.events.samples(key->needs);
  });
  return keys;
}

/// As in perf, copies of stacks show that the user wants call graphs.
bool is_recording_of_branches(const Recording& recording) {
  const auto& events = recording.events;
  const auto has_branches = [](const RecordedEvent& event) {
    return has_last_branches(event.attr);
  };
  return std::any_of(events.begin(), events.end(), has_branches) &&
         !events.samples(PERF_SAMPLE_STACK_USER) &&
         std::all_of(events.begin(), events.end(), [&](const RecordedEvent& event) {
           return has_branches(event) || event.attr.is_dummy() || may_be_hardware_trace(event.attr);
         });
}

void check_branches(const Recording& recording) {
  if (recording.events.samples(PERF_SAMPLE_BRANCH_STACK)) return;
  throw Error(formatted("'{}' does not say which branches were taken", recording.name),
              "Record again with -b.");
}

}  // namespace

OptionTable ReportModes::options() {
  return {
      flag("mem-mode", "Show memory accesses, weighed by their latency", memory),
      flag("b,branch-stack",
           "Count branches, not samples (default if they were recorded; --no-branch-stack)",
           branches),
      flag("branch-history", "Show the branches that led to each line, as text", branch_history),
      flag("total-cycles", "Show the cycles of the code between two branches, as text", blocks),
  };
}

void ReportModes::check_accesses(const Recording& recording) const {
  if (!recording.events.samples(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)) {
    throw Error(formatted("'{}' does not describe memory accesses", recording.name),
                "Record again with 'reperf mem record', or with 'reperf record -d'.");
  }
  SortKeys{further_memory_keys(further_fields)}.check_against(recording);
}

SortKeys ReportModes::keys(const SortOptions& sort, std::vector<const Key*> usual,
                           const Recording& recording, bool wants_samples) const {
  if (blocks) {
    if (sort.given() || memory || branch_history || branches == false)
      throw Error(
          "--total-cycles has rows and columns of its own",
          "Leave out --sort, --fields, --mem-mode, --branch-history and --no-branch-stack.");
    check_branches(recording);
    return keys_for_blocks();
  }
  const bool by_branch = sort.keys(usual).weighing == Weighing::branches;
  if (by_branch && branches == false)
    throw Error("--sort names a key of branches", "Leave out --no-branch-stack.");
  const bool named_branches = by_branch || branches == true;
  if ((memory && branch_history) || ((memory || branch_history) && named_branches)) {
    throw Error("a report shows one of memory accesses, branches and the branch history",
                "Ask for each on its own. -b and the keys of branches go together.");
  }
  if (named_branches || branch_history) check_branches(recording);
  if (branch_history) return sort.keys(keys_named("srcline,sym,dso"));
  if (memory) {
    check_accesses(recording);
    SortKeys keys = sort.keys(usual_memory_keys(*this, recording));
    for (const Key* key : further_memory_keys(further_fields)) keys = keys.with({key});
    keys.weighing = Weighing::latencies;
    return keys;
  }
  if (!named_branches &&
      (branches || wants_samples || sort.given() || !is_recording_of_branches(recording)))
    return sort.keys(std::move(usual));
  return keys_for_branches(sort);
}

SortKeys keys_for_branches(const SortOptions& sort) {
  SortKeys keys = sort.keys(keys_named("comm,dso_from,symbol_from,symbol_to,cycles"));
  keys.weighing = Weighing::branches;
  return keys;
}

}  // namespace reperf
