#pragma once

#include <cmath>
#include <set>

#include "analysis/report/table/histogram.h"
#include "analysis/sharing/sharing_verdict.h"
#include "base/strings/word_table.h"

namespace reperf {

/// What tells the rows of a line apart, besides their offset.
enum class RowField : u8 { pid, tid, instruction, binary };
inline constexpr auto kRowFields = word_table<RowField>("field", {{"pid", RowField::pid},
                                                                  {"tid", RowField::tid},
                                                                  {"iaddr", RowField::instruction},
                                                                  {"dso", RowField::binary}});

struct SharingOptions {
  Contention contention = Contention::all_hitms;
  u64 line_size = 64;
  /// That size is of two lines, which some processors prefetch together.
  bool is_doubled = false;
  std::vector<RowField> fields{RowField::instruction};
  /// Without this, a line needs a thousandth of all contended loads.
  bool all_lines = false;
  bool source_lines = true;
  /// Where the recording has them.
  bool call_chains = true;
  ChainOrder order = ChainOrder::callee;
  double min_branch_percent = 0.5;
  SampleFilter filter;
  ChainOptions chains;

  [[nodiscard]] bool has(RowField field) const {
    return std::ranges::find(fields, field) != fields.end();
  }
};

struct MeanCycles {
  u64 cycles = 0;
  u64 samples = 0;

  [[nodiscard]] u64 mean() const {
    return samples == 0 ? 0
                        : std::llrint(static_cast<double>(cycles) / static_cast<double>(samples));
  }
};

/// The accesses that were made from one NUMA node.
struct NodeAccesses {
  std::set<Cpu> cpus;
  u64 contended = 0;
  u64 stores = 0;
};

struct AccessSums {
  AccessCounts counts;
  /// The two kinds of contended loads (peers' hits, if those are what counts), and other loads.
  MeanCycles remote;
  MeanCycles local;
  MeanCycles other_loads;
  std::map<i32, NodeAccesses> by_node;
  /// Where the line has been in memory.
  std::set<u64> physical_lines;
  std::set<u64> memory_nodes;
};

/// A row of perf's Pareto table. Of its fields, only those that the options name are of all its
/// accesses.
struct LineRow {
  u64 offset = 0;
  Task task;
  std::string thread_name;
  Address instruction{};
  /// As in "[.] main".
  std::string symbol;
  std::string binary;
  std::string source_line;
  AccessSums sums;
  /// Its tree is in the line's `chains`.
  Row callers;
};

/// What lies at one offset of a line, and who uses it.
struct LineVariable {
  u64 offset = 0;
  /// As in "stats+0x8"; or else the mapping, as in "[heap]".
  std::string name;
  AccessCounts counts;
  size_t threads = 0;
  /// Functions, the busiest first.
  std::vector<std::string> writers;
  std::vector<std::string> readers;
};

struct SharedLine {
  Address address{};
  /// The program, library or mapping that holds it.
  std::string binary;
  /// None if it is the kernel's, or in a shared mapping.
  Pid pid = Pid::none;
  AccessSums sums;
  SharingVerdict verdict;
  std::vector<LineRow> rows;
  std::vector<LineVariable> variables;
  /// Only its total and its trees are set.
  Histogram chains;
};

/// All that `c2c report` shows.
struct SharingReport {
  AccessCounts totals;
  /// Of `lines`.
  AccessCounts on_lines;
  /// The most contended first.
  std::vector<SharedLine> lines;
  std::vector<std::string> events;
  /// The NUMA nodes that have CPUs.
  std::set<i32> nodes;
  /// It names the frames of the lines' chains.
  Profile stacks;
};

SharingReport find_shared_lines(Session& session, const SharingOptions& options);

}  // namespace reperf
