#pragma once

#include <deque>
#include <memory>
#include "capture/draining/batch_queue.h"
#include "capture/names/name_collector.h"
#include "capture/recording/history_feed.h"
#include "capture/recording/output_directory.h"
#include "format/files/writers/compression.h"
#include "format/files/writers/output_file.h"
#include "format/files/writers/recording_writer.h"

namespace reperf {

class ChainUnwinder;

/// Changes records in place before they are compressed. It sees every batch, in order.
using RecordRewriter = std::function<void(std::span<char> records)>;

struct OutputOptions {
  std::string path = "perf.data";
  /// 0 for none.
  u32 compression_level = 0;
  /// Empty for none. The description of the capture outlives the rewriter.
  std::function<RecordRewriter(const Recording& capture)> make_rewriter;
  /// Each finished file gets the time appended to its name.
  bool timestamped = false;
  /// When to go on to a new file; and how many to keep, or 0 for all.
  bool switch_on_signal = false;
  std::optional<u64> switch_size;
  std::optional<std::chrono::seconds> switch_time;
  u32 most_files = 0;
  /// The recording ends once its files together are this large.
  std::optional<u64> most_bytes;

  [[nodiscard]] bool switches() const { return switch_on_signal || switch_size || switch_time; }
};

/// What has been written.
struct OutputTotals {
  /// The last file's final name.
  std::string path;
  u64 bytes = 0;
  u64 bytes_saved = 0;
  /// By event.
  std::vector<u64> samples;
  /// As LOST records say.
  u64 lost = 0;
  u64 throttles = 0;
};

/// Writes batches to a file or a pipe, or to one file after another, each complete in itself.
/// One thread at a time may use it.
class OutputSeries {
 public:
  /// `first` is open at the options' path. The references and the unwinder, if any, must outlive
  /// the series.
  OutputSeries(const OutputOptions& options, const OutputDirectory& directory,
               std::unique_ptr<OutputFile> first, const Recording& capture, NameCollector& names,
               ChainUnwinder* unwinder, Notify announce);

  /// Makes the output valid. `existing` describes what existed at the start. If its binaries are
  /// still being inspected, it is written with the first batch, so that sampling need not wait.
  void start(std::string existing);

  void publish() { file_->publish(); }

  void write(Batch& batch);
  [[nodiscard]] bool is_full() const {
    return options_.most_bytes && size() >= *options_.most_bytes;
  }

  /// `losses` has each event's total, which is more than LOST records say if the last were lost.
  OutputTotals finish(const std::vector<u64>& losses);
  void salvage() noexcept;

 private:
  [[nodiscard]] u64 size() const { return totals_.bytes + (writer_ ? writer_->size() : 0); }
  void open_writer();
  void finish_start();
  void write_initial(std::string records);
  void write_command_lines();
  void tally(std::string& records);
  void start_writeback();
  void close_file();
  void give_timestamp();

  const OutputOptions& options_;
  const OutputDirectory& directory_;
  const EventList& events_;
  Features known_;
  NameCollector& names_;
  ChainUnwinder* unwinder_;
  Notify announce_;
  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<RecordingWriter> writer_;
  std::optional<Compressor> compressor_;
  RecordRewriter rewriter_;
  /// Only when files are switched, since each must start with the tasks that exist.
  std::optional<HistoryFeed> tasks_;
  /// Of the current file.
  Timestamp first_sample_{~u64{0}};
  Timestamp last_sample_{};
  u64 initial_size_ = 0;
  u64 size_sent_to_disk_ = 0;
  std::optional<std::string> existing_;
  std::deque<std::string> finished_paths_;
  u64 last_stamp_ = 0;
  OutputTotals totals_;
};

}  // namespace reperf
