#include "symbols/tables/elf/elf_layout.h"

#include <algorithm>
#include <bit>
#include <map>

namespace reperf {
namespace {

/// The tags of PT_DYNAMIC, and the tables to which they lead.
class DynamicTags {
 public:
  explicit DynamicTags(const ElfFile& binary) : binary_(binary) {
    constexpr u64 kLargest = 64 * kKiB;
    for (const GElf_Phdr& segment : binary.segments()) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const std::string bytes = binary.read(segment.p_offset, std::min(segment.p_filesz, kLargest));
      const size_t word = binary.word_size();
      for (size_t at = 0; at + 2 * word <= bytes.size() && binary.load_word(&bytes[at]) != DT_NULL;
           at += 2 * word)
        values_.try_emplace(binary.load_word(&bytes[at]), binary.load_word(&bytes[at + word]));
      break;
    }
  }

  /// 0 if the tag is absent.
  u64 operator[](u64 tag) const {
    const auto found = values_.find(tag);
    return found != values_.end() ? found->second : 0;
  }

  /// No tag has this number, but either hash table implies it.
  [[nodiscard]] u64 symbol_count() const {
    if ((*this)[DT_HASH] == 0) return (*this)[DT_GNU_HASH] != 0 ? count_in_gnu_hash() : 0;
    const u16 machine = binary_.header().e_machine;
    const bool is_wide = (machine == EM_S390 && binary_.is_64_bit()) || machine == EM_ALPHA;
    if (!is_wide) return number_at((*this)[DT_HASH] + sizeof(u32));
    return binary_.word_at(ElfAddress{(*this)[DT_HASH] + sizeof(u64)});
  }

 private:
  [[nodiscard]] u64 number_at(u64 address) const {
    const std::string bytes = binary_.read_loaded(ElfAddress{address}, sizeof(u32));
    return bytes.size() == sizeof(u32) ? load<u32>(bytes.data(), binary_.order()) : 0;
  }

  /// The last symbol ends the chain of the bucket that starts latest.
  [[nodiscard]] u64 count_in_gnu_hash() const {
    constexpr u64 kLongestChain = 64 * kKiB;
    const u64 table = (*this)[DT_GNU_HASH];
    const u64 first_hashed = number_at(table + 4);
    const u64 buckets_at = table + 16 + number_at(table + 8) * binary_.word_size();
    const std::string buckets =
        binary_.read_loaded(ElfAddress{buckets_at}, number_at(table) * sizeof(u32));
    u64 last = 0;
    for (size_t at = 0; at + sizeof(u32) <= buckets.size(); at += sizeof(u32))
      last = std::max<u64>(last, load<u32>(&buckets[at], binary_.order()));
    if (last == 0 || last < first_hashed) return first_hashed;
    const u64 chains_at = buckets_at + buckets.size();
    for (const u64 limit = last + kLongestChain; last < limit; ++last) {
      if (number_at(chains_at + (last - first_hashed) * sizeof(u32)) % 2 != 0) return last + 1;
    }
    return first_hashed;
  }

  const ElfFile& binary_;
  std::map<u64, u64> values_;
};

/// One more than the highest symbol that these relocations name. A GNU hash table that is empty
/// does not count the undefined symbols, which are those that PLT stubs call.
u64 count_relocated_symbols(const ElfFile& binary, const ElfSection& relocations) {
  const size_t word = binary.word_size();
  const size_t entry = (relocations.header.sh_type == SHT_RELA ? 3 : 2) * word;
  const std::string bytes = binary.contents(relocations);
  u64 count = 0;
  for (size_t at = 0; at + entry <= bytes.size(); at += entry)
    count =
        std::max(count, (binary.load_word(&bytes[at + word]) >> (binary.is_64_bit() ? 32 : 8)) + 1);
  return count;
}

}  // namespace

void restore_segment_offsets(std::span<GElf_Phdr> segments) {
  // A segment's offset must equal its address modulo its alignment, and linkers take the first
  // such offset after the segment before. Only writable segments are shorter in the file than in
  // memory, and they follow the code.
  u64 end = 0;
  for (GElf_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    const u64 alignment = std::has_single_bit(segment.p_align) ? segment.p_align : 1;
    segment.p_offset = end + ((segment.p_vaddr - end) & (alignment - 1));
    segment.p_filesz = segment.p_memsz;
    end = segment.p_offset + segment.p_filesz;
  }
}

std::vector<ElfSection> sections_from_segments(const ElfFile& binary) {
  constexpr u32 kStrings = 1;
  constexpr u32 kSymbols = 2;
  const DynamicTags tags(binary);
  std::vector<ElfSection> sections(1);
  const auto add = [&](std::string_view name, u32 type, u64 address, u64 size, u32 link) {
    const auto offset = address != 0 ? binary.offset_of(ElfAddress{address}) : std::nullopt;
    sections.push_back(offset ? ElfSection{name,
                                           {.sh_type = type,
                                            .sh_addr = address,
                                            .sh_offset = raw(*offset),
                                            .sh_size = size,
                                            .sh_link = link}}
                              : ElfSection{});
  };
  add(".dynstr", SHT_STRTAB, tags[DT_STRTAB], tags[DT_STRSZ], 0);
  add(".dynsym", SHT_DYNSYM, tags[DT_SYMTAB], 0, kStrings);
  add(".rela.dyn", SHT_RELA, tags[DT_RELA], tags[DT_RELASZ], kSymbols);
  add(".rel.dyn", SHT_REL, tags[DT_REL], tags[DT_RELSZ], kSymbols);
  const bool has_addends = tags[DT_PLTREL] == DT_RELA;
  add(has_addends ? ".rela.plt" : ".rel.plt", has_addends ? SHT_RELA : SHT_REL, tags[DT_JMPREL],
      tags[DT_PLTRELSZ], kSymbols);

  u64 symbols = tags.symbol_count();
  for (const ElfSection& relocations : std::span(sections).subspan(kSymbols + 1))
    symbols = std::max(symbols, count_relocated_symbols(binary, relocations));
  sections[kSymbols].header.sh_size =
      symbols * (binary.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));

  // Real binaries have fewer than ten, and symbols are matched against each.
  constexpr size_t kMostSections = 32;
  for (const GElf_Phdr& segment : binary.segments()) {
    if (segment.p_type != PT_LOAD || sections.size() == kMostSections) continue;
    const u64 flags = SHF_ALLOC | ((segment.p_flags & PF_X) != 0 ? SHF_EXECINSTR : 0) |
                      ((segment.p_flags & PF_W) != 0 ? SHF_WRITE : 0);
    sections.push_back({"",
                        {.sh_type = SHT_PROGBITS,
                         .sh_flags = flags,
                         .sh_addr = segment.p_vaddr,
                         .sh_offset = segment.p_offset,
                         .sh_size = segment.p_filesz}});
  }
  return sections;
}

}  // namespace reperf
