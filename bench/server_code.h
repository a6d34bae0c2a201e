#pragma once

// The code that a constructed server runs: functions of real binaries and of the running kernel,
// and stacks of them.

#include <sys/sysmacros.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "format/records/task_records.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/elf/elf_symbols.h"
#include "symbols/tables/frames/function_map.h"
#include "symbols/tables/frames/unwind_table.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {

/// Random numbers that cost nothing to seed, so that a stack can follow from its number alone.
class Dice {
 public:
  explicit Dice(u64 seed) : state_(seed) {}

  u64 next() {
    state_ += kOddMixer;
    u64 bits = (state_ ^ state_ >> 32) * kOddMixer;
    bits = (bits ^ bits >> 29) * kOddMixer;
    return bits ^ bits >> 32;
  }
  /// `limit` is at most 2^32.
  u64 below(u64 limit) { return (next() >> 32) * limit >> 32; }
  /// By Zipf's law: the chance of n is about proportional to 1 / (n + 1).
  u64 zipf(u64 limit) {
    const double share = static_cast<double>(next() >> 11) * 0x1p-53;
    return std::min(limit, static_cast<u64>(std::pow(static_cast<double>(limit + 1), share))) - 1;
  }

 private:
  u64 state_;
};

/// Part of a function, by its distance from the start of its mapping.
struct CodeStretch {
  u32 start;
  u32 size;
};

/// A binary's or the kernel's mapping of code.
struct ServerBinary {
  std::string path;
  BuildId build_id;
  FileIdentity file;
  FileOffset offset{};
  u64 length = 0;
  /// Where a chain of frame pointers can pass through.
  std::vector<CodeStretch> callers;
  /// Where one can start.
  std::vector<CodeStretch> leaves;
};

/// The part of a function around its middle in which `link` holds.
inline CodeStretch stretch_with_link(const FunctionMap& map, const Symbol& function,
                                     FrameLink link) {
  constexpr u64 kFarthest = 64;
  const u64 middle = function.start + function.size / 2;
  u64 start = middle;
  u64 end = middle + 1;
  while (start > function.start && middle - start < kFarthest &&
         map.link_at(FileOffset{start - 1}) == link)
    --start;
  while (end + 1 < function.start + function.size && end - middle < kFarthest &&
         map.link_at(FileOffset{end}) == link)
    ++end;
  return {static_cast<u32>(start), static_cast<u32>(end - start)};
}

/// Takes the functions that have names, or all if the binary is stripped of most.
inline void choose_functions(ServerBinary& binary, const FunctionMap& map,
                             const SymbolTable& symbols) {
  constexpr u32 kFewNames = 32;
  constexpr size_t kMostOfEachKind = 1024;
  std::vector<Symbol> all;
  std::vector<Symbol> named;
  for (u32 index = 0; index < map.ranges().size(); ++index) {
    const Symbol& function = map.ranges()[SymbolIndex{index}];
    if (function.size < 8 || function.start - raw(binary.offset) >= binary.length) continue;
    const SymbolIndex symbol = symbols.find(function.start + function.size / 2);
    if (symbol != SymbolIndex::none) {
      if (std::string_view(symbols.linkage_name(symbol)).ends_with("@plt")) continue;
      named.push_back(function);
    }
    all.push_back(function);
  }
  for (const Symbol& function : named.size() < kFewNames ? all : named) {
    const FrameLink link = map.link_at(FileOffset{function.start + function.size / 2});
    const bool calls = link == FrameLink::record && binary.callers.size() < kMostOfEachKind;
    const bool starts = (link == FrameLink::record || link == FrameLink::untouched ||
                         link == FrameLink::link_register) &&
                        binary.leaves.size() < kMostOfEachKind;
    if (!calls && !starts) continue;
    CodeStretch stretch = stretch_with_link(map, function, link);
    stretch.start -= static_cast<u32>(raw(binary.offset));
    if (calls) binary.callers.push_back(stretch);
    if (starts) binary.leaves.push_back(stretch);
  }
}

/// Its length is 0 if it has no code.
inline ServerBinary read_server_binary(const std::string& path) {
  constexpr u64 kPage = 4096;
  ServerBinary binary{.path = path};
  auto file = ElfFile::open(open_regular_file(path));
  if (!file) return binary;
  const std::vector<LoadSegment> segments = load_segments(*file);
  const auto text = std::ranges::find_if(segments, &LoadSegment::is_text);
  if (text == segments.end()) return binary;
  const struct stat status = file_status(file->fd());
  binary.build_id = file->build_id();
  binary.file = {major(status.st_dev), minor(status.st_dev), status.st_ino};
  binary.offset = FileOffset{raw(text->offset) / kPage * kPage};
  binary.length = round_up(text->offset + text->size - binary.offset, kPage);
  const auto symbols = read_elf_symbols(*file, nullptr);
  const auto nothing = [] { return std::unique_ptr<ElfFile>(); };
  const UnwindTable table(std::move(*file), nothing, nothing);
  choose_functions(binary, table.function_map(""), *symbols);
  return binary;
}

