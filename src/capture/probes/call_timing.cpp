#include "capture/probes/call_timing.h"

#include <algorithm>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/probes/function_search.h"
#include "capture/probes/probe_list.h"

namespace reperf {
namespace {

constexpr size_t kMostCallSites = 20'000;

/// Finds the direct calls in a binary, and the places that they return to.
class CallerIndex {
 public:
  explicit CallerIndex(const ProbedBinary& binary) : binary_(binary) {
    for (const GElf_Phdr& segment : binary.file().segments()) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
        scan(binary.file().read(segment.p_offset, segment.p_filesz), ElfAddress{segment.p_vaddr});
    }
    std::ranges::sort(candidates_);
  }

  /// Calls `visit(return address, place for its probe)` for each call that reaches `start`, itself
  /// or through a few tail calls.
  template <class Visit>
  void for_each_return(ElfAddress start, const Visit& visit, int tail_calls_left = 2) {
    for (auto next = std::ranges::lower_bound(candidates_, std::pair(start, ElfAddress{}));
         next != candidates_.end() && next->first == start; ++next) {
      const ElfAddress address = next->second;
      const auto caller = binary_.code_around(address);
      if (!caller) continue;
      const CodeWalk& walk =
          walks_.try_emplace(caller->start, binary_, caller->start).first->second;
      const auto found = walk.instructions().find(address);
      if (found == walk.instructions().end()) continue;
      const ElfAddress after = address + found->second.size;
      if (!found->second.calls()) {
        if (tail_calls_left > 0 && caller->start != start)
          for_each_return(caller->start, visit, tail_calls_left - 1);
      } else if (const auto point =
                     caller->holds(after) ? walk.first_taking_probe(after) : std::nullopt) {
        visit(after, *point);
      }
    }
  }

 private:
  /// Notes all bytes that would be a call or a jump. Decoding tells later which of them are.
  void scan(const std::string& code, ElfAddress start) {
    for (size_t at = 0; at < code.size(); at += binary_.is_x86() ? 1 : 4) {
      if (binary_.is_x86() && code[at] != '\xe8' && code[at] != '\xe9' && code[at] != '\xeb')
        continue;
      const auto instruction = binary_.decode(Bytes(code).subspan(at));
      if (!instruction || (instruction->flow != Instruction::Flow::call &&
                           instruction->flow != Instruction::Flow::jump))
        continue;
      if (const ElfAddress target = target_of(start + at, *instruction); binary_.is_code(target))
        candidates_.emplace_back(target, start + at);
    }
  }

