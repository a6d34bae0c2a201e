#include "capture/probes/return_hazards.h"

#include <algorithm>
#include <deque>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kThrowers =
    "__cxa_throw __cxa_rethrow _Unwind_RaiseException _Unwind_Resume_or_Rethrow rust_panic "
    "rust_begin_unwind";
constexpr std::string_view kSignsOfExceptions =
    "__gxx_personality_v0 __cxa_throw rust_eh_personality _Unwind_RaiseException";
constexpr std::string_view kStackSwitchers = "swapcontext setcontext jump_fcontext ontop_fcontext";
/// They return twice, have no return address, or use it to tell who calls them.
constexpr std::string_view kReadersOfReturnAddress =
    "_start setjmp _setjmp __sigsetjmp getcontext vfork __vfork clone __clone dlopen dlmopen dlsym "
    "dlvsym mcount _mcount __fentry__";
/// The C library's functions that call back into the program.
constexpr std::string_view kCallersOfCallbacks =
    "qsort qsort_r bsearch lfind lsearch tsearch tfind tdelete twalk tdestroy ftw nftw ftw64 "
    "nftw64 scandir scandir64 glob "
    "pthread_once __pthread_once call_once dl_iterate_phdr __libc_start_main twalk_r scandirat "
    "fts_read argp_parse _obstack_newchunk";

bool mentions_any(const ProbedBinary& binary, std::string_view names) {
  return std::ranges::any_of(split(names, " "),
                             [&](std::string_view name) { return binary.mentions(name); });
}

bool is_c_library(const ProbedBinary& binary) {
  const std::string_view name = base_name(binary.path());
  return name.starts_with("libc.so") || name.starts_with("libm.so") ||
         name.starts_with("libpthread.so") || name.starts_with("ld-");
}

/// The C library's other public functions use pointers only for the vdso and for its own streams.
bool takes_no_callback(const ProbedBinary& binary, ElfAddress start) {
  const auto aliases = binary.functions_starting_at(start);
  return is_c_library(binary) && std::ranges::any_of(aliases, &FunctionSymbol::is_global) &&
         std::ranges::none_of(aliases, [](const FunctionSymbol& alias) {
           return is_one_of(alias.name, kCallersOfCallbacks);
         });
}

/// A search of the call graph. Hazards are clauses that follow "it"; empty for none.
class HazardSearch {
 public:
  explicit HazardSearch(ProbedBinaries& binaries) : binaries_(binaries) {}

  std::string search(const ProbedBinary& binary, ElfAddress start) {
    constexpr size_t kMostFunctions = 5000;
    if (binary.is_library() && !takes_no_callback(binary, start))
      pointer_hazard_ = "calls through a pointer, and a program's callback may throw";
    enter(binary, start, true);
    for (; hazard_.empty() && !waiting_.empty(); waiting_.pop_front()) {
      if (seen_.size() > kMostFunctions) return "calls too many functions to check";
      visit(waiting_.front());
    }
    return hazard_.empty() && calls_unknown_code_ ? pointer_hazard_ : hazard_;
  }

 private:
  struct Visit {
    const ProbedBinary* binary;
    ElfAddress start;
    /// False below a function that never returns. Such a one throws by name, or ends the process.
    bool may_return;
  };

  void enter(const ProbedBinary& binary, ElfAddress start, bool may_return) {
    if (inspected_.insert(&binary).second && !is_c_library(binary)) {
      // A static C program holds the unwinder too, for cancelling threads.
      const bool is_static_c = binary.mentions("__libc_setup_tls") &&
                               !mentions_any(binary, "__gxx_personality_v0 rust_eh_personality");
      if (!is_static_c &&
          (mentions_any(binary, kSignsOfExceptions) ||
           std::ranges::any_of(binary.dynamic_strings(DT_NEEDED), [](const std::string& name) {
             return name.find("c++") != std::string::npos;
           })))
        pointer_hazard_ = "calls through a pointer, and an exception may pass through it";
      if (mentions_any(binary, kStackSwitchers))
        pointer_hazard_ = "calls through a pointer, in a program that switches stacks";
    }
    if (seen_.emplace(&binary, start, may_return).second)
      waiting_.push_back({&binary, start, may_return});
  }

  void check_name(std::string_view name) {
    if (is_one_of(name, kThrowers) || name.starts_with("_ZN4core9panicking"))
      hazard_ = "may throw an exception, or panic";
    if (is_one_of(name, kStackSwitchers)) hazard_ = formatted("may switch stacks, by {}", name);
  }

  void call_import(const Visit& from, const std::string& name) {
    check_name(name);
    if (name.empty() || !hazard_.empty()) return;
    const auto definitions = binaries_.find_import(*from.binary, name);
    if (definitions.empty())
      hazard_ = formatted("calls {}, whose library is not known", printable(name));
    if (is_one_of(name, kCallersOfCallbacks)) calls_unknown_code_ = true;
    for (const auto& [binary, symbol] : definitions) {
      if (is_c_library(*binary)) continue;
      for (const ElfAddress start : starts_of(*binary, *symbol))
        enter(*binary, start, from.may_return);
    }
  }

