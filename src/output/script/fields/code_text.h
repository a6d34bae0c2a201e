#pragma once

#include "format/files/features/branch_counters.h"
#include "output/script/fields/frame_text.h"
#include "output/script/line_sequencer.h"
#include "reading/samples/code_catalog.h"

namespace reperf {

/// Writes instructions and source text for the reader's sample. Each worker has its own.
class CodeWriter {
 public:
  CodeWriter(MarkedText& out, SampleReader& reader, FrameWriter& frames, CodeCatalog& catalog)
      : out_(out), reader_(reader), frames_(frames), catalog_(catalog) {}

  /// The fields insnlen, insn and disasm.
  void write_sampled_instruction(FieldSet fields);
  /// A line for each instruction from the oldest branch to the sample. `most_blocks` is 0 for all.
  void write_path(FieldSet fields, const BranchCounters& counters, size_t most_blocks);
  /// The field srccode.
  void write_source_text(const Frame& frame);

 private:
  /// What is carried along one sample's path.
  struct Path {
    FieldSet fields;
    const BranchCounters& counters;
    /// The function whose heading was written last.
    std::pair<const Binary*, SymbolIndex> function;
    u64 cycles = 0;
  };

  Frame frame_at(Address address);
  const CodeInstruction* instruction_at(const Frame& frame);
  [[nodiscard]] bool is_block(Address first, Address last);

  /// The instructions from `first` to the source of a branch.
  void write_block(Path& path, Address first, size_t branch);
  void write_last_block(Path& path, Address first);
  /// Starts an instruction's line, and pads its text to `width`.
  void write_step(Path& path, const Frame& frame, const CodeInstruction& instruction, size_t width);
  void end_step(const Path& path, const Frame& frame);
  void write_plain_step(Path& path, const Frame& frame, const CodeInstruction& instruction);
  /// `instructions` is 0 if the block's start is not known.
  void write_branch_step(Path& path, const Frame& frame, const CodeInstruction& instruction,
                         size_t branch, u64 instructions);
  void write_counters(const BranchCounters& counters, size_t branch);
  void write_disassembly(const CodeInstruction& instruction, bool with_address);

  MarkedText& out_;
  SampleReader& reader_;
  FrameWriter& frames_;
  CodeCatalog& catalog_;
  absl::flat_hash_map<CodeCatalog::Key, const CodeInstruction*> instructions_;
  absl::flat_hash_map<std::pair<const Binary*, u64>, const std::string*> source_texts_;
};

/// The comment lines that say which letter stands for which event; empty if no branch has counters.
std::string describe_branch_counters(const Recording& recording);

}  // namespace reperf
