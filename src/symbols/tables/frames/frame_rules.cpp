#include <elf.h>
#include "symbols/tables/frames/frame_reader.h"

namespace reperf {
namespace {

using How = FrameRow::How;

/// The callee-saved registers, as a mask of DWARF numbers. Only these matter to callers.
u32 preserved_registers(unsigned machine) {
  switch (machine) {
    case EM_X86_64: return 0xf0c8;
    case EM_386: return 0xf8;
    case EM_AARCH64: return 0xfff80000;
    case EM_S390: return 0xffc0;
    default: return 0;
  }
}

UnwindRule::Kind kind_of(How how) {
  switch (how) {
    case How::saved_at_offset: return UnwindRule::Kind::saved_at_offset;
    case How::is_offset: return UnwindRule::Kind::is_offset;
    case How::in_register: return UnwindRule::Kind::in_register;
    case How::saved_at_expression: return UnwindRule::Kind::saved_at_expression;
    default: return UnwindRule::Kind::is_expression;
  }
}

bool fits_operand(u64 number) { return static_cast<i64>(number) == static_cast<i32>(number); }

}  // namespace

bool FrameTable::Interpreter::set(u64 number, How how, u64 operand) {
  if (number < row_.registers.size()) row_.registers[number] = {how, static_cast<i32>(operand)};
  return fits_operand(operand);
}

bool FrameTable::Interpreter::restore(u64 number) {
  if (number < row_.registers.size()) row_.registers[number] = common_.first_row.registers[number];
  return true;
}

bool FrameTable::Interpreter::define_cfa(u64 number, u64 offset) {
  row_.cfa_register = static_cast<u8>(number);
  row_.cfa_offset = static_cast<i32>(offset);
  return number < UnwindRule::kRegisters && fits_operand(offset);
}

bool FrameTable::Interpreter::advance(u64 steps) {
  location_ = location_ + steps * common_.code_alignment;
  return true;
}

u64 FrameTable::Interpreter::block() {
  const size_t start = in_.position();
  in_.skip(in_.unsigned_number());
  return start;
}

bool FrameTable::Interpreter::execute(u8 instruction) {
  switch (instruction & 0xc0) {
    case DW_CFA_advance_loc: return advance(instruction & 0x3f);
    case DW_CFA_offset:
      return set(instruction & 0x3f, How::saved_at_offset, scaled(in_.unsigned_number()));
    case DW_CFA_restore: return restore(instruction & 0x3f);
    default: break;
  }
  switch (instruction) {
    // On arm64 the second says that the return address is signed, and we always clear that.
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: return true;
    case DW_CFA_set_loc: location_ = in_.address(common_.address_encoding); return true;
    case DW_CFA_advance_loc1: return advance(in_.read<u8>());
    case DW_CFA_advance_loc2: return advance(in_.read<u16>());
    case DW_CFA_advance_loc4: return advance(in_.read<u32>());
    case DW_CFA_remember_state:
      if (remembered_count_ == remembered_.size()) return false;
      remembered_[remembered_count_++] = row_;
      return true;
    case DW_CFA_restore_state:
      if (remembered_count_ == 0) return false;
      row_ = remembered_[--remembered_count_];
      return true;
    case DW_CFA_def_cfa_offset: return define_cfa(row_.cfa_register, in_.unsigned_number());
    case DW_CFA_def_cfa_offset_sf:
      return define_cfa(row_.cfa_register, scaled(in_.signed_number()));
    case DW_CFA_def_cfa_expression:
      row_.cfa_register = UnwindRule::kByExpression;
      row_.cfa_offset = static_cast<i32>(block());
      return true;
    default: break;
  }
  const u64 number = in_.unsigned_number();
  switch (instruction) {
    case DW_CFA_GNU_args_size: return true;
    case DW_CFA_def_cfa: return define_cfa(number, in_.unsigned_number());
    case DW_CFA_def_cfa_sf: return define_cfa(number, scaled(in_.signed_number()));
    case DW_CFA_def_cfa_register:
      return row_.cfa_register != UnwindRule::kByExpression &&
             define_cfa(number, static_cast<u64>(i64{row_.cfa_offset}));
    case DW_CFA_restore_extended: return restore(number);
    case DW_CFA_undefined: return set(number, How::undefined);
    case DW_CFA_same_value: return set(number, How::unchanged);
    case DW_CFA_offset_extended:
      return set(number, How::saved_at_offset, scaled(in_.unsigned_number()));
    case DW_CFA_offset_extended_sf:
      return set(number, How::saved_at_offset, scaled(in_.signed_number()));
    case DW_CFA_GNU_negative_offset_extended:
      return set(number, How::saved_at_offset, -scaled(in_.unsigned_number()));
    case DW_CFA_val_offset: return set(number, How::is_offset, scaled(in_.unsigned_number()));
    case DW_CFA_val_offset_sf: return set(number, How::is_offset, scaled(in_.signed_number()));
    case DW_CFA_register:
      return set(number, How::in_register,
                 std::min<u64>(in_.unsigned_number(), UnwindRule::kByExpression));
    case DW_CFA_expression: return set(number, How::saved_at_expression, block());
    case DW_CFA_val_expression: return set(number, How::is_expression, block());
    default: return false;
  }
}

bool FrameTable::Interpreter::run(ElfAddress start, ElfAddress wanted) {
  try {
    for (location_ = start; location_ <= wanted && !in_.at_end();) {
      if (!execute(in_.read<u8>())) return false;
    }
  } catch (const Malformed&) {
    return false;
  }
  return true;
}

std::optional<FrameRow> FrameTable::row_at(const Function& function, ElfAddress address) const {
  const Common& common = commons_[function.common];
  const FrameSection* const section = whole_section();
  if (section == nullptr) return std::nullopt;
  std::optional row = common.first_row;
  Interpreter interpreter(common, {*section, function.instructions, function.instructions_end},
                          *row);
  if (!interpreter.run(function.start, address)) row.reset();
  return row;
}

bool FrameTable::for_each_row(const Function& function,
                              const std::function<void(u32, const FrameRow&)>& visit) const {
  const Common& common = commons_[function.common];
  FrameRow row = common.first_row;
  const size_t size = function.instructions_end - function.instructions;
  FrameSection own;
  if (absent_) {
    own = section_;
    own.address = own.address + function.instructions;
    own.bytes = absent_->reread(own.address, size);
    if (own.bytes.size() != size) return false;
  }
  Interpreter interpreter(common,
                          absent_
                              ? Reader(own, 0, size)
                              : Reader(section_, function.instructions, function.instructions_end),
                          row);
  for (ElfAddress start = function.start; start - function.start < function.size;
       start = interpreter.location()) {
    if (!interpreter.run(start, start)) return false;
    visit(static_cast<u32>(start - function.start), row);
    if (interpreter.location() <= start) break;
  }
  return true;
}

std::vector<UnwindOperation> FrameTable::expression_at(i32 offset) const {
  // Real ones have a dozen at most, and each lookup decodes them anew.
  constexpr size_t kMostOperations = 64;
  // Only `row_at` gives such offsets, so the section is there.
  const FrameSection& section = *whole_section();
  Reader outer(section, offset, section.bytes.size());
  const u64 size = outer.unsigned_number();
  Reader in(section, outer.position(), outer.position() + size);
  std::vector<UnwindOperation> expression;
  while (!in.at_end()) {
    if (expression.size() == kMostOperations) throw Malformed("an unwind expression is too long");
    UnwindOperation& operation = expression.emplace_back(UnwindOperation{in.read<u8>(), 0, 0});
    if (operation.code >= DW_OP_breg0 && operation.code <= DW_OP_breg31)
      operation.first = in.signed_number();
    // Evaluation fails at any other operation with operands, whatever we make of those.
    switch (operation.code) {
      case DW_OP_const1u: operation.first = in.read<u8>(); break;
      case DW_OP_const1s: operation.first = in.extended<std::int8_t>(); break;
      case DW_OP_const2u: operation.first = in.read<u16>(); break;
      case DW_OP_const2s: operation.first = in.extended<std::int16_t>(); break;
      case DW_OP_const4u: operation.first = in.read<u32>(); break;
      case DW_OP_const4s: operation.first = in.extended<i32>(); break;
      case DW_OP_const8u:
      case DW_OP_const8s: operation.first = in.read<u64>(); break;
      case DW_OP_constu:
      case DW_OP_plus_uconst: operation.first = in.unsigned_number(); break;
      case DW_OP_consts: operation.first = in.signed_number(); break;
      case DW_OP_bregx:
        operation.first = in.unsigned_number();
        operation.second = in.signed_number();
        break;
      default: break;
    }
  }
  return expression;
}

std::optional<UnwindRule> FrameTable::rule_at(ElfAddress address) const try {
  const Function* function = function_at(address);
  const auto row = function != nullptr ? row_at(*function, address) : std::nullopt;
  if (!row) return std::nullopt;
  UnwindRule rule{.cfa_register = row->cfa_register,
                  .return_register = row->return_register,
                  .outermost = row->registers[row->return_register].how == How::undefined,
                  .signal_frame = row->signal_frame};
  if (row->cfa_register == UnwindRule::kByExpression) {
    rule.expressions.push_back(expression_at(row->cfa_offset));
  } else {
    rule.cfa_offset = row->cfa_offset;
  }
  const u32 wanted =
      rule.signal_frame ? ~u32{0} : preserved_registers(machine()) | u32{1} << rule.return_register;
  rule.registers.reserve(std::popcount(wanted));
  for (u8 number = 0; number < UnwindRule::kRegisters; ++number) {
    auto [how, operand] = row->registers[number];
    if (((wanted >> number) & 1) == 0 || how <= How::undefined) continue;
    if (how >= How::saved_at_expression) {
      // A register's expression starts with the CFA on its stack.
      auto& expression = rule.expressions.emplace_back(expression_at(operand));
      expression.insert(expression.begin(), {DW_OP_call_frame_cfa, 0, 0});
      operand = static_cast<i32>(rule.expressions.size() - 1);
    }
    rule.registers.push_back({number, kind_of(how), operand});
  }
  const bool is_plain = !rule.signal_frame && rule.expressions.empty() && !rule.registers.empty() &&
                        std::ranges::all_of(rule.registers, [](const UnwindRule::Register& saved) {
                          return saved.kind == UnwindRule::Kind::saved_at_offset;
                        });
  if (!is_plain) return rule;
  for (const UnwindRule::Register& saved : rule.registers) {
    rule.saved_mask |= u32{1} << saved.number;
    if (saved.number == rule.return_register) rule.return_offset = saved.operand;
  }
  for (size_t at = 0; at < rule.first_registers.size(); ++at)
    rule.first_registers[at] = rule.registers[std::min(at, rule.registers.size() - 1)];
  return rule;
} catch (const Malformed&) {
  return std::nullopt;
}

}  // namespace reperf