  /// Compilers load the stack pointer only from the frame, and never from a parameter.
  static bool switches_stack(const ProbedBinary& binary, const Instruction& instruction) {
    using Kind = Instruction::Move::Kind;
    const u8 stack = stack_pointer_of(binary);
    const u8 frame = binary.machine() == EM_X86_64 ? 6 : binary.machine() == EM_386 ? 5 : 29;
    return std::ranges::any_of(instruction.moves(), [&](const Instruction::Move& move) {
      const bool from_parameter = binary.machine() == EM_X86_64
                                      ? move.base == 4 || move.base == 5
                                      : binary.machine() == EM_AARCH64 && move.base < 4;
      return move.reg == stack &&
             ((move.kind == Kind::load && move.base != stack && move.base != frame) ||
              (move.kind == Kind::add && from_parameter));
    });
  }

  /// Returns whether they show that the function is safe, whatever it calls.
  bool check_names(const Visit& here, const CodeWalk& walk) {
    const ProbedBinary& binary = *here.binary;
    bool is_known_to_be_safe = false;
    for (const CodeRange& range : walk.ranges()) {
      for (const FunctionSymbol& alias : binary.functions_starting_at(range.start)) {
        check_name(alias.name);
        // longjmp only drops frames, which the kernel allows for. Unwinding resumes only after a
        // throw.
        is_known_to_be_safe =
            is_known_to_be_safe ||
            (range.start == here.start && (alias.name.find("longjmp") != std::string::npos ||
                                           is_one_of(alias.name, "_Unwind_Resume abort")));
      }
    }
    return is_known_to_be_safe;
  }

  void visit(Visit here) {
    const ProbedBinary& binary = *here.binary;
    const CodeWalk walk(binary, here.start);
    if (check_names(here, walk)) return;
    here.may_return =
        here.may_return && std::ranges::any_of(walk.instructions(), [&](const auto& entry) {
          const auto& [address, instruction] = entry;
          return instruction.flow == Instruction::Flow::ret || jumps_indirectly(instruction) ||
                 (jumps_directly(instruction) &&
                  binary.import_at(target_of(address, instruction)) != nullptr);
        });
    if (!walk.is_complete() && here.may_return) calls_unknown_code_ = true;
    for (const auto& [address, instruction] : walk.instructions()) {
      if (!hazard_.empty()) return;
      const bool is_switch =
          instruction.flow == Instruction::Flow::indirect_jump && walk.has_hidden_code();
      if (instruction.flow == Instruction::Flow::indirect_call ||
          (jumps_indirectly(instruction) && !is_switch))
        calls_unknown_code_ = calls_unknown_code_ || here.may_return || !is_c_library(binary);
      if (here.may_return && switches_stack(binary, instruction))
        hazard_ = formatted("may switch stacks, in {}", describe_address(binary, here.start));
      if (instruction.flow != Instruction::Flow::call && !jumps_directly(instruction)) continue;
      const ElfAddress target = target_of(address, instruction);
      if (const std::string* import = binary.import_at(target)) {
        if (imports_.emplace(&binary, target).second) call_import(here, *import);
      } else if (instruction.calls()) {
        enter(binary, target, here.may_return);
      }
    }
  }

  ProbedBinaries& binaries_;
  std::deque<Visit> waiting_;
  std::set<std::tuple<const ProbedBinary*, ElfAddress, bool>> seen_;
  std::set<std::pair<const ProbedBinary*, ElfAddress>> imports_;
  std::set<const ProbedBinary*> inspected_;
  std::string hazard_;
  bool calls_unknown_code_ = false;
  /// What a call of unknown code would risk.
  std::string pointer_hazard_;
};

std::string hazard_at(ProbedBinaries& binaries, const ProbedBinary& binary, ElfAddress point) {
  if (binary.is_go())
    return "is written in Go, whose runtime moves stacks and crashes on a changed return address";
  if (!binary.can_be_decoded())
    return "cannot be checked, since reperf does not decode this processor's instructions";
  const ElfAddress start = binary.code_around(point).value_or(CodeRange{point}).start;
  if (CodeWalk(binary, start).first_taking_probe(start) != point)
    return "is not the start of a function";
  if (raw(start) == binary.file().header().e_entry) return "has no return address";
  for (const FunctionSymbol& alias : binary.functions_starting_at(start)) {
    if (is_one_of(alias.name, kReadersOfReturnAddress) ||
        alias.name.find(".cold") != std::string::npos)
      return "does not return as other functions do";
  }
  return HazardSearch(binaries).search(binary, start);
}

}  // namespace

void require_safe_return_probe(ProbedBinaries& binaries, const ProbedBinary& binary,
                               const NamedFunction& function) {
  for (const ElfAddress point : function.starts) {
    const std::string hazard = hazard_at(binaries, binary, point);
    if (hazard.empty()) continue;
    throw Error(formatted("a return probe on '{}' could kill the program: it {}",
                          printable(function.name), hazard),
                formatted("'reperf latency --function {0}:{1}' times its calls safely, and "
                          "uprobe:{0}:{1} counts them.",
                          printable(binary.path()), printable(function.name)));
  }
}

}  // namespace reperf
