#include "output/locks/lock_text.h"

#include <algorithm>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/text/json.h"

namespace reperf {
namespace {

struct LockColumn {
  std::string_view heading;
  std::string_view json_name;
  bool is_time;

  [[nodiscard]] size_t width() const { return is_time ? 12 : 10; }
};

/// By LockMeasure.
constexpr auto kLockColumns = std::to_array<LockColumn>({{"acquired", "acquired", false},
                                                         {"contended", "contended", false},
                                                         {"avg wait", "mean_ns", true},
                                                         {"total wait", "total_ns", true},
                                                         {"max wait", "max_ns", true},
                                                         {"min wait", "min_ns", true}});

/// By LockSection: the heading, and the name for programs.
constexpr auto kLockSections = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"Locks", "locks"},
     {"Condition variables", "conditions"},
     {"Other waits", "other_waits"},
     {"Futexes of unknown kind", "unknown"}});

constexpr size_t kUsualStacksOfLock = 3;

std::string wait_time_text(u64 nanos) {
  // In single precision, so that the last digit is rounded as perf rounds it.
  constexpr auto kUnits = std::to_array<std::pair<float, std::string_view>>(
      {{3600e9F, "h "}, {60e9F, "m "}, {1e9F, "s "}, {1e6F, "ms"}, {1e3F, "us"}});
  const auto time = static_cast<float>(nanos);
  for (const auto& [size, unit] : kUnits) {
    if (time >= size) return formatted("{:.2f} {}", time / size, unit);
  }
  return formatted("{} ns", nanos);
}

std::string lock_headings(const LockStyle& style) {
  std::string text;
  for (const LockMeasure measure : style.columns) {
    const LockColumn& column = kLockColumns[raw(measure)];
    text += formatted("{:>{}} ", column.heading, column.width());
  }
  return text;
}

std::string lock_cells(const LockRow& row, const LockStyle& style) {
  std::string text;
  for (const LockMeasure measure : style.columns) {
    const LockColumn& column = kLockColumns[raw(measure)];
    const u64 value = row.measure(measure);
    text += formatted("{:>{}} ", column.is_time ? wait_time_text(value) : std::to_string(value),
                      column.width());
  }
  return text;
}

const std::string& name_or_caller(const LockRow& row) {
  return row.name.empty() ? row.caller : row.name;
}

std::string kernel_caller_text(const LockRow& row) {
  if (!row.caller.empty()) return row.caller;
  return row.name.empty() ? "Unknown" : row.name;
}

/// The cells after the measures, under their headings.
std::vector<std::pair<std::string_view, std::string>> separated_labels(const LockRow& row,
                                                                       const LockQuery& query,
                                                                       const LockStyle& style) {
  const std::string address = formatted("{:x}", raw(row.address));
  const std::string type(kLockTypes.word_for(row.type));
  if (query.grouping == LockGrouping::thread) {
    if (!query.of_user) return {{"pid", std::to_string(raw(row.task.tid))}, {"comm", row.comm}};
    return {{"pid", std::to_string(raw(row.task.tid))},
            {"comm", row.comm},
            {"section", std::string(kLockSections[raw(row.section)].second)}};
  }
  if (query.of_user)
    return {{"type", type},
            {"pid", row.is_shared ? "shared" : std::to_string(raw(row.task.pid))},
            {"address", address},
            {"symbol", row.name},
            {"caller", row.caller}};
  if (query.grouping == LockGrouping::lock)
    return {
        {"address", address}, {"symbol", row.name}, {"type", std::string(lock_family(row.type))}};
  if (!style.verbose) return {{"type", type}, {"caller", kernel_caller_text(row)}};
  std::vector<std::string> frames;
  frames.reserve(row.stack.size());
  for (const LockTableFrame& frame : row.stack)
    frames.push_back(formatted("{:#x} {}", raw(frame.address), frame.name));
  return {{"type", type}, {"caller", kernel_caller_text(row)}, {"stacktrace", join(frames, ": ")}};
}

