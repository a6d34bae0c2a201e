#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "base/bytes.h"
#include "base/threads/once.h"
#include "symbols/tables/frames/unwind_rule.h"

namespace reperf {

class ElfFile;

/// The contents of an .eh_frame or .debug_frame section.
struct FrameSection {
  std::string bytes;
  /// Where the first byte is loaded.
  ElfAddress address{};
  bool is_eh_frame = true;
  /// ELF's number.
  unsigned machine = 0;
  bool is_64_bit = true;
  ByteOrder order = ByteOrder::native;
};

/// These are empty if the file has none. The first needs no section headers.
FrameSection read_eh_frame(const ElfFile& file);
FrameSection read_debug_frame(const ElfFile& file);

/// What the call frame instructions say at one address. It is cheaper than an UnwindRule, since its
/// expressions stay in the section.
struct FrameRow {
  enum class How : u8 {
    unchanged,
    undefined,
    saved_at_offset,
    is_offset,
    in_register,
    saved_at_expression,
    is_expression
  };
  struct Register {
    How how;
    /// An offset from the CFA, a register, or where the expression lies in the section.
    i32 operand;
  };

  std::array<Register, UnwindRule::kRegisters> registers;
  /// With UnwindRule::kByExpression, the offset is where the expression lies.
  u8 cfa_register;
  i32 cfa_offset;
  u8 return_register;
  bool signal_frame;
};

/// DWARF call frame information (CFI), indexed by function. Any thread may use it.
///
/// A section is a list of entries. An FDE covers one function, and holds instructions that change
/// the rules as the address advances; it starts from those of a common entry, a CIE. We index the
/// FDEs once, and run one's instructions for each lookup. libdw does the same several times more
/// slowly, and only under a lock. Entries that are damaged are left out.
class FrameTable {
 public:
  struct Function {
    ElfAddress start;
    u32 size;
    /// Where its instructions lie in the section.
    u32 instructions;
    u32 instructions_end;
    u32 common;
  };

  explicit FrameTable(FrameSection section);

  /// Reads some bytes at an address of the section; none if it cannot. Any thread may call it.
  using Reread = std::function<std::string(ElfAddress, size_t)>;
  /// Frees the section, of which `for_each_row` needs little. The first lookup of a row reads it
  /// again.
  void leave_in_file(Reread reread);
  [[nodiscard]] size_t section_size() const { return section_size_; }

  /// In order of their starts.
  [[nodiscard]] std::span<const Function> functions() const { return functions_; }
  /// Null if none covers the address.
  [[nodiscard]] const Function* function_at(ElfAddress address) const;
  /// The function covers the address. Nothing if its instructions are damaged.
  [[nodiscard]] std::optional<FrameRow> row_at(const Function& function, ElfAddress address) const;
  [[nodiscard]] std::optional<UnwindRule> rule_at(ElfAddress address) const;
  /// Calls `visit(distance from the function's start, row)` for each row, in order. False if its
  /// instructions are damaged.
  bool for_each_row(const Function& function,
                    const std::function<void(u32, const FrameRow&)>& visit) const;
  [[nodiscard]] unsigned machine() const { return section_.machine; }

 private:
  /// A CIE.
  struct Common {
    u64 code_alignment = 1;
    i64 data_alignment = 1;
    u8 address_encoding = 0;
    bool has_augmentation_data = false;
    FrameRow first_row{};
  };
  class Reader;
  class Interpreter;

  [[nodiscard]] std::optional<Common> read_common(size_t offset) const;
  void add_function(Reader& entry, u32 common);
  void make_buckets();
  [[nodiscard]] std::vector<UnwindOperation> expression_at(i32 offset) const;

  /// Null if it cannot be read again.
  [[nodiscard]] const FrameSection* whole_section() const;

  /// What is there for a section that was left in its file.
  struct Absent {
    Reread reread;
    Once loading;
    FrameSection whole;
  };

  FrameSection section_;
  size_t section_size_ = section_.bytes.size();
  std::unique_ptr<Absent> absent_;
  std::vector<Common> commons_;
  std::vector<Function> functions_;
  /// The span of all functions is cut into about one equal bucket for each, and a search covers
  /// only one. This is the number of functions that start before each.
  std::vector<u32> buckets_;
  unsigned bucket_shift_ = 0;
};

}  // namespace reperf
