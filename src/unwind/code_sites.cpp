#include "unwind/code_sites.h"

#include <elf.h>

#include "unwind/code_analysis.h"

namespace reperf {
namespace {

/// The vdso that is at hand may be the 64-bit one, which says nothing about a 32-bit task's.
const UnwindTable* table_for(const Frame& frame, const MachineRegisters& machine) {
  const UnwindTable* table = frame.binary->unwind_table();
  return table != nullptr && machine.word_size == 4 && table->eh_frame().machine() == EM_X86_64
             ? nullptr
             : table;
}

bool code_starts_with(MachineCode& code, FileOffset offset, std::string_view pattern) {
  const Bytes bytes = code.bytes_at(offset);
  return std::string_view(bytes.data(), bytes.size()).starts_with(pattern);
}

/// Whether .eh_frame has one function for both a call's last byte and the address after it.
bool is_within_function(const UnwindTable& table, const Frame& call) {
  const auto address = table.address_of(FileOffset{call.offset});
  const FrameTable::Function* function = address ? table.eh_frame().function_at(*address) : nullptr;
  return function != nullptr && *address - function->start + 1 < function->size;
}

bool is_in_plt(const Frame& frame) {
  const LoadedSymbols& symbols = frame.binary->symbols();
  const SymbolIndex index =
      symbols.table ? symbols.table->find(frame.offset + symbols.bias) : SymbolIndex::none;
  return index != SymbolIndex::none &&
         std::string_view(symbols.table->linkage_name(index)).ends_with("@plt");
}

}  // namespace

bool StackPlace::could_be_returned_to() const {
  if (site.decoded) return site.after_call || site.returns_from_signal();
  const BinaryKind kind = frame.binary->identity().kind;
  return kind != BinaryKind::unknown && kind != BinaryKind::anonymous;
}

CodeSites::CodeSites(const MachineRegisters& machine)
    : machine_(&machine), sites_(size_t{1} << kSiteBits), calls_(size_t{1} << kCallBits) {}

const UnwindRule& CodeSites::signal_rule(const SignalFrame& layout, i32 popped) {
  UnwindRule rule{.cfa_register = machine_->stack_pointer,
                  .return_register = MachineRegisters::kProgramCounter,
                  .signal_frame = true,
                  .cfa_offset = -popped};
  i32 offset = layout.registers_at;
  for (const u8 number : layout.registers) {
    rule.registers.push_back({number, UnwindRule::Kind::saved_at_offset, offset});
    offset += machine_->word_size;
  }
  rule.registers.push_back(
      {rule.return_register, UnwindRule::Kind::saved_at_offset, layout.address_at});
  return *keep(std::move(rule));
}

const UnwindRule* CodeSites::trampoline_rule(MachineCode& code, FileOffset offset,
                                             bool interrupted) {
  // NOP, ENDBR64 and ENDBR32.
  for (const std::string_view opening : {"\x90", "\xf3\x0f\x1e\xfa", "\xf3\x0f\x1e\xfb"}) {
    if (machine_->calls_push && code_starts_with(code, offset, opening))
      offset = offset + opening.size();
  }
  for (const SignalFrame& layout : machine_->signal_frames) {
    for (const std::string_view trampoline : layout.trampolines) {
      const u64 most_done = interrupted ? std::min<u64>(trampoline.size(), raw(offset)) : 0;
      for (u64 done = 0; done <= most_done; ++done) {
        if (!code_starts_with(code, FileOffset{raw(offset) - done}, trampoline)) continue;
        // i386's old trampoline first pops the signal's number.
        const bool popped = done > 0 && trampoline.front() == '\x58';
        return &signal_rule(layout, popped ? machine_->word_size : 0);
      }
    }
  }
  return nullptr;
}

void CodeSites::derive_rule(MachineCode& code, const Frame& frame, bool interrupted,
                            CodeSite& site) {
  const FileOffset next{frame.offset + (interrupted ? 0 : 1)};
  std::optional<UnwindRule> rule;
  site.basis = CodeSite::Basis::path_to_return;
  if (site.decoded) {
    rule = rule_from_return(code, next, !interrupted);
  } else if (interrupted && machine_->decode == nullptr && is_in_plt(frame)) {
    rule = UnwindRule{.cfa_register = machine_->stack_pointer,
                      .return_register = machine_->return_address,
                      .cfa_offset = static_cast<i32>(machine_->cfa_bias)};
  }
  if (!rule && site.decoded) {
    rule = rule_from_prologue(code, next, !interrupted);
    site.basis = CodeSite::Basis::prologue;
  }
  if (rule) site.rule = keep(std::move(*rule));
  if (!rule) site.basis = CodeSite::Basis::none;
}

CodeSite CodeSites::examine(const Frame& frame, bool interrupted, Finding finding) {
  const UnwindTable* table = table_for(frame, *machine_);
  if (table == nullptr) return {};
  CodeSite site{.rule = table->find(FileOffset{frame.offset})};
  if (site.rule != nullptr) site.basis = CodeSite::Basis::table;
  if (site.returns_from_signal() || (site.rule != nullptr && interrupted)) return site;
  // Reading the code costs more than the rule did, and nothing odd lies within such a function.
  if (finding == Finding::rule && site.rule != nullptr && is_within_function(*table, frame)) {
    site.after_call = site.presumed = true;
    return site;
  }

  MachineCode code(*table, *machine_);
  const FileOffset next{frame.offset + (interrupted ? 0 : 1)};
  if (const UnwindRule* rule = trampoline_rule(code, next, interrupted))
    return {.rule = rule, .basis = CodeSite::Basis::signal_trampoline};
  site.decoded = machine_->decode != nullptr && !code.bytes_at(next).empty();
  if (site.decoded && !interrupted) {
    const auto calls = code.calls_before(next);
    site.after_call = calls.indirect || calls.direct_target.has_value();
    // Go's tables describe its calls on the system stack as if it had not left the goroutine's.
    const bool bare = site.rule == nullptr || (site.rule->cfa_register == machine_->stack_pointer &&
                                               site.rule->registers.size() == 1);
    if (bare && machine_->word_size == 8 && machine_->calls_push && site.after_call &&
        code.follows_stack_switch(next) &&
        (site.rule != nullptr || !rule_from_return(code, next, true))) {
      site.rule = keep({.outermost = true});
      site.basis = CodeSite::Basis::table;
    }
    if (!site.after_call && code.may_start_function(next)) {
      const UnwindRule* own = table->find(next);
      site.ends_fiber = own == nullptr || own->outermost || is_frameless(*own, *machine_);
    }
  }
  if (site.rule != nullptr || site.ends_fiber) return site;
  const auto instruction = code.at(next);
  site.before_trap = instruction && instruction->flow == Instruction::Flow::trap;
  derive_rule(code, frame, interrupted, site);
  return site;
}

CallDetails CodeSites::call_at(const StackPlace& place) {
  const Key key{place.frame.binary, place.frame.offset};
  auto& [cached, details] = calls_[key.hash() >> (64 - kCallBits)];
  if (cached == key) return details;
  const UnwindTable& table = *place.frame.binary->unwind_table();
  MachineCode code(table, *machine_);
  const FileOffset last_byte{place.frame.offset};
  const auto [target, indirect] = code.calls_before(last_byte + 1);
  details = {indirect || (target && may_tail_call_anywhere(code, *target)), target};
  const auto address = table.address_of(last_byte);
  if (const auto* function = address ? table.eh_frame().function_at(*address) : nullptr) {
    details.record_height =
        frame_record_height(code, FileOffset{raw(last_byte) - (*address - function->start)});
  }
  cached = key;
  return details;
}

}  // namespace reperf
