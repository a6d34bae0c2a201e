#include "analysis/sharing/shared_lines.h"

#include "analysis/keys/address_labels.h"
#include "analysis/sharing/line_variables.h"
#include "base/strings/formatted.h"
#include "format/files/features/memory_nodes.h"

namespace reperf {
namespace {

constexpr u64 kLeastShareOfLine = 1000;

using LineAccesses = std::span<const Access>;

/// Higher ranks are shown first.
std::pair<u64, u64> contention_rank(const AccessCounts& counts, Contention contention) {
  const bool is_one_kind =
      contention == Contention::local_hitms || contention == Contention::remote_hitms;
  return {counts.contended(contention), is_one_kind ? counts.hitms() : 0};
}

bool is_worth_showing(const AccessCounts& counts, Contention contention) {
  return counts.contended(contention) > 0 || counts.stores > 0;
}

MemoryNodes memory_nodes_of(const Recording& recording) {
  if (!recording.features.has(Feature::memory_topology)) return {};
  const std::string section = recording.raw_features.read(Feature::memory_topology);
  try {
    return decode_memory_nodes(ByteCursor(section, recording.header.order));
  } catch (const Malformed&) {
    // The nodes then show as unknown, and all else still holds.
    return {};
  }
}

/// Adds the accesses to the totals, and returns those of each line that is to be shown.
std::vector<LineAccesses> choose_lines(LineAccesses rest, const SharingOptions& options,
                                       AccessCounts& totals) {
  const auto line_of = [&](const Access& access) {
    return MemoryPlace{access.place.space, access.place.owner,
                       access.place.position / options.line_size};
  };
  for (const Access& access : rest) access.count_into(totals);
  const u64 whole = totals.contended(options.contention);
  std::vector<std::pair<std::pair<u64, u64>, LineAccesses>> ranked;
  while (!rest.empty()) {
    AccessCounts counts;
    size_t size = 0;
    for (; size < rest.size() && line_of(rest[size]) == line_of(rest[0]); ++size)
      rest[size].count_into(counts);
    const u64 own = counts.contended(options.contention);
    const bool has_address = counts.stores_without_address == 0;
    if (options.all_lines ? has_address && is_worth_showing(counts, options.contention)
                          : own > 0 && own * kLeastShareOfLine >= whole)
      ranked.emplace_back(contention_rank(counts, options.contention), rest.first(size));
    rest = rest.subspan(size);
  }
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<LineAccesses> lines;
  lines.reserve(ranked.size());
  for (const auto& [rank, accesses] : ranked) lines.push_back(accesses);
  return lines;
}

/// Null for a store, and for the kind of contended load that is not shown.
MeanCycles* mean_for(AccessSums& sums, const AccessCounts& access, Contention contention) {
  const bool of_peers = contention == Contention::peers;
  if ((of_peers ? access.remote_peers : access.remote_hitms) > 0) return &sums.remote;
  if ((of_peers ? access.local_peers : access.local_hitms) > 0) return &sums.local;
  const bool is_plain = access.hitms() + access.contended(Contention::peers) == 0;
  return access.loads > 0 && is_plain ? &sums.other_loads : nullptr;
}

std::string source_line_of(const Frame& code) {
  if (std::string line = source_line_at(*code.binary, FileOffset{code.offset}); !line.empty())
    return line;
  return code.named() ? formatted("{}+{}", code.name(), code.symbol_offset)
                      : formatted("{}[{:x}]", code.binary->short_name(), code.offset);
}

/// Sums and names the lines that are shown.
class LineDescriber {
 public:
  LineDescriber(const Session& session, const SharingOptions& options, StackLedger* ledger)
      : session_(session),
        options_(options),
        ledger_(ledger),
        memory_(memory_nodes_of(session.recording())) {}

  SharedLine describe(LineAccesses accesses) {
    const Access& first = accesses[0];
    SharedLine line;
    line.address = Address{raw(first.data.address) - first.place.position % options_.line_size};
    line.binary = first.data.binary->short_name();
    if (first.place.space == MemoryPlace::Space::process) line.pid = first.task.pid;
    line.verdict = judge_sharing(accesses, options_.contention);
    line.variables = variables_on_line(accesses, options_.line_size);
    std::map<RowIdentity, std::vector<const Access*>> groups;
    for (const Access& access : accesses) {
      add(line.sums, access);
      groups[row_identity(access)].push_back(&access);
    }
    for (const auto& [identity, members] : groups) add_row(line, members);
    std::ranges::stable_sort(line.rows, [&](const LineRow& a, const LineRow& b) {
      return std::pair(a.offset, contention_rank(b.sums.counts, options_.contention)) <
             std::pair(b.offset, contention_rank(a.sums.counts, options_.contention));
    });
    return line;
  }

