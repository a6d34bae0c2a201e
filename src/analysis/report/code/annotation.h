#pragma once

#include "analysis/profile/profile.h"
#include "analysis/report/table/histogram.h"
#include "symbols/tables/disassembler.h"

namespace reperf {

struct AnnotatedInstruction {
  ElfAddress address;
  /// Its encoding.
  std::string bytes;
  std::string mnemonic;
  std::string operands;
  ControlFlow flow = ControlFlow::goes_on;
  /// Where it leads, or what it refers to in a module: "NAME+0x10", or "+0x10" within the function.
  std::string target_name;
  /// Set for a jump within the function.
  std::optional<ElfAddress> target;
  /// Set for a jump or call to another function of the binary.
  PlaceInFunction callee;
  bool is_target = false;

  /// These are set where the line differs from that of the instruction before. The location is
  /// "FILE:LINE", usually without folders.
  std::string location;
  std::string file;
  u32 line = 0;
  std::string source;
  /// The lines directly above it that have no code of their own.
  std::vector<std::string> source_before;
};

/// One event's samples in a function.
struct AnnotatedEvent {
  std::string name;
  Weight in_function;
  Weight in_recording;
  /// For each instruction.
  std::vector<Weight> weights;
};

/// One function's code and samples. All texts are safe to print.
struct Annotation {
  std::string function;
  /// Its binary's short name and long name.
  std::string module;
  std::string path;
  /// Never empty.
  std::vector<AnnotatedInstruction> instructions;
  std::vector<AnnotatedEvent> events;
  Losses losses;

  /// Of the instruction that holds the address, or else the nearest.
  [[nodiscard]] size_t index_at(ElfAddress address) const;
  [[nodiscard]] u64 offset_of(const AnnotatedInstruction& instruction) const {
    return instruction.address - instructions[0].address;
  }
};

/// What a listing may be read from.
enum class CodeSources : u8 {
  /// Only the recorded binaries, for a listing that will be passed on.
  binaries,
  /// Also source files and /proc/kcore.
  all,
};

struct CodeOptions {
  CodeSources sources = CodeSources::all;
  AssemblySyntax syntax = AssemblySyntax::att;
  /// What goes before the paths of source files, in place of the symbols' root.
  std::optional<std::string> source_prefix;
  /// How many folders come off the start of those paths first.
  u32 stripped_folders = 0;
};

/// The function's code, without events. Throws if it cannot be had.
Annotation read_code(const Profile& profile, const Place& function, const CodeOptions& options);

/// Replaces the annotation's events. The hits are all in its function; those of other events do not
/// count.
void weigh_code(Annotation& annotation, const Profile& profile, const EventSpan& events,
                std::span<const Hit> hits);

struct SourceLineWeights {
  /// The line's first instruction.
  const AnnotatedInstruction* first;
  /// For each event.
  std::vector<Weight> weights;
};

/// Heaviest first.
std::vector<SourceLineWeights> weights_by_line(const Annotation& annotation);

/// The hits of each of a histogram's rows, whatever their event.
std::vector<std::vector<Hit>> hits_by_row(const Profile& profile, const Histogram& histogram);

/// The functions with the most samples of each event, those of the first event first.
std::vector<PlaceId> hottest_functions(const Profile& profile);

}  // namespace reperf
