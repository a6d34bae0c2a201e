#include "symbols/tables/jit/jit_map.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/tables/jit/jit_symbols.h"

namespace reperf {

// A JIT appends a line to its map for each function, and may later put another function at the same
// address. The lines have no times, so nothing says which of the two a sample was in. Where lines
// overlap, they are cut into pieces that the same lines cover, and each piece is named after all of
// those. Every other line becomes one symbol, as in perf.

namespace {

/// A piece's name lists this many candidates, of at most this many bytes each.
constexpr size_t kMostCandidates = 4;
constexpr size_t kLongestCandidate = 512;

struct MapLine {
  u64 start;
  u64 end;
  /// Points into the text, so it also gives the order of the lines.
  std::string_view name;
};

struct MapLines {
  std::vector<MapLine> usable;
  size_t without_size = 0;
  size_t malformed = 0;
};

MapLines parse_map_lines(std::string_view text) {
  MapLines lines;
  const char line_end = text.find('\n') != std::string_view::npos ? '\n' : '\r';
  while (!text.empty()) {
    std::string_view line = trim(take_until(text, line_end));
    if (line.empty()) continue;
    const auto start = parse_jit_number(take_word(line));
    const auto size = parse_jit_number(take_word(line));
    const std::string_view name = trim(line);
    if (!start || !size || *size > std::min(kLargestJitFunction, ~*start) || name.empty()) {
      ++lines.malformed;
    } else if (*size == 0) {
      ++lines.without_size;
    } else {
      lines.usable.push_back({*start, *start + *size, name});
    }
  }
  return lines;
}

std::string describe_unusable(const MapLines& lines, std::string_view text) {
  const size_t unusable = lines.without_size + lines.malformed;
  if (unusable == 0 || unusable < lines.usable.size()) return {};
  if (lines.usable.empty() && text.find('\0') != std::string_view::npos)
    return "it is binary, or UTF-16 without a byte order mark. Save it as UTF-8.";
  return formatted(
      "{} in {} of its {}. Each line must be START SIZE NAME, with numbers in hexadecimal.",
      lines.without_size >= lines.malformed ? "the size is 0" : "the form is wrong",
      std::max(lines.without_size, lines.malformed),
      counted(unusable + lines.usable.size(), "line"));
}

/// Joins the lines that overlap and have the same name, since those leave no doubt.
std::vector<MapLine> join_namesakes(std::span<MapLine> lines) {
  std::sort(lines.begin(), lines.end(), [](const MapLine& a, const MapLine& b) {
    return std::tie(a.name, a.start) < std::tie(b.name, b.start);
  });
  std::vector<MapLine> joined;
  for (const MapLine& line : lines) {
    if (joined.empty() || joined.back().name != line.name || joined.back().end <= line.start) {
      joined.push_back(line);
      continue;
    }
    joined.back().end = std::max(joined.back().end, line.end);
    if (line.name.data() > joined.back().name.data()) joined.back().name = line.name;
  }
  return joined;
}

struct Candidate {
  std::string_view name;
  /// Where the name is in the table, once the line has had a piece to itself.
  std::optional<u32> stored;
};
/// The lines that cover an address, by their place in the text, the latest first.
using Candidates = std::map<const char*, Candidate, std::greater<>>;

u32 add_piece_name(Candidates& candidates, SymbolTableBuilder& builder) {
  if (Candidate& only = candidates.begin()->second; candidates.size() == 1) {
    if (!only.stored) only.stored = builder.add_name(only.name);
    return *only.stored;
  }
  std::string name;
  auto next = candidates.begin();
  for (size_t count = 0; count < std::min(candidates.size(), kMostCandidates); ++count, ++next) {
    const std::string_view whole = next->second.name;
    name.append(count > 0 ? " or " : "").append(whole.substr(0, kLongestCandidate));
    if (whole.size() > kLongestCandidate) name += "...";
  }
  if (candidates.size() > kMostCandidates)
    name += formatted(" or {} more", candidates.size() - kMostCandidates);
  return builder.add_name(name);
}

void add_overlapping(std::span<MapLine> lines, SymbolTableBuilder& builder) {
  struct Edge {
    u64 address;
    std::string_view name;
  };
  std::vector<Edge> edges;
  for (const MapLine& line : join_namesakes(lines)) {
    edges.push_back({line.start, line.name});
    edges.push_back({line.end, line.name});
  }
  std::sort(edges.begin(), edges.end(),
            [](const Edge& a, const Edge& b) { return a.address < b.address; });
  Candidates candidates;
  u64 start = 0;
  for (const Edge& edge : edges) {
    if (!candidates.empty() && edge.address > start)
      builder.add(start, edge.address - start, 0, add_piece_name(candidates, builder),
                  Binding::global);
    start = edge.address;
    // A line's first edge is its start, and its second is its end.
    if (candidates.erase(edge.name.data()) == 0) candidates[edge.name.data()] = {edge.name};
  }
}

}  // namespace

std::optional<u64> parse_jit_number(std::string_view word) {
  return parse_integer<u64>(
      word.starts_with("0x") || word.starts_with("0X") ? word.substr(2) : word, 16);
}

JitMap parse_jit_map(std::string_view text) {
  MapLines parsed = parse_map_lines(text);
  std::vector<MapLine>& lines = parsed.usable;
  std::sort(lines.begin(), lines.end(),
            [](const MapLine& a, const MapLine& b) { return a.start < b.start; });
  SymbolTableBuilder builder;
  builder.reserve(lines.size());
  for (auto first = lines.begin(); first != lines.end();) {
    auto next = first + 1;
    for (u64 end = first->end; next != lines.end() && next->start < end; ++next)
      end = std::max(end, next->end);
    if (next == first + 1) {
      builder.add(first->start, first->end - first->start, 0, builder.add_name(first->name),
                  Binding::global);
    } else {
      add_overlapping({first, next}, builder);
    }
    first = next;
  }
  return {builder.finish(), describe_unusable(parsed, text)};
}

}  // namespace reperf
