#pragma once

#include "capture/guests/guest_collector.h"
#include "capture/names/command_line_watch.h"
#include "capture/names/copied_text_watch.h"
#include "capture/names/jit_collector.h"
#include "capture/names/name_records.h"
#include "capture/run/runtime_setup.h"

namespace reperf {

/// Does for a live view what a NameCollector does for a file: it adds to the records what the JITs'
/// files have gained, so that the session learns of functions as they are compiled. It also adds
/// the command lines of processes, and what is known of guests.
class NameFeed {
 public:
  /// The arguments must outlive it.
  NameFeed(const EventList& events, RuntimeSetup& runtimes, const CaptureOptions& capture);

  /// Call it with each round.
  void amend(std::string& records);
  /// Call it before the last round. Returns notes for the user on the files of guests.
  std::vector<std::string> finish_guests() { return guests_.finish(); }

 private:
  void add_guests(std::string& records);

  const EventList& events_;
  RuntimeSetup& runtimes_;
  CopiedTextWatch copied_text_;
  GuestCollector guests_;
  CommandLineWatch command_lines_;
  JitCollector jits_;
  u64 rounds_ = 0;
};

}  // namespace reperf
