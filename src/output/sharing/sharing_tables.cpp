#include "output/sharing/sharing_tables.h"

#include "base/strings/cpu_list.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr size_t kCountWidth = 7;
constexpr size_t kPrefixedAddressWidth = 18;
/// Of one node's entry in -N.
constexpr size_t kNodeSharesWidth = 21;

/// Makes a table row by row, from calls that name each cell's column.
class LayoutBuilder {
 public:
  void add(std::string_view name, ColumnType type, std::string_view group, std::string_view heading,
           size_t width, TableCell cell) {
    row_.push_back(std::move(cell));
    if (table_) return;
    TableColumn& column = columns_.emplace_back();
    column.name = name;
    column.type = type;
    column.heading = heading;
    layouts_.push_back({group, width});
  }
  void count(std::string_view name, std::string_view group, std::string_view heading, u64 value,
             size_t width = kCountWidth) {
    add(name, ColumnType::count, group, heading, width, value);
  }
  void percent(std::string_view name, std::string_view group, std::string_view heading, u64 part,
               u64 whole) {
    add(name, ColumnType::percent, group, heading, kCountWidth, percent_of(part, whole));
  }
  void text(std::string_view name, std::string_view group, std::string_view heading,
            std::string value, size_t width = 0) {
    add(name, ColumnType::text, group, heading, width, std::move(value));
  }

  /// The first row only declares the columns, so that a table without rows has them too.
  void end_row() {
    if (table_) table_->add_row(std::move(row_));
    if (!table_) table_.emplace(std::move(columns_));
    row_.clear();
  }
  LaidOutTable take() { return {std::move(table_).value_or(Table({})), std::move(layouts_)}; }

 private:
  std::vector<TableColumn> columns_;
  std::vector<ColumnLayout> layouts_;
  TableRow row_;
  std::optional<Table> table_;
};

template <class Numbers>
std::string ranges_text(const Numbers& numbers) {
  CpuList list;
  for (const auto number : numbers) list.push_back(static_cast<Cpu>(number));
  return format_cpu_list(list);
}

void add_memory_cells(LayoutBuilder& out, const AccessSums& sums) {
  out.text("memory_nodes", "", "Node",
           sums.memory_nodes.empty() ? "N/A" : ranges_text(sums.memory_nodes), 4);
  out.count("physical_lines", "", "PA cnt", sums.physical_lines.size(), 6);
}

void add_line_cells(LayoutBuilder& out, const SharedLine& line, u64 index, u64 whole,
                    const SharingOptions& options) {
  const AccessCounts& counts = line.sums.counts;
  const Contention kind = options.contention;
  out.count("index", "", "Index", index, 5);
  out.text(
      "address",
      options.is_doubled ? "------- Double-Cacheline -------" : "----------- Cacheline ----------",
      "Address", prefixed_hex(raw(line.address)), kPrefixedAddressWidth);
  add_memory_cells(out, line.sums);
  if (kind == Contention::peers) {
    out.percent("percent", "Peer", "Snoop", counts.contended(kind), whole);
    out.count("peers", "------- Load Peer -------", "Total", counts.contended(kind));
    out.count("local_peers", "", "Local", counts.local_peers);
    out.count("remote_peers", "", "Remote", counts.remote_peers);
  } else {
    out.percent("percent",
                kind == Contention::all_hitms     ? "Tot"
                : kind == Contention::local_hitms ? "Lcl"
                                                  : "Rmt",
                "Hitm", counts.contended(kind), whole);
    out.count("hitms", "------- Load Hitm -------", "Total", counts.hitms());
    out.count("local_hitms", "", "LclHitm", counts.local_hitms);
    out.count("remote_hitms", "", "RmtHitm", counts.remote_hitms);
  }
  out.count("records", "Total", "records", counts.placed_records());
  out.count("loads", "Total", "Loads", counts.placed_loads());
  out.count("stores", "Total", "Stores", counts.stores);
  out.count("store_hits", "--------- Stores --------", "L1Hit", counts.store_hits);
  out.count("store_misses", "", "L1Miss", counts.store_misses);
  out.count("stores_without_level", "", "N/A", counts.stores_without_level);
  out.count("fill_buffer_hits", "----- Core Load Hit -----", "FB", counts.fill_buffer);
  out.count("l1_hits", "", "L1", counts.l1);
  out.count("l2_hits", "", "L2", counts.l2);
  out.count("llc_hits", "- LLC Load Hit --", "LclHit", counts.llc, 8);
  out.count("llc_hitms", "", "LclHitm", counts.local_hitms);
  out.count("remote_cache_hits", "- RMT Load Hit --", "RmtHit", counts.remote_hits, 8);
  out.count("remote_cache_hitms", "", "RmtHitm", counts.remote_hitms);
  out.count("local_dram", "--- Load Dram ----", "Lcl", counts.local_dram, 8);
  out.count("remote_dram", "", "Rmt", counts.remote_dram, 8);
  out.end_row();
}

std::string node_share_text(u64 part, u64 whole) {
  return whole == 0 ? "   n/a" : formatted("{:5.1f}%", percent_of(part, whole));
}

std::string nodes_text(const std::set<i32>& nodes, const AccessSums& sums, Contention contention,
                       NodeDetail detail) {
  std::string text;
  for (const i32 node : nodes) {
    const auto found = sums.by_node.find(node);
    if (found == sums.by_node.end()) {
      if (detail == NodeDetail::shares) text.append(kNodeSharesWidth, ' ');
      continue;
    }
    const NodeAccesses& own = found->second;
    text += formatted("{}{:2}", text.find_first_not_of(' ') == std::string::npos ? "" : " ", node);
    if (detail == NodeDetail::cpus) text += formatted("{{{}}}", ranges_text(own.cpus));
    if (detail == NodeDetail::shares)
      text += formatted("{{{:2} {} {}}}", own.cpus.size(),
                        node_share_text(own.contended, sums.counts.contended(contention)),
                        node_share_text(own.stores, sums.counts.stores));
  }
  return text;
}

