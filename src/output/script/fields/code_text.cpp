#include "output/script/fields/code_text.h"

#include "base/strings/formatted.h"
#include "output/script/fields/sample_details.h"

namespace reperf {
namespace {

/// No code runs straight on for longer, so branches further apart have a gap between them.
constexpr u64 kLongestBlock = 16 * kKiB;
/// How much is shown after the last branch, if the sample lies before that branch's target.
constexpr u64 kLongestStrayBlock = 128;
constexpr size_t kBranchTextWidth = 30;

char counter_letter(size_t slot) { return static_cast<char>('A' + slot % 26); }

}  // namespace

Frame CodeWriter::frame_at(Address address) {
  return reader_.resolver().resolve_anywhere(mode_near(reader_.head().mode, address), address);
}

const CodeInstruction* CodeWriter::instruction_at(const Frame& frame) {
  const auto [entry, added] = instructions_.try_emplace(CodeCatalog::key_of(frame));
  if (added) entry->second = catalog_.instruction_at(frame);
  return entry->second;
}

void CodeWriter::write_sampled_instruction(FieldSet fields) {
  const CodeInstruction* instruction = instruction_at(reader_.self());
  if (instruction == nullptr) return;
  if (fields.has(ScriptField::insnlen)) {
    out_.put(" ilen: ");
    out_.decimal(instruction->bytes.size());
  }
  if (fields.has(ScriptField::insn)) {
    out_.put(" insn:");
    write_spaced_hex(out_, instruction->bytes);
  }
  if (fields.has(ScriptField::disasm)) {
    out_.put("\t\t");
    write_disassembly(*instruction, false);
  }
}

void CodeWriter::write_disassembly(const CodeInstruction& instruction, bool with_address) {
  const std::string_view text = instruction.text;
  const Frame target = instruction.target ? frame_at(*instruction.target) : Frame{};
  if (!target.named()) return out_.put(text);
  // The text ends with the target's address.
  out_.put(text.substr(0, text.rfind(' ') + 1));
  write_symbol(out_, target, true);
  if (!with_address) return;
  out_.put(" [0x");
  out_.hex(raw(target.address));
  out_.put(']');
}

void CodeWriter::write_source_text(const Frame& frame) {
  const auto [entry, added] = source_texts_.try_emplace(std::pair(frame.binary, frame.offset));
  if (added) {
    const auto sources = reader_.sources_of(frame);
    if (!sources.empty()) entry->second = catalog_.numbered_line(*frame.binary, sources[0]);
  }
  if (entry->second != nullptr) out_.mark_source(reader_.head().tid, *entry->second);
}

void CodeWriter::write_path(FieldSet fields, const BranchCounters& counters, size_t most_blocks) {
  const Sample& sample = reader_.whole();
  size_t count = count_branches(sample);
  if (most_blocks != 0) count = std::min(count, most_blocks + 1);
  if (count == 0) return;
  const auto branch = [&](size_t index) {
    reader_.seek_branch(index);
    return reader_.branch();
  };
  out_.put('\n');
  Path path{fields, counters, {nullptr, SymbolIndex::none}};
  const Frame oldest = frame_at(branch(count - 1).from);
  if (const CodeInstruction* instruction = instruction_at(oldest))
    write_branch_step(path, oldest, *instruction, count - 1, 0);
  for (size_t index = count - 1; index > 0; --index) write_block(path, branch(index).to, index - 1);
  const Branch latest = branch(0);
  if (latest.from != sample.ip && !latest.flags.aborts()) write_last_block(path, latest.to);
}

bool CodeWriter::is_block(Address first, Address last) {
  return last - first < kLongestBlock && frame_at(first).binary == frame_at(last).binary;
}

void CodeWriter::write_block(Path& path, Address first, size_t branch) {
  reader_.seek_branch(branch);
  const Address last = reader_.branch().from;
  if (!is_block(first, last)) return;
  u64 instructions = 0;
  for (Address at = first; at - first <= last - first;) {
    const Frame frame = frame_at(at);
    const CodeInstruction* instruction = instruction_at(frame);
    if (instruction == nullptr && at == first) return;
    if (instruction == nullptr) break;
    ++instructions;
    if (at == last) return write_branch_step(path, frame, *instruction, branch, instructions);
    write_plain_step(path, frame, *instruction);
    at = at + instruction->bytes.size();
  }
  out_.put("\t... the code does not lead to the next branch ...\n");
}

void CodeWriter::write_last_block(Path& path, Address first) {
  const Address sampled = reader_.head().ip;
  const u64 size = is_block(first, sampled) ? sampled - first : kLongestStrayBlock;
  Address at = first;
  // The branch record can be a little ahead of the sample, or behind it.
  while (at - first <= size) {
    const Frame frame = frame_at(at);
    const CodeInstruction* instruction = instruction_at(frame);
    if (instruction == nullptr) break;
    write_plain_step(path, frame, *instruction);
    if (at == sampled) return;
    at = at + instruction->bytes.size();
    if (instruction->always_branches) break;
  }
  if (at != first) return out_.put("\t... not reaching sample ...\n");
  if (const CodeInstruction* instruction = instruction_at(reader_.self()))
    write_plain_step(path, reader_.self(), *instruction);
}

void CodeWriter::write_step(Path& path, const Frame& frame, const CodeInstruction& instruction,
                            size_t width) {
  const std::pair function(frame.binary, frame.symbol);
  if (frame.named() && std::exchange(path.function, function) != function) {
    out_.put('\t');
    out_.put(frame.name());
    if (frame.symbol_offset != 0) {
      out_.put('+');
      out_.decimal(frame.symbol_offset);
    }
    out_.put(':');
    if (path.fields.has(ScriptField::srcline))
      frames_.write_source_line("\t", frame, reader_.sources_of(frame));
    out_.put('\n');
  }
  out_.put('\t');
  out_.hex(raw(frame.address), 16, '0');
  out_.put('\t');
  const size_t start = out_.size();
  if (path.fields.has(ScriptField::brstackdisasm)) {
    write_disassembly(instruction, true);
  } else {
    out_.put("insn:");
    write_spaced_hex(out_, instruction.bytes);
    out_.put(' ');
  }
  out_.pad_from(start, width);
  if (!path.fields.has(ScriptField::brstackinsnlen)) return;
  out_.put("\tilen: ");
  out_.decimal(instruction.bytes.size());
}

void CodeWriter::end_step(const Path& path, const Frame& frame) {
  out_.put('\n');
  if (path.fields.has(ScriptField::srccode)) write_source_text(frame);
}

void CodeWriter::write_plain_step(Path& path, const Frame& frame,
                                  const CodeInstruction& instruction) {
  write_step(path, frame, instruction, 0);
  end_step(path, frame);
}

void CodeWriter::write_branch_step(Path& path, const Frame& frame,
                                   const CodeInstruction& instruction, size_t branch,
                                   u64 instructions) {
  write_step(path, frame, instruction, kBranchTextWidth);
  const bool has_counters = !path.counters.empty() && !reader_.whole().branch_counters.empty();
  has_counters ? write_counters(path.counters, branch) : out_.put("\t#");
  reader_.seek_branch(branch);
  const BranchFlags flags = reader_.branch().flags;
  if (flags.predicted()) out_.put(" PRED");
  if (flags.mispredicted()) out_.put(" MISPRED");
  if (flags.in_transaction()) out_.put(" INTX");
  if (flags.aborts()) out_.put(" ABORT");
  if (const u64 cycles = flags.cycles(); cycles != 0) {
    out_.put(formatted(" {} cycles [{}]", cycles, path.cycles += cycles));
    if (instructions != 0)
      out_.put(formatted(" {:.2f} IPC",
                         static_cast<double>(instructions) / static_cast<double>(cycles)));
  }
  end_step(path, frame);
}

void CodeWriter::write_counters(const BranchCounters& counters, size_t branch) {
  out_.put("\t\t# br_cntr: ");
  const size_t start = out_.size();
  for (size_t slot = 0; slot < counters.names().size(); ++slot) {
    const u64 count = counters.count(reader_.whole(), branch, slot);
    out_.repeat(counter_letter(slot), count);
    if (count == counters.highest()) out_.put('+');
  }
  out_.put(out_.size() == start ? "- " : " ");
}

std::string describe_branch_counters(const Recording& recording) {
  std::string text;
  for (const EventSpan& group : event_groups(recording)) {
    const BranchCounters counters(recording, recording.events[group.first]);
    for (size_t slot = 0; slot < counters.names().size(); ++slot)
      text += formatted("# {} = {}\n", counters.names()[slot], counter_letter(slot));
  }
  if (text.empty()) return text;
  return formatted(
      "# Each letter after br_cntr is one event since the branch before:\n{}"
      "# '-' stands for none, and '+' for a counter that was full.\n",
      text);
}

}  // namespace reperf
