#include "capture/probes/code_walk.h"

#include <algorithm>

namespace reperf {
namespace {

bool goes_on(const Instruction& instruction) {
  return instruction.flow == Instruction::Flow::next ||
         instruction.flow == Instruction::Flow::branch || instruction.calls();
}

i64 arm64_field(u32 word, unsigned shift, unsigned width) {
  return static_cast<i32>(word << (32 - shift - width)) >> (32 - width);
}

}  // namespace

u8 stack_pointer_of(const ProbedBinary& binary) {
  return binary.machine() == EM_X86_64 ? 7 : binary.machine() == EM_386 ? 4 : 31;
}

CodeWalk::CodeWalk(const ProbedBinary& binary, ElfAddress entry)
    : binary_(binary), waiting_{entry} {
  while (!waiting_.empty()) {
    while (!waiting_.empty()) {
      const ElfAddress next = waiting_.back();
      waiting_.pop_back();
      follow(next);
    }
    for (auto& [start, part] : parts_) {
      if (may_hide_code_ && !std::exchange(part.gaps_checked, true)) check_gaps(part);
    }
  }
}

CodeWalk::Part* CodeWalk::part_for(ElfAddress address) {
  constexpr u64 kLargestFunction = 16 * kMiB;
  const auto range = binary_.code_around(address);
  if (!range || range->size > kLargestFunction) return nullptr;
  const auto [entry, added] = parts_.try_emplace(range->start, Part{*range});
  Part& part = entry->second;
  if (added) part.bytes = binary_.file().read_loaded(range->start, range->size);
  return address - part.range.start < part.bytes.size() ? &part : nullptr;
}

void CodeWalk::follow(ElfAddress address) {
  if (binary_.import_at(address) != nullptr) return;
  const Part* part = part_for(address);
  complete_ = complete_ && part != nullptr;
  while (part != nullptr && !instructions_.contains(address)) {
    const Bytes bytes = Bytes(part->bytes).subspan(address - part->range.start);
    const auto instruction =
        instructions_.size() < kMostInstructions ? binary_.decode(bytes) : std::nullopt;
    complete_ = complete_ && instruction;
    if (!instruction || !add(address, *instruction, bytes.first(instruction->size)) ||
        !goes_on(*instruction))
      return;
    address = address + instruction->size;
    // What follows a call that never returns may be data, or the next function.
    if (instruction->calls() && (references_.contains(address) || !part->range.holds(address)))
      return;
    if (part->range.holds(address)) continue;
    // Assembly may run on into the next function.
    if (!instruction->is_padding && binary_.code_around(address)) waiting_.push_back(address);
    return;
  }
}

bool CodeWalk::add(ElfAddress address, const Instruction& instruction, Bytes bytes) {
  const auto next = instructions_.upper_bound(address);
  if (next != instructions_.begin() &&
      address - std::prev(next)->first < std::prev(next)->second.size) {
    shared_.insert(std::prev(next)->first);
    return false;
  }
  if (next != instructions_.end() && next->first - address < instruction.size) {
    shared_.insert(next->first);
    return false;
  }
  instructions_.emplace_hint(next, address, instruction);
  if (jumps_directly(instruction)) {
    waiting_.push_back(target_of(address, instruction));
    jump_targets_.insert(waiting_.back());
  } else if (instruction.flow != Instruction::Flow::call && !instruction.is_padding) {
    add_references(address, bytes);
  }
  may_hide_code_ = may_hide_code_ || instruction.flow == Instruction::Flow::indirect_jump ||
                   (instruction.calls() && (binary_.is_go() || binary_.has_landing_pads()));
  return true;
}

void CodeWalk::add_references(ElfAddress address, Bytes bytes) {
  const auto note = [&](u64 value) {
    if (binary_.is_code(ElfAddress{value})) references_.insert(ElfAddress{value});
  };
  if (!binary_.is_x86()) {
    const auto word = load<u32>(bytes.data(), ByteOrder::little);
    const auto distance = static_cast<u64>(4 * arm64_field(word, 5, 19));
    const u64 low_bits = (word >> 29) & 3;
    // LDR of a literal; ADR; ADRP; and ADD of an immediate.
    if ((word & 0x3b000000) == 0x18000000) note(raw(address) + distance);
    if ((word & 0x9f000000) == 0x10000000) note(raw(address) + distance + low_bits);
    if ((word & 0x9f000000) == 0x90000000)
      pages_[word & 31] = (raw(address) & ~u64{0xfff}) + ((distance + low_bits) << 12);
    if ((word & 0xffc00000) == 0x91000000 && pages_[(word >> 5) & 31] != 0)
      note(pages_[(word >> 5) & 31] + ((word >> 10) & 0xfff));
    return;
  }
  // Any four bytes may be an address, or one relative to %rip if ModRM before them says so.
  for (size_t at = 1; at + sizeof(u32) <= bytes.size(); ++at) {
    const auto value = load<i32>(&bytes[at], ByteOrder::little);
    if (binary_.machine() == EM_X86_64 && at >= 2 &&
        (static_cast<u8>(bytes[at - 1]) & 0xc7) == 0x05)
      note(raw(address) + bytes.size() + static_cast<u64>(i64{value}));
    if (binary_.file().header().e_type == ET_EXEC) note(static_cast<u32>(value));
  }
}

void CodeWalk::check_gaps(const Part& part) {
  const CodeRange range{part.range.start, part.bytes.size()};
  ElfAddress known_until = range.start;
  for (auto next = instructions_.lower_bound(range.start);
       next != instructions_.end() && range.holds(next->first); ++next) {
    if (next->first > known_until) check_gap(part, {known_until, next->first - known_until});
    known_until = next->first + next->second.size;
  }
  if (known_until < range.end()) check_gap(part, {known_until, range.end() - known_until});
}

void CodeWalk::check_gap(const Part& part, CodeRange gap) {
  const Bytes bytes = Bytes(part.bytes).subspan(gap.start - part.range.start, gap.size);
  const auto reference = references_.lower_bound(gap.start);
  bool is_code = (reference == references_.end() || !gap.holds(*reference)) &&
                 (binary_.is_go() || binary_.frames().function_at(gap.start) != nullptr);
  std::vector<ElfAddress> blocks;
  bool in_block = false;
  for (size_t at = 0; at < bytes.size() && is_code;) {
    const auto instruction = binary_.decode(bytes.subspan(at));
    const ElfAddress address = gap.start + at;
    // Zeros decode on x86, but no compiler writes that instruction.
    is_code = instruction && !(binary_.is_x86() && bytes[at] == 0 && bytes[at + 1] == 0) &&
              (!jumps_directly(*instruction) || binary_.is_code(target_of(address, *instruction)));
    if (!is_code) break;
    if (!in_block && !instruction->is_padding && instruction->flow != Instruction::Flow::trap) {
      blocks.push_back(address);
      in_block = true;
    }
    in_block = in_block && goes_on(*instruction);
    at += instruction->size;
  }
  complete_ = complete_ && is_code;
  if (!is_code) return;
  has_hidden_code_ = has_hidden_code_ || !blocks.empty();
  waiting_.insert(waiting_.end(), blocks.begin(), blocks.end());
}

std::vector<CodeRange> CodeWalk::ranges() const {
  std::vector<CodeRange> ranges;
  ranges.reserve(parts_.size());
  for (const auto& [start, part] : parts_) ranges.push_back(part.range);
  return ranges;
}

Bytes CodeWalk::bytes_of(ElfAddress address) const {
  const size_t size = instructions_.at(address).size;
  for (auto part = parts_.upper_bound(address); part != parts_.begin();) {
    --part;
    if (address - part->first + size <= part->second.bytes.size())
      return Bytes(part->second.bytes).subspan(address - part->first, size);
  }
  return {};
}

bool CodeWalk::takes_probe(ElfAddress address) const {
  const auto found = instructions_.find(address);
  if (found == instructions_.end() || shared_.contains(address) ||
      found->second.flow == Instruction::Flow::trap)
    return false;
  if (!binary_.is_x86()) return true;
  // The kernel refuses LOCK and four segment prefixes. It takes some VEX and EVEX instructions for
  // the jumps that have the same opcode, and emulates those in their place.
  const std::string_view bytes = as_text(bytes_of(address));
  const size_t first = bytes.find_first_not_of("\x64\x65\x66\x67\xf2\xf3");
  return first != std::string_view::npos &&
         std::string_view("\x26\x2e\x36\x3e\xf0\xc4\xc5\x62\x8f").find(bytes[first]) ==
             std::string_view::npos;
}

std::optional<ElfAddress> CodeWalk::first_taking_probe(ElfAddress address) const {
  for (; !takes_probe(address); address = address + instructions_.at(address).size) {
    const auto found = instructions_.find(address);
    if (found == instructions_.end() || found->second.flow != Instruction::Flow::next)
      return std::nullopt;
    for (const Instruction::Move& move : found->second.moves()) {
      if (move.reg == stack_pointer_of(binary_)) return std::nullopt;
    }
  }
  return address;
}

}  // namespace reperf