void add_share_cells(LayoutBuilder& out, const AccessCounts& own, const AccessCounts& line,
                     bool of_peers) {
  if (of_peers) {
    out.percent("remote_percent", "-- Peer Snoop --", "Rmt", own.remote_peers, line.remote_peers);
    out.percent("local_percent", "", "Lcl", own.local_peers, line.local_peers);
  } else {
    out.percent("remote_percent", "----- HITM -----", "RmtHitm", own.remote_hitms,
                line.remote_hitms);
    out.percent("local_percent", "", "LclHitm", own.local_hitms, line.local_hitms);
  }
  out.percent("store_hits_percent", "------- Store Refs ------", "L1 Hit", own.store_hits,
              line.store_hits);
  out.percent("store_misses_percent", "", "L1 Miss", own.store_misses, line.store_misses);
  out.percent("stores_without_level_percent", "", "N/A", own.stores_without_level,
              line.stores_without_level);
}

void add_row_cells(LayoutBuilder& out, const LineRow& row, const SharedLine& line,
                   const SharingOptions& options) {
  const bool of_peers = options.contention == Contention::peers;
  const bool by_instruction = options.has(RowField::instruction);
  add_share_cells(out, row.sums.counts, line.sums.counts, of_peers);
  out.text("offset", "--------- Data address ---------", "Offset", formatted("{:#x}", row.offset),
           kPrefixedAddressWidth);
  add_memory_cells(out, row.sums);
  if (options.has(RowField::pid))
    out.add("pid", ColumnType::id, "", "Pid", kCountWidth, i64{raw(row.task.pid)});
  if (options.has(RowField::tid))
    out.text("thread", "", "Tid", formatted("{:7}:{}", raw(row.task.tid), row.thread_name));
  if (by_instruction)
    out.text("code_address", "", "Code address", prefixed_hex(raw(row.instruction)),
             kPrefixedAddressWidth);
  out.count("remote_cycles", "---------- cycles ----------", of_peers ? "rmt peer" : "rmt hitm",
            row.sums.remote.mean(), 8);
  out.count("local_cycles", "", of_peers ? "lcl peer" : "lcl hitm", row.sums.local.mean(), 8);
  out.count("load_cycles", "", "load", row.sums.other_loads.mean(), 8);
  out.count("records", "Total", "records", row.sums.counts.placed_records());
  u64 cpus = 0;
  for (const auto& [node, own] : row.sums.by_node) cpus += own.cpus.size();
  out.count("cpus", "cpu", "cnt", cpus, 8);
  if (by_instruction) out.text("symbol", "", "Symbol", row.symbol);
  if (by_instruction || options.has(RowField::binary))
    out.text("binary", "Shared", "Object", row.binary);
  if (by_instruction && options.source_lines)
    out.text("source_line", "", "Source:Line", row.source_line);
}

std::string functions_text(const std::vector<std::string>& functions, size_t most) {
  if (functions.size() <= most) return join(functions, ", ");
  return formatted("{} and {} more", join(std::span(functions).first(most), ", "),
                   functions.size() - most);
}

}  // namespace

LaidOutTable lines_table(const SharingReport& report, const SharingOptions& options) {
  LayoutBuilder out;
  add_line_cells(out, {}, 0, 0, options);
  u64 index = 0;
  for (const SharedLine& line : report.lines)
    add_line_cells(out, line, index++, report.totals.contended(options.contention), options);
  return out.take();
}

LaidOutTable rows_table(const SharingReport& report, const SharedLine& line,
                        const SharingOptions& options, NodeDetail nodes) {
  const std::string_view heading = nodes == NodeDetail::numbers ? "Node"
                                   : nodes == NodeDetail::cpus  ? "Node{cpu list}"
                                   : options.contention == Contention::peers
                                       ? "Node{cpus %peers %stores}"
                                       : "Node{cpus %hitms %stores}";
  LayoutBuilder out;
  const auto add = [&](const LineRow& row) {
    add_row_cells(out, row, line, options);
    out.text("nodes", "", heading, nodes_text(report.nodes, row.sums, options.contention, nodes));
    out.end_row();
  };
  add({});
  for (const LineRow& row : line.rows) add(row);
  return out.take();
}

Table variables_table(const SharedLine& line, Contention contention, size_t most_functions) {
  constexpr size_t kWidestName = 48;
  Table table({{"offset", ColumnType::text, "Offset"},
               {.name = "variable", .heading = "Variable", .most_width = kWidestName},
               {"contended", ColumnType::count, contention == Contention::peers ? "Peer" : "Hitm"},
               {"loads", ColumnType::count, "Loads"},
               {"stores", ColumnType::count, "Stores"},
               {"threads", ColumnType::count, "Threads"},
               {.name = "written_by", .heading = "Written by", .most_width = kWidestName},
               {"read_by", ColumnType::text, "Read by"}});
  for (const LineVariable& variable : line.variables) {
    table.add_row({formatted("{:#x}", variable.offset), variable.name,
                   variable.counts.contended(contention), variable.counts.loads,
                   variable.counts.stores, u64{variable.threads},
                   functions_text(variable.writers, most_functions),
                   functions_text(variable.readers, most_functions)});
  }
  return table;
}

}  // namespace reperf
