#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>
#include "format/call_probes.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/frames/frame_table.h"
#include "unwind/instruction.h"

namespace reperf {

struct FunctionSymbol {
  /// The linkage name, without a version.
  std::string name;
  CodeRange code;
  /// The code only chooses the function's implementation, when the binary is loaded.
  bool is_ifunc = false;
  bool is_global = false;
};

/// A program or library, with what is needed to place probes in it.
class ProbedBinary {
 public:
  /// Throws unless the file is a program or library for this machine.
  explicit ProbedBinary(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const ElfFile& file() const { return file_; }
  [[nodiscard]] unsigned machine() const { return file_.header().e_machine; }
  [[nodiscard]] bool is_x86() const { return machine() == EM_X86_64 || machine() == EM_386; }
  [[nodiscard]] bool is_go() const { return is_go_; }
  [[nodiscard]] bool is_library() const;
  [[nodiscard]] bool has_landing_pads() const {
    return file_.find_section(".gcc_except_table") != nullptr;
  }
  /// Whether it defines or imports a function with this linkage name.
  [[nodiscard]] bool mentions(std::string_view name) const;

  /// From the binary and its debug file, in order of address, aliases included.
  [[nodiscard]] const std::vector<FunctionSymbol>& functions() const { return functions_; }
  [[nodiscard]] std::span<const FunctionSymbol> functions_starting_at(ElfAddress address) const;
  /// The function around an address, as its symbol or else its unwind table bounds it.
  [[nodiscard]] std::optional<CodeRange> code_around(ElfAddress address) const;
  /// What the PLT stub there calls; null if there is none. An IFUNC of its own has an empty name.
  [[nodiscard]] const std::string* import_at(ElfAddress address) const;
  [[nodiscard]] const FrameTable& frames() const { return frames_; }
  /// The strings of its dynamic section that have this tag, such as DT_NEEDED.
  [[nodiscard]] std::vector<std::string> dynamic_strings(i64 tag) const;

  [[nodiscard]] bool is_code(ElfAddress address) const;
  [[nodiscard]] bool can_be_decoded() const { return is_x86() || machine() == EM_AARCH64; }
  [[nodiscard]] std::optional<Instruction> decode(Bytes code) const;
  /// Throws if the file does not hold the address.
  [[nodiscard]] FileOffset offset_of(ElfAddress address) const;

 private:
  bool add_symbols(const ElfFile& source, u32 type);
  void add_packed_symbols();
  void settle_symbols();

  std::string path_;
  ElfFile file_;
  FrameTable frames_;
  bool is_go_;
  std::vector<FunctionSymbol> functions_;
  std::set<std::string, std::less<>> undefined_;
  std::map<ElfAddress, std::string> imports_;
};

/// A function in one of several binaries.
struct FunctionInBinary {
  const ProbedBinary* binary;
  const FunctionSymbol* symbol;
};

/// Finds binaries by name, and reads each only once.
class ProbedBinaries {
 public:
  /// A name without a slash is sought in the current directory, on PATH and among the libraries,
  /// where "c", "libc" and "libc.so.6" are the same. Throws if it is in none.
  const ProbedBinary& find(std::string_view name);
  /// The definitions to which the dynamic linker would probably bind one of a binary's imports.
  std::vector<FunctionInBinary> find_import(const ProbedBinary& importer, std::string_view name);

 private:
  const ProbedBinary& open(const std::string& path);

  std::map<std::string, ProbedBinary> by_path_;
};

}  // namespace reperf
