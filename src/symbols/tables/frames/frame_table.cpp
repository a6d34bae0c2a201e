#include "symbols/tables/frames/frame_table.h"

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <numeric>
#include "base/threads/sorting.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/elf/expansion.h"
#include "symbols/tables/frames/frame_reader.h"

namespace reperf {
namespace {

/// Places in a section are kept in 31 bits.
constexpr size_t kLargestFrameSection = 2047 * kMiB;
/// Linkers merge equal CIEs, except in .debug_frame, which has one for each source file.
constexpr size_t kMostCommons = size_t{1} << 18;

FrameSection empty_section(const ElfFile& file, bool is_eh_frame) {
  return {.is_eh_frame = is_eh_frame,
          .machine = file.header().e_machine,
          .is_64_bit = file.is_64_bit(),
          .order = file.order()};
}

std::optional<GElf_Phdr> find_segment(const ElfFile& file,
                                      const std::function<bool(const GElf_Phdr&)>& wanted) {
  GElf_Phdr segment{};
  for (int number = 0; ::gelf_getphdr(file.handle(), number, &segment) != nullptr; ++number) {
    if (wanted(segment)) return segment;
  }
  return std::nullopt;
}

/// By .eh_frame_hdr, in the one encoding that linkers use.
std::optional<ElfAddress> indexed_eh_frame(const ElfFile& file) {
  const auto index = find_segment(
      file, [](const GElf_Phdr& segment) { return segment.p_type == PT_GNU_EH_FRAME; });
  const std::string head = index && index->p_filesz >= 8 ? file.read(index->p_offset, 8) : "";
  if (head.size() < 8 || head[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) return std::nullopt;
  return ElfAddress{index->p_vaddr + 4 + load<i32>(&head[4], file.order())};
}

}  // namespace

FrameSection read_eh_frame(const ElfFile& file) {
  FrameSection found = empty_section(file, true);
  if (const ElfSection* section = file.find_section(".eh_frame")) {
    found.address = ElfAddress{section->header.sh_addr};
    found.bytes = file.contents(*section);
  } else if (const auto start = indexed_eh_frame(file)) {
    // Nothing says where it ends, except its segment.
    const auto holder = find_segment(file, [&](const GElf_Phdr& segment) {
      return segment.p_type == PT_LOAD && raw(*start) - segment.p_vaddr < segment.p_filesz;
    });
    if (!holder) return found;
    const u64 distance = raw(*start) - holder->p_vaddr;
    found.address = *start;
    found.bytes = file.read(holder->p_offset + distance, holder->p_filesz - distance);
  }
  return found;
}

FrameSection read_debug_frame(const ElfFile& file) {
  FrameSection found = empty_section(file, false);
  const ElfSection* section = file.find_section(".debug_frame");
  if (section == nullptr) section = file.find_section(".zdebug_frame");
  if (section != nullptr && has_plausible_sections(file))
    found.bytes = expanded_contents(file, *section);
  return found;
}

FrameTable::FrameTable(FrameSection section) : section_(std::move(section)) {
  if (section_.bytes.size() > kLargestFrameSection) return;
  constexpr u32 kUnusable = ~u32{0};
  absl::flat_hash_map<u64, u32> numbers;
  const auto number_of = [&](u64 offset) {
    if (numbers.size() >= kMostCommons && !numbers.contains(offset)) return kUnusable;
    const auto [known, is_new] = numbers.try_emplace(offset, kUnusable);
    if (const auto common = is_new ? read_common(offset) : std::nullopt) {
      known->second = static_cast<u32>(commons_.size());
      commons_.push_back(*common);
    }
    return known->second;
  };
  // An entry takes about twice as much, and pages that are never touched cost nothing.
  constexpr size_t kSmallEntry = 24;
  functions_.reserve(section_.bytes.size() / kSmallEntry);
  try {
    for (Reader all(section_, 0, section_.bytes.size()); !all.at_end();) {
      Reader entry = all.entry();
      if (entry.at_end()) continue;
      const auto offset = entry.common_offset();
      if (const u32 common = offset ? number_of(*offset) : kUnusable; common != kUnusable)
        add_function(entry, common);
    }
  } catch (const Malformed&) {
    // The entries before the damage still serve.
  }
  sort_by_number(functions_, [](const Function& function) { return raw(function.start); });
  make_buckets();
}

void FrameTable::leave_in_file(Reread reread) {
  std::string().swap(section_.bytes);
  functions_.shrink_to_fit();
  absent_ = std::make_unique<Absent>();
  absent_->reread = std::move(reread);
  absent_->whole = section_;
}

const FrameSection* FrameTable::whole_section() const {
  if (!absent_) return &section_;
  FrameSection& whole = absent_->whole;
  absent_->loading.run([&] { whole.bytes = absent_->reread(whole.address, section_size_); });
  return whole.bytes.size() == section_size_ ? &whole : nullptr;
}

void FrameTable::make_buckets() {
  if (functions_.empty()) return;
  const ElfAddress first = functions_.front().start;
  const u64 span = functions_.back().start - first;
  while (span >> bucket_shift_ > functions_.size()) ++bucket_shift_;
  buckets_.resize((span >> bucket_shift_) + 2);
  for (const Function& function : functions_)
    ++buckets_[((function.start - first) >> bucket_shift_) + 1];
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
}

std::optional<FrameTable::Common> FrameTable::read_common(size_t offset) const try {
  // Real ones have a few dozen bytes. Damaged ones may overlap, and each is read once.
  constexpr size_t kLargestCommon = 1024;
  Reader in = Reader(section_, offset, section_.bytes.size()).entry();
  if (in.common_offset() || in.end() - in.position() > kLargestCommon) return std::nullopt;
  Common common;
  const u8 version = in.read<u8>();
  const std::string_view letters = in.text();
  // The sizes of an address and of a segment selector.
  if (version >= 4) in.skip(2);
  common.code_alignment = in.unsigned_number();
  common.data_alignment = static_cast<i64>(in.signed_number());
  const u64 return_register = version == 1 ? in.read<u8>() : in.unsigned_number();
  if (return_register >= UnwindRule::kRegisters) return std::nullopt;
  FrameRow row{.return_register = static_cast<u8>(return_register),
               .signal_frame = letters.find('S') != std::string_view::npos};
  common.has_augmentation_data = letters.starts_with('z');
  if (common.has_augmentation_data) {
    const u64 size = in.unsigned_number();
    Reader data = in;
    in.skip(size);
    for (const char letter : letters) {
      if (letter == 'L') data.skip(1);
      if (letter == 'R') common.address_encoding = data.read<u8>();
      if (letter == 'P') data.encoded(data.read<u8>());
    }
  }
  if (!Interpreter(common, in, row).run({}, {})) return std::nullopt;
  common.first_row = row;
  return common;
} catch (const Malformed&) {
  return std::nullopt;
}

void FrameTable::add_function(Reader& entry, u32 common) {
  const u8 encoding = commons_[common].address_encoding;
  const ElfAddress start = entry.address(encoding);
  const u64 size = entry.encoded(encoding);
  if (commons_[common].has_augmentation_data) entry.skip(entry.unsigned_number());
  // In .debug_frame, the functions that the linker dropped are left at address 0.
  if (size == 0 || size > ~u32{0} || (start == ElfAddress{} && !section_.is_eh_frame)) return;
  functions_.push_back({start, static_cast<u32>(size), static_cast<u32>(entry.position()),
                        static_cast<u32>(entry.end()), common});
}

const FrameTable::Function* FrameTable::function_at(ElfAddress address) const {
  if (functions_.empty() || address < functions_.front().start) return nullptr;
  const u64 bucket =
      std::min<u64>((address - functions_.front().start) >> bucket_shift_, buckets_.size() - 2);
  const auto after = std::ranges::upper_bound(functions_.begin() + buckets_[bucket],
                                              functions_.begin() + buckets_[bucket + 1], address,
                                              {}, &Function::start);
  const Function& last = *std::prev(after);
  return address - last.start < last.size ? &last : nullptr;
}

}  // namespace reperf
