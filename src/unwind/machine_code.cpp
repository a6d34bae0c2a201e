#include "unwind/machine_code.h"

namespace reperf {

Bytes MachineCode::bytes_at(FileOffset offset) {
  constexpr u64 kBlockSize = 512;
  constexpr u64 kMargin = 16;
  const u64 into = offset - block_start_;
  if (into >= block_.size() || block_.size() - into < kMargin) {
    block_start_ = FileOffset{raw(offset) - std::min(raw(offset), kBlockSize / 4)};
    block_ = table_.code(block_start_, kBlockSize);
    if (block_.empty()) block_ = table_.code(block_start_ = offset, kMargin);
  }
  return Bytes(block_).subspan(offset - block_start_);
}

std::optional<Instruction> MachineCode::at(FileOffset offset) {
  return machine_.decode != nullptr ? machine_.decode(bytes_at(offset)) : std::nullopt;
}

std::optional<Instruction> MachineCode::ending_at(FileOffset end, size_t size) {
  const auto instruction = raw(end) >= size ? at(FileOffset{raw(end) - size}) : std::nullopt;
  return instruction && instruction->size == size ? instruction : std::nullopt;
}

MachineCode::CallsBefore MachineCode::calls_before(FileOffset offset) {
  // Prefixes aside, an indirect call of x86 takes 2 to 7 bytes.
  const size_t longest = machine_.calls_push ? 7 : 4;
  CallsBefore calls;
  for (size_t size = machine_.calls_push ? 2 : 4; size <= longest && size <= raw(offset); ++size) {
    // Every new return address comes here, so most sizes are ruled out without decoding.
    const Bytes bytes = bytes_at(FileOffset{raw(offset) - size});
    if (bytes.empty() || (machine_.calls_push && bytes[0] != '\xe8' && bytes[0] != '\xff'))
      continue;
    const auto instruction = ending_at(offset, size);
    if (!instruction || !instruction->calls()) continue;
    const FileOffset target = displaced(offset, instruction->target - instruction->size);
    if (instruction->flow == Instruction::Flow::indirect_call) {
      calls.indirect = true;
    } else if (table_.address_of(target)) {
      calls.direct_target = target;
    }
  }
  return calls;
}

bool MachineCode::follows_stack_switch(FileOffset offset) {
  constexpr u64 kReach = 32;
  const auto replaces_stack = [&](const Instruction::Move& move) {
    return move.reg == machine_.stack_pointer && move.base != machine_.stack_pointer &&
           move.base != machine_.frame_pointer &&
           (move.kind == Instruction::Move::Kind::add ||
            move.kind == Instruction::Move::Kind::load);
  };
  for (u64 back = 1; back <= std::min(kReach, raw(offset)); ++back) {
    FileOffset place{raw(offset) - back};
    auto instruction = at(place);
    if (!instruction ||
        std::none_of(instruction->moves().begin(), instruction->moves().end(), replaces_stack))
      continue;
    while (instruction && instruction->flow == Instruction::Flow::next && place < offset)
      instruction = at(place = place + instruction->size);
    if (instruction && instruction->calls() && place + instruction->size == offset) return true;
  }
  return false;
}

bool MachineCode::may_start_function(FileOffset offset) {
  constexpr size_t kLongestPadding = 8;
  for (size_t size = 1; size <= kLongestPadding; ++size) {
    const auto last = ending_at(offset, size);
    if (last && (last->is_padding || (last->flow != Instruction::Flow::next &&
                                      last->flow != Instruction::Flow::branch)))
      return true;
  }
  return false;
}

}  // namespace reperf
