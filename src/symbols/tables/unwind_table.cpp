#include "symbols/tables/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <cstdlib>
#include "symbols/tables/dwarf_handle.h"
#include "symbols/tables/frame_check.h"

namespace reperf {
namespace {

using RuleKind = UnwindRule::Kind;

/// The callee-saved registers, as a mask of DWARF numbers. Only these matter to callers.
u32 preserved_registers(unsigned machine) {
  switch (machine) {
    case EM_X86_64: return 0xf0c8;
    case EM_AARCH64: return 0xfff80000;
    case EM_S390: return 0xffc0;
    default: return 0;
  }
}

bool fits_operand(u64 number) { return static_cast<i64>(number) == static_cast<i32>(number); }

i32 add_expression(UnwindRule& rule, std::span<const Dwarf_Op> operations) {
  std::vector<UnwindOperation>& expression = rule.expressions.emplace_back();
  for (const Dwarf_Op& operation : operations)
    expression.push_back({operation.atom, operation.number, operation.number2});
  return static_cast<i32>(rule.expressions.size() - 1);
}

/// libdw states every rule as an expression; the usual ones are turned back into numbers.
void add_register(UnwindRule& rule, u8 number, std::span<const Dwarf_Op> operations) {
  const bool is_value = operations.back().atom == DW_OP_stack_value;
  if (is_value) operations = operations.first(operations.size() - 1);
  if (operations.empty()) return;
  const Dwarf_Op& last = operations.back();
  const bool from_cfa =
      operations[0].atom == DW_OP_call_frame_cfa &&
      (operations.size() == 1 ||
       (operations.size() == 2 && last.atom == DW_OP_plus_uconst && fits_operand(last.number)));
  if (from_cfa) {
    rule.registers.push_back({number, is_value ? RuleKind::is_offset : RuleKind::saved_at_offset,
                              operations.size() == 1 ? 0 : static_cast<i32>(last.number)});
  } else if (operations.size() == 1 && last.atom == DW_OP_regx) {
    rule.registers.push_back(
        {number, RuleKind::in_register,
         static_cast<i32>(std::min<u64>(last.number, UnwindRule::kByExpression))});
  } else {
    rule.registers.push_back({number,
                              is_value ? RuleKind::is_expression : RuleKind::saved_at_expression,
                              add_expression(rule, operations)});
  }
}

std::optional<UnwindRule> read_rule(Dwarf_Frame* frame, u32 preserved, Dwarf_Addr& end) {
  UnwindRule rule;
  const int return_register = ::dwarf_frame_info(frame, nullptr, &end, &rule.signal_frame);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (return_register < 0 || return_register >= UnwindRule::kRegisters ||
      ::dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
    return std::nullopt;
  rule.return_register = static_cast<u8>(return_register);
  if (count == 1 && operations->atom == DW_OP_bregx &&
      operations->number < UnwindRule::kRegisters && fits_operand(operations->number2)) {
    rule.cfa_register = static_cast<u8>(operations->number);
    rule.cfa_offset = static_cast<i32>(operations->number2);
  } else {
    rule.cfa_register = UnwindRule::kByExpression;
    add_expression(rule, {operations, count});
  }

  const u32 wanted = rule.signal_frame ? ~u32{0} : preserved | u32{1} << return_register;
  for (u8 number = 0; number < UnwindRule::kRegisters; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (((wanted >> number) & 1) == 0 ||
        ::dwarf_frame_register(frame, number, room.data(), &operations, &count) != 0)
      continue;
    if (count > 0) add_register(rule, number, {operations, count});
    // No operations, but a place for them, is libdw's way to say "undefined".
    if (count == 0 && operations != nullptr && number == return_register) rule.outermost = true;
  }
  return rule;
}

}  // namespace

class UnwindTable::Parser {
 public:
  Parser(ElfFile binary, std::function<std::unique_ptr<ElfFile>()> open_debug_file)
      : binary_(std::move(binary)),
        open_debug_file_(std::move(open_debug_file)),
        eh_frame_(has_safe_eh_frame(binary_) ? ::dwarf_getcfi_elf(binary_.handle()) : nullptr) {}
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { ::dwarf_cfi_end(eh_frame_); }

  const UnwindRule* find(FileOffset offset) {
    const auto address = binary_.address_of(offset);
    if (!address) return nullptr;
    const auto known = ranges_.upper_bound(raw(*address));
    if (known != ranges_.end() && known->second.start <= raw(*address)) return known->second.rule;
    const UnwindRule* rule = find_in(eh_frame_, raw(*address));
    return rule != nullptr ? rule : find_in(debug_frame(), raw(*address));
  }

 private:
  struct Range {
    Dwarf_Addr start;
    const UnwindRule* rule;
  };

  const UnwindRule* find_in(Dwarf_CFI* table, Dwarf_Addr address) {
    Dwarf_Frame* frame = nullptr;
    if (table == nullptr || ::dwarf_cfi_addrframe(table, address, &frame) != 0) return nullptr;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);
    Dwarf_Addr end = 0;
    auto rule = read_rule(frame, preserved_registers(binary_.header().e_machine), end);
    if (!rule) return nullptr;
    const UnwindRule* shared = &*rules_.insert(std::move(*rule)).first;
    // After DW_CFA_restore_state libdw reports too early a start, so the range starts at our
    // address.
    ranges_[end] = {address, shared};
    return shared;
  }

  Dwarf_CFI* debug_frame() {
    if (const auto open = std::exchange(open_debug_file_, nullptr)) {
      if (binary_.find_section(".debug_frame") == nullptr) debug_file_ = open();
      const ElfFile& source = debug_file_ ? *debug_file_ : binary_;
      if (source.find_section(".debug_frame") != nullptr) dwarf_ = open_dwarf(source);
      if (dwarf_ && !has_safe_debug_frame(source)) dwarf_.reset();
    }
    return dwarf_ ? ::dwarf_getcfi(dwarf_.get()) : nullptr;
  }

  ElfFile binary_;
  std::function<std::unique_ptr<ElfFile>()> open_debug_file_;
  std::unique_ptr<ElfFile> debug_file_;
  DwarfHandle dwarf_;
  Dwarf_CFI* eh_frame_;
  std::set<UnwindRule> rules_;
  /// The address ranges whose rules are known, by their ends.
  std::map<Dwarf_Addr, Range> ranges_;
};

UnwindTable::UnwindTable(ElfFile binary, std::function<std::unique_ptr<ElfFile>()> open_debug_file)
    : parser_(std::make_unique<Parser>(std::move(binary), std::move(open_debug_file))) {}

UnwindTable::~UnwindTable() = default;

const UnwindRule* UnwindTable::find(FileOffset offset) const {
  // A lookup takes a microsecond or two, far less than going to sleep and being woken.
  constexpr int kTriesBeforeSleeping = 1000;
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int tries = 0; tries < kTriesBeforeSleeping; ++tries) {
    if (lock.try_lock()) break;
  }
  if (!lock.owns_lock()) lock.lock();
  return parser_->find(offset);
}

}  // namespace reperf