std::string separated_lock_text(const LockTable& table, const LockQuery& query,
                                const LockStyle& style, const std::string& separator) {
  std::vector<std::string> cells;
  cells.reserve(style.columns.size());
  for (const LockMeasure measure : style.columns)
    cells.emplace_back(kLockColumns[raw(measure)].heading);
  for (const auto& [heading, cell] : separated_labels({}, query, style))
    cells.emplace_back(heading);
  std::string text =
      style.headings ? formatted("# output: {}\n", join(cells, separator + " ")) : "";
  for (const LockRow& row : table.rows) {
    cells.clear();
    for (const LockMeasure measure : style.columns)
      cells.push_back(std::to_string(row.measure(measure)));
    for (const auto& [heading, cell] : separated_labels(row, query, style))
      cells.push_back(without_separator(cell, separator));
    text += join(cells, separator + " ") + '\n';
  }
  return text;
}

std::string thread_label(const LockRow& row) {
  return formatted("  {:>10}   {}\n", raw(row.task.tid), row.comm);
}

std::string stack_shares_text(std::string_view title, const std::vector<LockStackShare>& shares,
                              const LockStyle& style) {
  const size_t shown = style.verbose ? shares.size() : std::min(shares.size(), kUsualStacksOfLock);
  std::string text;
  for (const LockStackShare& share : std::span(shares).first(shown)) {
    text += formatted("{:>23} {:>12} {:>8}x   {}\n", std::exchange(title, ""),
                      wait_time_text(share.waits.total()), share.waits.count(),
                      join(share.frames, " < "));
  }
  if (shown < shares.size())
    text += formatted("{:49}and {} (-v)\n", "", counted(shares.size() - shown, "more stack"));
  return text;
}

std::string user_lock_label(const LockRow& row) {
  const std::string address = prefixed_hex(raw(row.address));
  return formatted("  {:>10} {:>8}   {}\n", kLockTypes.word_for(row.type),
                   row.is_shared ? "shared" : std::to_string(raw(row.task.pid)),
                   !row.name.empty()    ? row.name
                   : row.caller.empty() ? address
                                        : formatted("{} in {}", address, row.caller));
}

void write_stack_shares(JsonWriter& json, const std::vector<LockStackShare>& shares) {
  json.array([&] {
    for (const LockStackShare& share : shares) {
      json.object([&] {
        json.key("contended").value(share.waits.count());
        json.key("total_ns").value(share.waits.total());
        json.key("stack").array([&] {
          for (const std::string& frame : share.frames) json.value(frame);
        });
      });
    }
  });
}

void write_lock_row(JsonWriter& json, const LockRow& row, const LockQuery& query) {
  const auto text_or_null = [&](std::string_view key, std::string_view text) {
    json.key(key).value_or_null(!text.empty(), text);
  };
  for (size_t measure = query.wants_acquisitions ? 0 : 1; measure < kLockColumns.size(); ++measure)
    json.key(kLockColumns[measure].json_name).value(row.measure(static_cast<LockMeasure>(measure)));
  if (query.grouping == LockGrouping::thread || query.of_user)
    json.key("pid").value(raw(row.task.pid));
  if (query.grouping == LockGrouping::thread) {
    json.key("tid").value(raw(row.task.tid));
    return json.key("comm").value(row.comm);
  }
  const bool by_caller = query.grouping == LockGrouping::caller;
  json.key("type").value(by_caller ? kLockTypes.word_for(row.type) : lock_family(row.type));
  if (query.grouping == LockGrouping::lock)
    json.key("address").value(prefixed_hex(raw(row.address)));
  if (!by_caller || row.stack.empty()) text_or_null("name", row.name);
  text_or_null("caller", row.caller);
  if (by_caller) {
    json.key("stack").array([&] {
      for (const LockTableFrame& frame : row.stack)
        json.value(frame.name.empty() ? prefixed_hex(raw(frame.address)) : frame.name);
    });
  }
  if (!query.of_user) return;
  json.key("shared").value(row.is_shared);
  write_stack_shares(json.key("waiters"), row.waiters);
  write_stack_shares(json.key("releasers"), row.releasers);
}

}  // namespace

