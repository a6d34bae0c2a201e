#pragma once

#include <string>
#include <vector>

#include <array>
#include "analysis/report/call_tree.h"

namespace reperf {

enum class SortKey : u8 { comm, pid, dso, symbol, cpu, cgroup, source_line, source_file };

/// Which events share a table, each with columns of its own.
enum class Grouping : u8 {
  none,
  /// Those that were recorded as a group.
  recorded,
  /// The same, but all events if the recording has no groups.
  forced,
};

struct HistogramOptions {
  std::vector<SortKey> keys{SortKey::comm, SortKey::dso, SortKey::symbol};
  SampleFilter filter;
  /// Callers get rows too, and each row a total that includes its callees. The filter's binaries
  /// and symbols then select rows, not samples.
  bool children = false;
  /// Percentages are of the samples that passed the filters, not of all.
  bool relative = false;

  Grouping grouping = Grouping::recorded;

  /// Each row's own period is also split by privilege level.
  bool by_mode = false;
  bool call_trees = false;
  ChainOrder order = ChainOrder::callee;
  double min_branch_percent = 0.5;

  [[nodiscard]] SourceGrain grain() const {
    if (sorts_by(SortKey::source_line)) return SourceGrain::line;
    return sorts_by(SortKey::source_file) ? SourceGrain::file : SourceGrain::function;
  }

  [[nodiscard]] bool sorts_by(SortKey key) const {
    return std::find(keys.begin(), keys.end(), key) != keys.end();
  }
};

/// What one event contributes to a row.
struct Figures {
  Weight self;
  /// With callees, if the options ask for them; otherwise the same as `self.period`.
  u64 total_period = 0;
};

/// Only the members that the sort keys select have meaning.
struct Row {
  /// An index into the histogram's `comms`.
  u32 comm = 0;
  Tid tid = Tid::none;
  Cpu cpu = Cpu::any;
  CommId cgroup = CommId::none;
  Place place;
  /// For the histogram's first event.
  Figures figures;
  /// Where its figures for further events start in the histogram's `further_figures`.
  u32 further = 0;
  /// The longest chain in the row's call tree.
  u32 depth = 0;
  /// An index into the histogram's `trees`; the first tree is empty.
  u32 tree = 0;
  /// An index into the histogram's `mode_periods`.
  u32 modes = 0;
};

/// The samples of one event, or of a group of them, summed by the sort keys.
struct Histogram {
  EventSpan events;
  /// What percentages are of, for each of the events.
  std::vector<Weight> totals;
  /// Heaviest first.
  LargeVector<Row> rows;
  std::vector<Figures> further_figures;
  std::vector<std::string> comms;
  /// Of the first event, by CpuMode; empty unless the options ask for it.
  std::vector<std::array<u64, 8>> mode_periods;
  /// Of the first event only.
  std::vector<std::vector<CallNode>> trees{{}};
  /// Branches lighter than this are left out of the trees.
  u64 min_branch_period = 0;

  [[nodiscard]] const Figures& figures(const Row& row, u32 member) const {
    return member == 0 ? row.figures : further_figures[row.further + member - 1];
  }
};

/// The details that a profile must keep for such histograms.
ProfileOptions profile_options_for(const HistogramOptions& options);

/// A histogram for each event or group that has samples.
std::vector<Histogram> build_histograms(const Session& session, const Profile& profile,
                                        const HistogramOptions& options);

}  // namespace reperf