  const ProbedBinary& binary_;
  /// Targets and sources.
  std::vector<std::pair<ElfAddress, ElfAddress>> candidates_;
  std::map<ElfAddress, CodeWalk> walks_;
};

/// Whether the unwind table shows a frame there, so that a jump is no tail call.
bool has_frame_at(const ProbedBinary& binary, ElfAddress address) {
  const FrameTable::Function* function = binary.frames().function_at(address);
  const auto row = function != nullptr ? binary.frames().row_at(*function, address) : std::nullopt;
  return row && (row->cfa_register != stack_pointer_of(binary) ||
                 static_cast<size_t>(row->cfa_offset) !=
                     (binary.is_x86() ? binary.file().word_size() : 0));
}

/// The register through which an instruction jumps, in the kernel's syntax; empty if it uses
/// memory.
std::string jump_register(const ProbedBinary& binary, Bytes bytes) {
  if (!binary.is_x86())
    return formatted("%x{}", (load<u32>(bytes.data(), ByteOrder::little) >> 5) & 31);
  constexpr std::array kNames{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
  const size_t opcode = as_text(bytes).find('\xff');
  const auto modrm = static_cast<u8>(bytes[opcode + 1]);
  if (modrm >> 6 != 3) return {};
  const bool extended = opcode > 0 && (static_cast<u8>(bytes[opcode - 1]) & 0xf1) == 0x41;
  return extended ? formatted("%r{}", 8 + (modrm & 7)) : formatted("%{}", kNames[modrm & 7]);
}

/// Whether an x86 jump takes its target from a table: ModRM then asks for a SIB byte.
bool jumps_through_table(Bytes bytes) {
  const auto modrm = static_cast<u8>(bytes[as_text(bytes).find('\xff') + 1]);
  return modrm >> 6 != 3 && (modrm & 7) == 4;
}

class CallPlanner {
 public:
  explicit CallPlanner(CallProbes& probes) : probes_(probes) {}

  void add(std::string_view text) {
    std::string_view name = text;
    const std::string_view binary_name = take_until(name, ':');
    if (binary_name.empty() || name.empty())
      throw Error(formatted("'{}' names no function in a binary", printable(text)),
                  "Write --function BINARY:FUNCTION.");
    const ProbedBinary& binary = binaries_.find(binary_name);
    if (!binary.can_be_decoded() || (binary.is_go() && !binary.file().is_64_bit()))
      throw Error(
          formatted("reperf cannot find the exits of functions in '{}'", printable(binary.path())),
          "It decodes x86 and arm64, and Go only for 64 bits. Count the calls with -e "
          "uprobe:BINARY:FUNCTION.");
    for (const NamedFunction& function : find_functions(binary, name)) {
      for (const ElfAddress start : function.starts) {
        if (planned_.emplace(&binary, start).second)
          add_function(binary, start, printable(function.name));
      }
    }
  }

  [[nodiscard]] const std::vector<ProbeSite>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<ProbeSite>& exits() const { return exits_; }

 private:
  using Exit = CallProbes::Exit;

  struct FoundExit {
    const ProbedBinary* binary;
    ElfAddress address;
    Exit kind;
    /// The register that a jump goes through, if any.
    std::string target;
    /// For a jump to the PLT.
    const std::string* import = nullptr;
    bool takes_probe = true;
  };

  static void find_exits(const ProbedBinary& binary, const CodeWalk& walk,
                         std::vector<FoundExit>& exits) {
    for (const auto& [address, instruction] : walk.instructions()) {
      const bool takes_probe =
          instruction.flow != Instruction::Flow::next && walk.takes_probe(address);
      const std::string* import =
          jumps_directly(instruction) ? binary.import_at(target_of(address, instruction)) : nullptr;
      if (instruction.flow == Instruction::Flow::ret) {
        exits.push_back({&binary, address, Exit::returns, {}, nullptr, takes_probe});
      } else if (import != nullptr) {
        exits.push_back({&binary,
                         address,
                         Exit::jumps,
                         {},
                         import,
                         takes_probe && instruction.flow == Instruction::Flow::jump});
      } else if (jumps_indirectly(instruction) && takes_probe && !binary.is_go() &&
                 !has_frame_at(binary, address)) {
        const Bytes bytes = walk.bytes_of(address);
        if (!(binary.is_x86() && jumps_through_table(bytes) && walk.has_hidden_code()))
          exits.push_back({&binary, address, Exit::jumps, jump_register(binary, bytes)});
      }
    }
  }

  /// Replaces jumps to the PLT by the exits of the libraries' functions, as far as those are found.
  void follow_imports(std::vector<FoundExit>& exits) {
    std::set<std::pair<const ProbedBinary*, ElfAddress>> followed;
    for (size_t index = 0; index < exits.size() && exits.size() < kMostCallSites; ++index) {
      if (exits[index].import == nullptr) continue;
      for (const auto& [library, symbol] :
           binaries_.find_import(*exits[index].binary, *exits[index].import)) {
        for (const ElfAddress start : starts_of(*library, *symbol)) {
          exits[index].takes_probe = false;
          if (followed.emplace(library, start).second)
            find_exits(*library, CodeWalk(*library, start), exits);
        }
      }
    }
  }

  void add_function(const ProbedBinary& binary, ElfAddress start, std::string name) {
    const CodeWalk walk(binary, start);
    const ElfAddress entry = entry_point(binary, walk, start);
    CallProbes::Function& function = probes_.functions.emplace_back(
        CallProbes::Function{.name = std::move(name), .code = walk.ranges()});
    function.loops_to_entry =
        walk.is_jump_target(entry) || (!binary.is_go() && walk.is_jump_target(start));

    std::vector<FoundExit> exits;
    find_exits(binary, walk, exits);
    const auto is_certain = [](const FoundExit& exit) {
      return exit.kind == Exit::returns && exit.takes_probe;
    };
    if (!binary.is_go() && (!walk.is_complete() || !std::ranges::all_of(exits, is_certain)))
      add_return_sites(binary, start, function);
    // A probe in a library slows all its callers, so it is the second choice.
    if (function.return_sites.empty() || binary.is_library()) follow_imports(exits);

    FoundExit at_entry{&binary, entry, Exit::none};
    std::set<std::pair<const ProbedBinary*, ElfAddress>> taken;
    for (const FoundExit& exit : exits) {
      if (!exit.takes_probe || !taken.emplace(exit.binary, exit.address).second) continue;
      // Two events at one address fire in no known order.
      if (exit.binary == &binary && exit.address == entry) {
        at_entry = exit;
      } else {
        exits_.push_back(make_site(exit, exit.binary == &binary, 0));
      }
    }
    entries_.push_back(make_site(at_entry, true, 0));
  }

  void add_return_sites(const ProbedBinary& binary, ElfAddress start,
                        CallProbes::Function& function) {
    std::map<ElfAddress, ElfAddress> points;
    callers_.try_emplace(&binary, binary)
        .first->second.for_each_return(
            start, [&](ElfAddress after, ElfAddress point) { points.emplace(after, point); });
    for (const auto& [after, point] : points) {
      function.return_sites.push_back(after);
      exits_.push_back(make_site({&binary, point, Exit::returns}, true,
                                 binary.is_x86() ? static_cast<u8>(binary.file().word_size()) : 0));
    }
  }

  /// For the latest function.
  ProbeSite make_site(const FoundExit& exit, bool in_own_binary, u8 popped) {
    if (probes_.sites.size() == kMostCallSites)
      throw Error(formatted("these functions need more than {} probes", kMostCallSites),
                  "Name fewer.");
    const ProbedBinary& binary = *exit.binary;
    probes_.sites.push_back({static_cast<u32>(probes_.functions.size() - 1), exit.kind,
                             in_own_binary ? std::optional(exit.address) : std::nullopt, popped});
    const size_t bits = 8 * binary.file().word_size();
    if (const size_t earlier = std::exchange(bits_, bits); earlier != 0 && earlier != bits)
      throw Error("programs of 32 and of 64 bits cannot be timed together",
                  "Time them in two runs.");
    const std::string goroutine = binary.is_x86() ? "%r14" : "%x28";
    return {.place = probe_place(binary, exit.address),
            .fields = formatted(
                "site=\\{}:u32 sp=%sp:u64 back={}:u{} to={}:u64 g={}:u64 top={}:u64",
                probes_.sites.size() - 1,
                binary.is_x86() ? formatted("{:+}(%sp)", -int{popped}) : "%x30", bits,
                exit.target.empty() ? "\\0" : exit.target, binary.is_go() ? goroutine : "\\0",
                binary.is_go() ? formatted("+8({})", goroutine) : "\\0")};
  }

  CallProbes& probes_;
  ProbedBinaries binaries_;
  std::map<const ProbedBinary*, CallerIndex> callers_;
  std::set<std::pair<const ProbedBinary*, ElfAddress>> planned_;
  std::vector<ProbeSite> entries_;
  std::vector<ProbeSite> exits_;
  size_t bits_ = 0;
};

}  // namespace

CallTiming::CallTiming(std::span<const std::string> names, const Tracefs& tracefs) {
  CallPlanner planner(probes_);
  for (const std::string& name : names) planner.add(name);
  if (std::ranges::all_of(probes_.sites, [](const CallProbes::Site& site) {
        return site.exit == CallProbes::Exit::none;
      })) {
    throw Error(formatted("'{}' never returns", printable(join(names, "' or '"))),
                "Count its calls with 'reperf stat -e uprobe:BINARY:FUNCTION'.");
  }
  run_ = std::make_unique<RunProbes>(tracefs);
  probes_.entries = run_->add("entry", planner.entries());
  if (!planner.exits().empty()) probes_.exits = run_->add("exit", planner.exits());
}

CallTiming::~CallTiming() = default;

}  // namespace reperf