std::string lock_report_text(const LockTable& table, const LockQuery& query,
                             const LockStyle& style) {
  constexpr size_t kNameWidth = 20;
  constexpr size_t kCutName = 16;
  std::string text = style.headings ? formatted("{:>20} {}\n\n", "Name", lock_headings(style)) : "";
  for (const LockRow& row : table.rows) {
    const std::string& name =
        query.grouping == LockGrouping::thread ? row.comm : name_or_caller(row);
    text += formatted("{:>20} {}\n",
                      name.size() < kNameWidth ? name : printable(name.substr(0, kCutName)) + "...",
                      lock_cells(row, style));
  }
  return text;
}

std::string lock_contention_text(const LockTable& table, const LockQuery& query,
                                 const LockStyle& style) {
  if (style.separator) return separated_lock_text(table, query, style, *style.separator);
  const bool by_thread = query.grouping == LockGrouping::thread;
  const bool by_lock = query.grouping == LockGrouping::lock;
  const std::string_view labels = by_thread ? "         pid   comm"
                                  : by_lock ? "           address   symbol"
                                            : "        type   caller";
  std::string text = style.headings ? formatted("{}{}\n\n", lock_headings(style), labels) : "";
  for (const LockRow& row : table.rows) {
    text += lock_cells(row, style);
    if (by_thread) {
      text += thread_label(row);
    } else if (by_lock) {
      text += formatted("  {:016x}   {} ({})\n", raw(row.address), row.name, lock_family(row.type));
    } else {
      text += formatted("  {:>10}   {}\n", kLockTypes.word_for(row.type), kernel_caller_text(row));
      if (!style.verbose) continue;
      for (const LockTableFrame& frame : row.stack)
        text += formatted("\t\t\t{:#x}  {}\n", raw(frame.address), frame.name);
    }
  }
  return text;
}

std::string user_lock_text(const LockTable& table, const LockQuery& query, const LockStyle& style) {
  if (style.separator) return separated_lock_text(table, query, style, *style.separator);
  const bool by_thread = query.grouping == LockGrouping::thread;
  std::string text;
  std::optional<LockSection> section;
  for (const LockRow& row : table.rows) {
    if (std::exchange(section, row.section) != row.section && style.headings) {
      text += formatted("{}{}\n{}{}\n", text.empty() ? "" : "\n",
                        kLockSections[raw(row.section)].first, lock_headings(style),
                        by_thread ? "         pid   comm\n" : "        type      pid   lock");
    }
    if (by_thread) {
      text += lock_cells(row, style) + thread_label(row);
      continue;
    }
    text += (style.headings ? "\n" : "") + lock_cells(row, style) + user_lock_label(row);
    text += stack_shares_text("waiters", row.waiters, style);
    text += stack_shares_text(row.section == LockSection::locks ? "releasers" : "wakers",
                              row.releasers, style);
  }
  return text;
}

std::string lock_threads_text(LockTable table, bool has_heading) {
  std::ranges::sort(table.rows, {}, [](const LockRow& row) { return row.task.tid; });
  std::string text = has_heading ? " Thread ID: comm\n" : "";
  for (const LockRow& row : table.rows)
    text += formatted("{:>10}: {}\n", raw(row.task.tid), row.comm);
  return text;
}

std::string lock_map_text(LockTable table, bool has_heading) {
  std::ranges::sort(table.rows, {},
                    [](const LockRow& row) { return std::tie(name_or_caller(row), row.address); });
  std::string text = has_heading ? "Address of instance: name of class\n" : "";
  for (const LockRow& row : table.rows)
    text += formatted(" {:#x}: {}\n", raw(row.address), name_or_caller(row));
  return text;
}

std::string lock_json(const LockTable& table, const LockQuery& query) {
  return json_object_line([&](JsonWriter& json) {
    const auto write_section = [&](std::string_view key, LockSection section) {
      json.key(key).array([&] {
        for (const LockRow& row : table.rows) {
          if (row.section == section) json.object([&] { write_lock_row(json, row, query); });
        }
      });
    };
    if (!query.of_user) write_section("rows", LockSection::locks);
    for (u8 section = 0; query.of_user && section < kLockSections.size(); ++section)
      write_section(kLockSections[section].second, LockSection{section});
    json.key("lost_events").value(table.losses.lost_events);
    json.key("voided_waits").value(table.losses.voided_spans + table.overflowed);
    if (query.of_user) json.key("unfinished_waits").value(table.unfinished);
  });
}

}  // namespace reperf
