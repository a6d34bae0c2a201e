#pragma once

#include <gelf.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "format/records/build_id.h"

namespace reperf {

struct ElfSection {
  std::string_view name;
  GElf_Shdr header;
  Elf_Scn* handle;
};

/// An ELF binary, read on demand. One thread at a time may use it.
class ElfFile {
 public:
  /// These give nothing if the bytes are not ELF.
  static std::optional<ElfFile> open(UniqueFd fd);
  static std::optional<ElfFile> from_memory(Bytes image);
  /// A copy of part of a file.
  static std::optional<ElfFile> open_member(UniqueFd container, FileOffset start, u64 size);

  [[nodiscard]] int fd() const { return fd_.get(); }
  /// Where it is now, with links resolved; empty for a copy in memory.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] u64 size() const { return size_; }
  [[nodiscard]] const GElf_Ehdr& header() const { return header_; }
  [[nodiscard]] ByteOrder order() const;
  [[nodiscard]] bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }
  [[nodiscard]] size_t word_size() const { return is_64_bit() ? sizeof(u64) : sizeof(u32); }
  /// Reads a word of the file's size and order. The caller has checked the bounds.
  [[nodiscard]] u64 load_word(const char* at) const {
    return is_64_bit() ? load<u64>(at, order()) : load<u32>(at, order());
  }
  [[nodiscard]] BuildId build_id() const;
  /// False for a separate debug file. Its offsets, in `segments`, `address_of` and `offset_of`, are
  /// those of its binary, and there is nothing to read at them.
  [[nodiscard]] bool has_code() const;

  /// Those of the types PT_LOAD, PT_NOTE and PT_DYNAMIC.
  [[nodiscard]] const std::vector<GElf_Phdr>& segments() const { return segments_; }
  [[nodiscard]] bool has_section_headers() const {
    return sections().empty() || sections()[0].handle != nullptr;
  }

  /// Indexed by section number. Without section headers, see sections_from_segments.
  [[nodiscard]] const std::vector<ElfSection>& sections() const;
  [[nodiscard]] const ElfSection* find_section(std::string_view name) const;
  [[nodiscard]] const ElfSection* find_section_of_type(u32 type) const;

  /// A section's bytes as stored; empty if it has none or claims more than the file holds.
  [[nodiscard]] std::string contents(const ElfSection& section) const;
  /// The same in native layout, for libelf's accessors; null if unreadable.
  [[nodiscard]] Elf_Data* entries(const ElfSection& section) const;

  /// Another descriptor for its bytes, wherever they are; for a member, for its whole container.
  [[nodiscard]] UniqueFd share() const;
  /// For libdw.
  [[nodiscard]] Elf* handle() const { return elf_.get(); }
  /// Empty if the file does not hold them all.
  [[nodiscard]] std::string read(u64 offset, u64 size) const;
  [[nodiscard]] std::string read_loaded(ElfAddress address, u64 size) const;
  /// 0 if the file does not hold it.
  [[nodiscard]] u64 word_at(ElfAddress address) const;

  [[nodiscard]] std::optional<ElfAddress> address_of(FileOffset offset) const;
  /// Where a loaded address comes from in this file.
  [[nodiscard]] std::optional<FileOffset> offset_of(ElfAddress address) const;

 private:
  struct Closer {
    void operator()(Elf* elf) const { ::elf_end(elf); }
  };

  ElfFile() = default;
  bool read_headers(Elf* elf);
  [[nodiscard]] bool holds(u64 offset, u64 size) const {
    return offset <= size_ && size <= size_ - offset;
  }

  UniqueFd fd_;
  UniqueFd container_;
  std::vector<char> image_;
  u64 size_ = 0;
  std::unique_ptr<Elf, Closer> elf_;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> segments_;
  mutable std::vector<ElfSection> sections_;
};

/// Whether a file has ELF's magic number there.
bool is_elf(int fd, FileOffset start = {});

/// One symbol table of an ELF file, which must outlive it.
class ElfSymbols {
 public:
  /// The first table of that type, SHT_SYMTAB or SHT_DYNSYM; it is empty if there is none.
  ElfSymbols(const ElfFile& file, u32 type);

  [[nodiscard]] bool empty() const { return entries_ == nullptr; }
  [[nodiscard]] size_t size_hint() const {
    return empty() ? 0 : entries_->d_size / sizeof(Elf64_Sym);
  }

  /// Calls `visit(symbol, name)` for each symbol that has a name.
  template <class Visit>
  void for_each(Visit visit) const {
    GElf_Sym symbol{};
    for (int index = 0; ::gelf_getsym(entries_, index, &symbol) != nullptr; ++index) {
      if (symbol.st_name != 0 && symbol.st_name < strings_.size())
        visit(symbol, &strings_[symbol.st_name]);
    }
  }

  /// The block of names that `st_name` indexes. Taking it ends the table's use.
  std::string take_strings() { return std::move(strings_); }

 private:
  Elf_Data* entries_ = nullptr;
  /// What `entries_` points to, if the file has it compressed.
  std::string expanded_;
  std::string strings_;
};

}  // namespace reperf
