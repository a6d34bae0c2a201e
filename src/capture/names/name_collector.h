#pragma once

#include <atomic>
#include <map>

#include "capture/guests/guest_collector.h"
#include "capture/names/build_id_collector.h"
#include "capture/names/command_line_watch.h"
#include "capture/names/copied_text_watch.h"
#include "capture/names/jit_collector.h"
#include "capture/names/record_clock.h"
#include "capture/run/runtime_setup.h"
#include "format/files/features/attachments.h"
#include "format/files/writers/recording_writer.h"

namespace reperf {

struct KeepOptions {
  bool build_ids = true;
  /// Binaries are copied to the build-id cache.
  bool cache = true;
  bool command_lines = true;
  /// If not null, it is shown the records until `finish`.
  RuntimeSetup* runtimes = nullptr;
};

/// Collects what a report will need for names while the processes still run: binaries' identities
/// and cached copies, JITs' symbols and guests' names.
///
///     draining threads --notice--> inspecting thread --> copying thread
///     writing thread: write_news, which waits for those two; then the batch
///
/// So wherever a recording ends, the names of its samples are in it or in the cache. Only a file
/// system that is slow or hangs makes the writer go on without them.
class NameCollector {
 public:
  NameCollector(const EventList& events, KeepOptions options, const CaptureOptions& capture);

  // For draining threads.

  /// Looks for mappings and vCPU threads, and returns at once. Call it before the records are
  /// queued, and first with those of the existing tasks. Returns records that must follow them.
  std::string notice(Bytes records);
  /// Call before queueing a batch that ends a round.
  void note_round_drained() { ++rounds_drained_; }
  /// Whether the writer needs another round, even an empty one, to catch up with JITs or guests.
  [[nodiscard]] bool wants_round() const { return owes_jit_look_ || guests_.wants_round(); }

  // For the thread that writes.

  /// Whether anything has been noticed that `write_news` may have to wait for.
  [[nodiscard]] bool has_noticed() const { return has_noticed_; }
  /// Call it with each batch, before `write_news`.
  void notice_samples(Bytes records) { guests_.observe_samples(records); }
  /// Appends records for what has been found since the last call.
  void write_news(RecordingWriter& writer);
  /// The notes on command lines that have been made since the last call.
  std::string take_command_lines() { return command_lines_.take_notes(); }
  /// `watcher` sees the records about binaries' identities as they are written.
  void watch_identities(std::function<void(Bytes)> watcher) {
    identity_watcher_ = std::move(watcher);
  }
  void note_round_written() { ++rounds_written_; }
  /// For after the last batch. Returns notes for the user on the files of guests.
  std::vector<std::string> finish_guests() { return guests_.finish(); }
  /// Appends the last news, and adds all that has been found to the file's features.
  void complete(RecordingWriter& writer, Features& features);
  /// Call between two files. `state` holds the first records of the second, in which all changes up
  /// to `settled` have been applied.
  void start_file(Bytes state, Timestamp settled);

  /// Waits for the copies. Returns why some could not be made; empty if all were.
  std::string finish();

 private:
  using Steady = RecordClock::Steady;

  void inspect_all(Bytes records, Steady::time_point seen, WallTime wall);
  void inspect(const Record& record, Timestamp time, WallTime wall);
  void write_found(RecordingWriter& writer, bool ends_file);
  void write_guests(RecordingWriter& writer);
  void write_pieces(RecordingWriter& writer, const std::string& name, Bytes contents);

  const EventList& events_;
  KeepOptions options_;
  RecordClock clock_;
  BuildIdCollector binaries_;
  JitCollector jits_;
  CopiedTextWatch copied_text_;
  GuestCollector guests_;
  CommandLineWatch command_lines_;
  std::atomic<bool> has_noticed_ = false;
  std::atomic<bool> owes_jit_look_ = false;
  std::atomic<u64> rounds_drained_ = 0;
  u64 rounds_written_ = 0;
  Steady::time_point next_jit_look_;
  std::function<void(Bytes)> identity_watcher_;
  /// These two are of the present file.
  std::map<Pid, std::string> guest_names_;
  AttachmentPieces pieces_;
  AwaitedQueue inspecting_;
};

}  // namespace reperf