/// The functions of the running kernel, whose code starts at `start`.
inline ServerBinary read_server_kernel(Address start) {
  std::vector<u32> starts;
  bool is_text = true;
  for_each_kallsyms_line(read_file("/proc/kallsyms").value_or(""), [&](const KallsymsLine& line) {
    is_text = is_text && line.name != "_etext";
    if (is_text && line.address >= start) starts.push_back(static_cast<u32>(line.address - start));
  });
  ServerBinary kernel{.path = "[kernel.kallsyms]", .offset = FileOffset{raw(start)}};
  for (size_t index = 1; index < starts.size(); ++index) {
    // Shorter ones are mostly the padding in front of functions.
    const u32 size = starts[index] - starts[index - 1];
    if (size > 32) kernel.callers.push_back({starts[index - 1], std::min(size - 1, 128U)});
  }
  if (kernel.callers.empty()) throw Error("the kernel's addresses are hidden", "Run it as root.");
  kernel.leaves = kernel.callers;
  kernel.length = starts.back();
  return kernel;
}

/// Binaries that are mapped together, and a call graph of their functions. The graph has a layer
/// for each depth and is never stored: a node's function and callees follow from its number.
class ServerProgram {
 public:
  struct Module {
    const ServerBinary* binary;
    /// From the start of the first.
    u64 position;
  };

  ServerProgram(u64 seed, u32 fewest_frames, u32 most_frames)
      : seed_(Dice(seed).next()), fewest_frames_(fewest_frames), most_frames_(most_frames) {}

  /// Earlier ones get more of the samples.
  void add(const ServerBinary& binary) {
    if (std::ranges::count(modules_, &binary, &Module::binary) > 0) return;
    const Module module{&binary, end_};
    end_ += round_up(binary.length, kMiB) + kMiB;
    modules_.push_back(module);
    if (!binary.callers.empty()) calling_.push_back(module);
    if (!binary.leaves.empty()) running_.push_back(module);
  }

  [[nodiscard]] const std::vector<Module>& modules() const { return modules_; }
  [[nodiscard]] bool has_stacks() const { return !calling_.empty() && !running_.empty(); }

  /// Appends the stack with this number, innermost frame first. `dice` only moves that frame's
  /// address within its function.
  void append_stack(u64 number, Address base, Dice& dice, std::vector<u64>& chain) const {
    constexpr u64 kCallSites = 4;
    constexpr u64 kNodesPerLayer = 256;
    const size_t first = chain.size();
    Dice turns(seed_ ^ Dice(number).next());
    Dice node(seed_);
    for (u64 depth = 1; depth < fewest_frames_ || turns.below(most_frames_ + 1 - depth) != 0;
         ++depth) {
      // A function has one call that it mostly makes.
      const u64 site = turns.below(4) == 0 ? turns.below(kCallSites) : 0;
      const CodeStretch code = pick(calling_, &ServerBinary::callers, node);
      chain.push_back(raw(base) + code.start + 1 + site * code.size / kCallSites);
      node = Dice(seed_ + depth * kNodesPerLayer + Dice(node.next() + site).below(kNodesPerLayer));
    }
    // Few leaves have made a frame, which most do in code that keeps frame pointers.
    const CodeStretch code = node.below(2) == 0 ? pick(running_, &ServerBinary::leaves, node)
                                                : pick(calling_, &ServerBinary::callers, node);
    chain.push_back(raw(base) + code.start + dice.below(code.size));
    std::reverse(chain.begin() + static_cast<i64>(first), chain.end());
  }

 private:
  /// The result counts from the start of the first module.
  static CodeStretch pick(const std::vector<Module>& modules,
                          std::vector<CodeStretch> ServerBinary::*kind, Dice& node) {
    const Module& module = modules[node.below(1 + node.below(modules.size()))];
    const std::vector<CodeStretch>& functions = module.binary->*kind;
    const CodeStretch code = functions[node.below(functions.size())];
    return {static_cast<u32>(module.position + code.start), code.size};
  }

  u64 seed_;
  u32 fewest_frames_;
  u32 most_frames_;
  u64 end_ = 0;
  std::vector<Module> modules_;
  /// Those that have callers, and those that have leaves.
  std::vector<Module> calling_;
  std::vector<Module> running_;
};

}  // namespace reperf
