#include "symbols/tables/frames/unwind_table.h"

#include <absl/hash/hash.h>
#include <sys/resource.h>
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/frames/function_map.h"

namespace reperf {

UnwindTable::UnwindTable(ElfFile binary, Opener reopen, Opener open_debug_file)
    : segments_(load_segments(binary)),
      reopen_(std::move(reopen)),
      open_debug_file_(std::move(open_debug_file)),
      eh_frame_(read_eh_frame(binary)) {
  // The kernel hands out the lowest free number, so this leaves half of them to other work.
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (binary.fd() < 0 || static_cast<u64>(binary.fd()) < limit.rlim_cur / 2)
    binary_ = std::make_shared<ElfFile>(std::move(binary));
}

UnwindTable::UnwindTable(Lookup lookup) : lookup_(std::move(lookup)), eh_frame_(FrameSection{}) {}

UnwindTable::~UnwindTable() = default;

void UnwindTable::leave_section_in_file() {
  if (!binary_ || binary_->fd() < 0) return;
  const ElfSection* section = binary_->find_section(".eh_frame");
  if (section == nullptr || section->header.sh_size != eh_frame_.section_size()) return;
  const u64 distance = section->header.sh_offset - section->header.sh_addr;
  eh_frame_.leave_in_file([file = binary_, distance](ElfAddress address, size_t size) {
    return file->read(raw(address) + distance, size);
  });
}

std::optional<ElfAddress> UnwindTable::address_of(FileOffset offset) const {
  for (const LoadSegment& segment : segments_) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
}

std::optional<FileOffset> UnwindTable::offset_of(ElfAddress address) const {
  for (const LoadSegment& segment : segments_) {
    if (address - segment.address < segment.size)
      return segment.offset + (address - segment.address);
  }
  return std::nullopt;
}

std::shared_ptr<const ElfFile> UnwindTable::file() const {
  return binary_ || !reopen_ ? binary_ : reopen_();
}

const FunctionMap& UnwindTable::function_map(std::string_view binary_name) const {
  making_function_map_.run(
      [&] { function_map_ = std::make_unique<FunctionMap>(*this, binary_name); });
  return *function_map_;
}

std::string UnwindTable::code(FileOffset offset, size_t size) const {
  const auto binary = file();
  return binary ? binary->read(raw(offset), size) : "";
}

std::optional<UnwindRule> UnwindTable::find_in_sections(FileOffset offset) const {
  const auto address = address_of(offset);
  if (!address) return std::nullopt;
  if (auto rule = eh_frame_.rule_at(*address)) return rule;
  loading_debug_frame_.run([&] {
    const auto binary = file();
    FrameSection section = binary ? read_debug_frame(*binary) : FrameSection{};
    if (const auto debug_file = section.bytes.empty() ? open_debug_file_() : nullptr)
      section = read_debug_frame(*debug_file);
    debug_frame_ = FrameTable(std::move(section));
  });
  return debug_frame_.rule_at(*address);
}

size_t UnwindTable::RuleHash::operator()(const UnwindRule& rule) const {
  size_t hash = absl::HashOf(rule.cfa_register, rule.cfa_offset);
  for (const auto& [number, kind, operand] : rule.registers)
    hash = absl::HashOf(hash, number, operand);
  for (const auto& expression : rule.expressions) {
    for (const auto& [code, first, second] : expression)
      hash = absl::HashOf(hash, code, first, second);
  }
  return hash;
}

std::pair<const UnwindRule*, u16> UnwindTable::intern(UnwindRule rule) const {
  std::atomic<u16>& cached = numbers_by_hash_[RuleHash()(rule) & (numbers_by_hash_.size() - 1)];
  if (const u16 number = cached; number != 0 && *numbered_rules_[number].load() == rule)
    return {numbered_rules_[number], number};
  const std::scoped_lock lock(mutex_);
  const auto& [kept, number] = *rules_.try_emplace(std::move(rule), rules_.size() + 1).first;
  if (number >= numbered_rules_.size()) return {&kept, 0};
  numbered_rules_[number] = &kept;
  return {&kept, cached = static_cast<u16>(number)};
}

const UnwindRule* UnwindTable::find(FileOffset offset) const {
  constexpr unsigned kNumberBits = 13;
  constexpr size_t kMostCached = 1 << 16;
  making_cache_.run([&] {
    found_ =
        decltype(found_)(std::bit_ceil(std::min(eh_frame_.functions().size() + 1, kMostCached)));
    numbered_rules_ = decltype(numbered_rules_)(std::min<size_t>(found_.size(), 1 << kNumberBits));
    numbers_by_hash_ = decltype(numbers_by_hash_)(numbered_rules_.size());
  });
  std::atomic<u64>& cached = found_[(raw(offset) * kOddMixer >> 32) & (found_.size() - 1)];
  if (const u64 entry = cached.load(std::memory_order_acquire);
      entry != 0 && entry >> kNumberBits == raw(offset))
    return numbered_rules_[entry % (1 << kNumberBits)];

  auto rule = lookup_ ? lookup_(offset) : find_in_sections(offset);
  if (!rule) return nullptr;
  const auto [kept, number] = intern(std::move(*rule));
  if (number != 0 && raw(offset) >> (64 - kNumberBits) == 0)
    cached.store(raw(offset) << kNumberBits | number, std::memory_order_release);
  return kept;
}

}  // namespace reperf
