#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gtest/gtest.h>
#include <cstdlib>
#include "base/strings/formatted.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/frames/frame_table.h"

namespace reperf {
namespace {

using How = FrameRow::How;

/// libdw gives every rule as an expression, and these are the shapes that it uses for plain ones.
FrameRow::Register libdw_register(Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  EXPECT_EQ(::dwarf_frame_register(frame, number, room.data(), &steps, &count), 0);
  if (count == 0) return {steps == nullptr ? How::unchanged : How::undefined, 0};
  const bool is_value = steps[count - 1].atom == DW_OP_stack_value;
  if (steps != room.data()) return {is_value ? How::is_expression : How::saved_at_expression, 0};
  if (steps[0].atom == DW_OP_regx) return {How::in_register, static_cast<i32>(steps[0].number)};
  const bool has_offset = count > 1 && steps[1].atom == DW_OP_plus_uconst;
  return {is_value ? How::is_offset : How::saved_at_offset,
          has_offset ? static_cast<i32>(steps[1].number) : 0};
}

void expect_same_row(const FrameRow& row, Dwarf_Frame* frame) {
  bool signal_frame = false;
  EXPECT_EQ(row.return_register, ::dwarf_frame_info(frame, nullptr, nullptr, &signal_frame));
  EXPECT_EQ(row.signal_frame, signal_frame);
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  ASSERT_EQ(::dwarf_frame_cfa(frame, &cfa, &count), 0);
  if (count == 1 && cfa->atom == DW_OP_bregx) {
    EXPECT_EQ(row.cfa_register, cfa->number);
    EXPECT_EQ(row.cfa_offset, static_cast<i32>(cfa->number2));
  } else {
    EXPECT_EQ(row.cfa_register, UnwindRule::kByExpression);
  }
  for (int number = 0; number < UnwindRule::kRegisters; ++number) {
    const FrameRow::Register ours = row.registers[number];
    const FrameRow::Register theirs = libdw_register(frame, number);
    // For what the table leaves out, libdw fills in the machine's conventions.
    const bool is_convention = theirs.how == How::undefined ||
                               (theirs.how == How::is_offset && theirs.operand == 0) ||
                               (theirs.how == How::in_register && theirs.operand == number);
    if (ours.how == How::unchanged && is_convention) continue;
    EXPECT_EQ(ours.how, theirs.how) << "register " << number;
    if (ours.how >= How::saved_at_offset && ours.how <= How::in_register) {
      EXPECT_EQ(ours.operand, theirs.operand) << "register " << number;
    }
  }
}

void expect_rows_of_libdw(const std::string& path) {
  constexpr size_t kMostFunctions = 4000;
  constexpr u32 kRowsInFunction = 12;
  const auto file = ElfFile::open(open_regular_file(path));
  if (!file) FAIL() << path;
  const FrameTable table(read_eh_frame(*file));
  const std::unique_ptr<Dwarf_CFI, decltype(&::dwarf_cfi_end)> cfi(
      ::dwarf_getcfi_elf(file->handle()), ::dwarf_cfi_end);
  const auto functions = table.functions();
  ASSERT_GT(functions.size(), 100U);
  for (size_t index = 0; index < functions.size(); index += 1 + functions.size() / kMostFunctions) {
    const FrameTable::Function& function = functions[index];
    for (u32 at = 0; at < function.size; at += 1 + std::min(at, function.size / kRowsInFunction)) {
      const ElfAddress address = function.start + at;
      Dwarf_Frame* frame = nullptr;
      ASSERT_EQ(::dwarf_cfi_addrframe(cfi.get(), raw(address), &frame), 0);
      const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);
      const auto row = table.row_at(function, address);
      if (row) expect_same_row(*row, frame);
      ASSERT_TRUE(row && !testing::Test::HasFailure())
          << formatted("{} at {:#x}", path, raw(address));
    }
  }
}

TEST(FrameTable, GivesTheSameRowsWithItsSectionLeftInTheFile) {
  Dl_info library{};
  ASSERT_NE(::dladdr(stdin, &library), 0);
  const auto file = ElfFile::open(open_regular_file(library.dli_fname));
  if (!file) FAIL();
  const FrameTable whole(read_eh_frame(*file));
  FrameTable left(read_eh_frame(*file));
  FrameTable lost(read_eh_frame(*file));
  left.leave_in_file(
      [&](ElfAddress address, size_t size) { return file->read_loaded(address, size); });
  lost.leave_in_file([](ElfAddress, size_t) { return std::string(); });
  const auto rows_of = [](const FrameTable& table, const FrameTable::Function& function) {
    std::vector<i64> rows;
    table.for_each_row(function, [&](u32 distance, const FrameRow& row) {
      rows.insert(rows.end(), {distance, row.cfa_register,
                               row.cfa_register != UnwindRule::kByExpression ? row.cfa_offset : 0});
    });
    return rows;
  };
  for (size_t index = 0; index < whole.functions().size(); index += 7) {
    const FrameTable::Function& function = whole.functions()[index];
    const ElfAddress middle = function.start + function.size / 2;
    ASSERT_EQ(rows_of(left, function), rows_of(whole, function));
    ASSERT_TRUE(left.rule_at(middle) == whole.rule_at(middle));
    ASSERT_FALSE(lost.rule_at(middle));
  }
}

TEST(FrameTableBesideLibdw, AgreesOnTheCLibrary) {
  Dl_info library{};
  ASSERT_NE(::dladdr(stdin, &library), 0);
  expect_rows_of_libdw(library.dli_fname);
}

TEST(FrameTableBesideLibdw, AgreesOnThisProgram) { expect_rows_of_libdw("/proc/self/exe"); }

#ifdef __x86_64__
TEST(FrameTableBesideLibdw, AgreesOnThe32BitCLibrary) {
  const std::string path = "/usr/lib32/libc.so.6";
  if (!open_regular_file(path)) GTEST_SKIP() << "needs libc6-i386";
  expect_rows_of_libdw(path);
}
#endif

}  // namespace
}  // namespace reperf