  /// Before this, each row's `tree` is the number of its root.
  void add_call_trees(SharingReport& report) const {
    Profile& stacks = report.stacks = ledger_->take("accesses", WeightUnit::count, &roots_);
    std::vector<std::vector<StackPart>> by_root(roots_.frames.size());
    for (u32 index = 0; index < stacks.stacks.size(); ++index) {
      Stack& stack = stacks.stacks[index];
      const Place& root = stacks.place(stacks.chain(stack).back());
      if (--stack.frame_count > 0)
        by_root[stacks.synthetic_frames.at(root.offset).identity].push_back({index, 0});
    }
    for (SharedLine& line : report.lines) {
      const u64 samples = line.sums.counts.records;
      Histogram& chains = line.chains;
      chains.totals = {{samples, samples}};
      chains.min_branch_period =
          static_cast<u64>(static_cast<double>(samples) * options_.min_branch_percent / 100);
      for (LineRow& row : line.rows) {
        const u32 root = std::exchange(row.callers.tree, static_cast<u32>(chains.trees.size()));
        chains.trees.push_back(
            heavy_branches(stacks, by_root[root], options_.order, chains.min_branch_period));
        row.callers.figures.total_period = row.sums.counts.records;
      }
    }
  }

 private:
  using RowIdentity = std::tuple<u64, Pid, Tid, Address, BinaryId>;

  [[nodiscard]] RowIdentity row_identity(const Access& access) const {
    const bool by_instruction = options_.has(RowField::instruction);
    return {
        access.place.position, options_.has(RowField::pid) ? access.task.pid : Pid::none,
        options_.has(RowField::tid) ? access.task.tid : Tid::none,
        by_instruction ? access.code.address : Address{},
        by_instruction || options_.has(RowField::binary) ? access.code.binary->id() : BinaryId{}};
  }

  void add(AccessSums& sums, const Access& access) const {
    access.count_into(sums.counts);
    const AccessCounts own = access.counts();
    if (MeanCycles* mean = mean_for(sums, own, options_.contention))
      *mean = {mean->cycles + access.cycles, mean->samples + access.samples};
    const std::vector<CpuPlace>& places = session_.recording().features.cpu_places;
    const auto cpu = static_cast<size_t>(raw(access.cpu));
    NodeAccesses& node = sums.by_node[cpu < places.size() ? places[cpu].node : 0];
    if (access.cpu != Cpu::any) node.cpus.insert(access.cpu);
    node.contended += own.contended(options_.contention);
    node.stores += own.stores;
    if (access.physical_address == 0) return;
    sums.physical_lines.insert(access.physical_address / options_.line_size);
    if (const auto home = memory_.node_of(access.physical_address)) sums.memory_nodes.insert(*home);
  }

  void add_row(SharedLine& line, const std::vector<const Access*>& members) {
    LineRow row;
    for (const Access* access : members) add(row.sums, *access);
    if (!is_worth_showing(row.sums.counts, options_.contention)) return;
    const Access& first = *members[0];
    const TaskHistory& history = session_.history();
    row.offset = first.place.position % options_.line_size;
    row.task = first.task;
    row.thread_name = history.label(history.view(first.task.pid, first.task.tid, kEndOfTime).comm,
                                    first.task.tid);
    Frame code = first.code;
    if (!code.named()) name_frame(code);
    row.instruction = code.address;
    row.symbol =
        formatted("[{}] {}", mode_letter(code.binary),
                  code.named() ? std::string(code.name()) : formatted("{:#018x}", code.offset));
    row.binary = code.binary->short_name();
    if (options_.source_lines) row.source_line = source_line_of(code);
    if (ledger_ != nullptr) row.callers.tree = weigh_chains(members);
    line.rows.push_back(std::move(row));
  }

  /// Puts the chains under a root of their own, and returns its number.
  u32 weigh_chains(const std::vector<const Access*>& members) {
    const auto root = static_cast<u32>(roots_.frames.size());
    roots_.frames.emplace_back().emplace_back().identity = root;
    for (const Access* access : members)
      ledger_->weigh_under(root, access->stack, access->samples, Timestamp{});
    return root;
  }

  const Session& session_;
  const SharingOptions& options_;
  StackLedger* ledger_;
  MemoryNodes memory_;
  StackRoots roots_;
};

}  // namespace

SharingReport find_shared_lines(Session& session, const SharingOptions& options) {
  const Recording& recording = session.recording();
  ProfileOptions kept;
  kept.filter = options.filter;
  kept.chains = options.chains;
  kept.call_chains = true;
  std::optional<StackLedger> held;
  if (options.call_chains && recording.events.has_chains()) held.emplace(session, kept);
  StackLedger* ledger = held ? &*held : nullptr;
  const std::vector<Access> accesses = read_accesses(session, kept, ledger);

  SharingReport report;
  LineDescriber describer(session, options, ledger);
  for (const LineAccesses line : choose_lines(accesses, options, report.totals)) {
    report.lines.push_back(describer.describe(line));
    for (const Access& access : line) access.count_into(report.on_lines);
  }
  if (ledger != nullptr && !report.lines.empty()) describer.add_call_trees(report);
  for (const RecordedEvent& event : recording.events) report.events.push_back(event.name);
  for (const CpuPlace& place : recording.features.cpu_places) report.nodes.insert(place.node);
  if (report.nodes.empty()) report.nodes.insert(0);
  return report;
}

}  // namespace reperf
