#pragma once

#include <string>
#include "analysis/profile/profile.h"

namespace reperf {

enum class CodeKind : u8 { user, kernel, guest, jit, inlined };

/// A profile in names alone. It outlasts its session, so it can be added to another or compared
/// with one. Modules, functions and threads are in order. All texts are safe to print.
struct NamedProfile {
  struct Module {
    std::string name;
    std::string path;
    std::string build_id;
    CpuMode mode;

    auto operator<=>(const Module&) const = default;
  };

  struct Function {
    std::string name;
    u32 module;
    CodeKind kind;
    /// Empty unless the profile was by line.
    std::string file;
    u32 line = 0;
    /// Where its code is, for as long as its session lasts; null if it has none of its own.
    const Binary* binary = nullptr;
    SymbolIndex symbol = SymbolIndex::none;
  };

  struct Thread {
    std::string name;
    Pid pid;
    Tid tid;

    auto operator<=>(const Thread&) const = default;
  };

  struct Event {
    std::string name;
    bool counts_nanoseconds = false;
    /// As in a Profile, this includes what filters dropped.
    Weight total;
  };

  struct Stack {
    u32 event;
    u32 thread;
    /// The function that holds the sampled code; the last frame, unless that is inlined.
    u32 self;
    u32 first_frame;
    u32 frame_count;
    Weight weight;
  };

  struct Instruction {
    u32 event;
    u32 function;
    u32 offset;
    Weight weight;
  };

  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Thread> threads;
  std::vector<Event> events;
  std::vector<u32> frames;
  /// Several may be equal, if their names are.
  std::vector<Stack> stacks;
  LargeVector<TimedStack> samples;
  std::vector<Instruction> instructions;
  u64 lost = 0;

  /// Outermost first, and never empty.
  [[nodiscard]] std::span<const u32> chain(const Stack& stack) const {
    return std::span(frames).subspan(stack.first_frame, stack.frame_count);
  }
  /// The first event with samples, or else the first.
  [[nodiscard]] u32 main_event() const;
};

/// The addresses in a binary that have no name are called "[BINARY]" if they are one place.
NamedProfile name_profile(const Session& session, Profile profile);

/// Both in one, with equal stacks merged and those without weight dropped. Events are matched by
/// position, and times are dropped.
NamedProfile combine(const NamedProfile& first, const NamedProfile& second);

/// Takes an eighth off every weight, and at least one sample.
void decay(NamedProfile& profile);

/// "[k]" and the like have this letter.
char mode_mark(CpuMode mode);

}  // namespace reperf
