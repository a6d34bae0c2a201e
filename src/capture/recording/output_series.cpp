#include "capture/recording/output_series.h"

#include <fcntl.h>
#include <unistd.h>
#include <cerrno>
#include <cstdio>
#include <numeric>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/unwinding/chain_unwinder.h"
#include "format/files/writers/file_writer.h"
#include "format/files/writers/stream_writer.h"

namespace reperf {
OutputSeries::OutputSeries(const OutputOptions& options, const OutputDirectory& directory,
                           std::unique_ptr<OutputFile> first, const Recording& capture,
                           NameCollector& names, ChainUnwinder* unwinder, Notify announce)
    : options_(options),
      directory_(directory),
      events_(capture.events),
      known_(capture.features),
      names_(names),
      unwinder_(unwinder),
      announce_(std::move(announce)),
      file_(std::move(first)),
      totals_{.path = options.path, .samples = std::vector<u64>(events_.size())} {
  if ((options.switches() || options.timestamped) &&
      (file_->is_stream() || !S_ISREG(file_status(file_->fd()).st_mode)))
    throw Error("only files can be switched or renamed", "Name a file with -o.");
  if (options.compression_level > 0) {
    known_.compression = compressor_.emplace(options.compression_level).info();
    known_.add(Feature::compressed);
  }
  if (options.make_rewriter) rewriter_ = options.make_rewriter(capture);
  if (options.switches()) tasks_.emplace(capture, events_, WritesState::yes);
  open_writer();
}

void OutputSeries::open_writer() {
  if (file_->is_stream()) {
    writer_ = std::make_unique<StreamWriter>(file_->fd(), file_->path(), events_, known_);
  } else {
    writer_ = std::make_unique<FileWriter>(file_->fd(), file_->path(), events_, known_);
  }
}

void OutputSeries::start(std::string existing) {
  existing_ = std::move(existing);
  names_.has_noticed() ? writer_->commit() : finish_start();
}

void OutputSeries::finish_start() {
  if (!existing_) return;
  std::string existing = std::move(*existing_);
  existing_.reset();
  tally(existing);
  if (rewriter_) rewriter_(existing);
  write_initial(existing);
  // Only now does it know which builds these records map.
  if (unwinder_ != nullptr) unwinder_->observe(existing);
}

/// Readers expect these records uncompressed.
void OutputSeries::write_initial(std::string records) {
  if (names_.has_noticed()) names_.write_news(*writer_);
  write_command_lines();
  writer_->append(records.append(marker_record(RecordType::finished_init)));
  writer_->commit();
  initial_size_ = writer_->size();
}

/// They stay uncompressed, where `archive` can blank them.
void OutputSeries::write_command_lines() {
  std::string notes = names_.take_command_lines();
  if (notes.empty()) return;
  tally(notes);
  writer_->append(notes);
}

void OutputSeries::tally(std::string& records) {
  const bool overwrites = events_.front().attr.has(AttrFlag::write_backward);
  std::string kept;
  for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
    // A dump holds samples from before an exit that is long in the file, and perf forgets a thread
    // at its exit.
    if (overwrites && record.type != RecordType::exit) kept.append(as_text(record.bytes()));
    if (record.type == RecordType::sample) [[likely]] {
      const RecordedEvent* event = events_.of_sample(record);
      if (event == nullptr) return;
      ++totals_.samples[raw(event->index)];
      if (!event->attr.samples(PERF_SAMPLE_TIME)) return;
      first_sample_ = std::min(first_sample_, event->layout.time_of(record));
      last_sample_ = std::max(last_sample_, event->layout.time_of(record));
    } else if (record.type == RecordType::lost) {
      totals_.lost += decode_lost_count(record);
    } else if (record.type == RecordType::throttle) {
      ++totals_.throttles;
    } else if (tasks_) {
      tasks_->add(record);
    }
  });
  if (overwrites) records = std::move(kept);
}

void OutputSeries::write(Batch& batch) {
  finish_start();
  names_.notice_samples(batch.records);
  if (unwinder_ != nullptr && !unwinder_->gather(batch)) return;
  names_.write_news(*writer_);
  write_command_lines();
  if (unwinder_ != nullptr) unwinder_->unwind(batch);
  tally(batch.records);
  if (rewriter_) rewriter_(batch.records);
  writer_->append(compressor_ ? compressor_->compress(batch.records) : batch.records);
  writer_->append(batch.aux);
  if (!batch.ends_round) return;
  writer_->commit();
  names_.note_round_written();
  start_writeback();
  if (!tasks_) return;
  tasks_->end_round();
  // What every file starts with does not count, or a small limit would never be met.
  if (!batch.ends_file && writer_->size() - initial_size_ < options_.switch_size.value_or(~u64{0}))
    return;
  close_file();
  file_ = std::make_unique<OutputFile>(options_.path);
  open_writer();
  ByteWriter state;
  tasks_->history().write_state(state, events_.front().layout);
  names_.start_file(state.bytes(), tasks_->settled_until());
  write_initial(state.bytes());
  publish();
}

/// The sync at the end then has little left to wait for.
void OutputSeries::start_writeback() {
  constexpr u64 kStep = 8 * kMiB;
  // Whole steps, so that no page is on its way to the disk when we next write to it.
  const u64 end = writer_->size() / kStep * kStep;
  if (end <= size_sent_to_disk_) return;
  const u64 start = std::max<u64>(std::exchange(size_sent_to_disk_, end), 64 * kKiB);
  ::sync_file_range(file_->fd(), static_cast<off_t>(start), static_cast<off_t>(end - start),
                    SYNC_FILE_RANGE_WRITE);
}

void OutputSeries::close_file() {
  Features features = known_;
  if (first_sample_ <= last_sample_) {
    features.first_sample = std::exchange(first_sample_, Timestamp{~u64{0}});
    features.last_sample = std::exchange(last_sample_, {});
    features.add(Feature::sample_time);
  }
  if (compressor_) features.compression = compressor_->info();
  names_.complete(*writer_, features);
  writer_->finish(features, {});
  totals_.bytes += std::exchange(writer_, nullptr)->size();
  size_sent_to_disk_ = 0;
  directory_.sync_contents(file_->fd());
  const bool renames = options_.switches() || options_.timestamped;
  if (renames) give_timestamp();
  directory_.sync_entries(file_->fd());
  if (!renames) return;
  if (options_.most_files > 0) finished_paths_.push_back(totals_.path);
  if (finished_paths_.size() > options_.most_files) {
    ::unlink(finished_paths_.front().c_str());
    finished_paths_.pop_front();
  }
  announce_(totals_.path);
}

void OutputSeries::give_timestamp() {
  // Never a name that is taken.
  last_stamp_ = std::max(last_stamp_, file_stamp_now());
  do {
    totals_.path = formatted("{}.{}", options_.path, format_file_stamp(last_stamp_++));
  } while (::access(totals_.path.c_str(), F_OK) == 0);
  if (std::rename(options_.path.c_str(), totals_.path.c_str()) != 0)
    throw system_error(formatted("cannot rename '{}'", printable(options_.path)), errno);
}

OutputTotals OutputSeries::finish(const std::vector<u64>& losses) {
  finish_start();
  write_command_lines();
  ByteWriter out;
  const auto trailer_of = [](const RecordedEvent& event) {
    ByteWriter trailer;
    event.layout.encode_trailer(
        trailer, {Pid{0}, Tid{0}, {}, event.ids.empty() ? EventId{} : event.ids[0], {}, Cpu{0}});
    return trailer.bytes();
  };
  const u64 total = std::accumulate(losses.begin(), losses.end(), u64{0});
  if (total > totals_.lost)
    encode_lost(out, EventId{}, total - totals_.lost, trailer_of(events_.front()));
  totals_.lost = std::max(totals_.lost, total);
  for (const RecordedEvent& event : events_) {
    // These totals are the whole run's, so they belong in no single one of several files.
    const u64 lost = losses[raw(event.index)];
    if (lost > 0 && !tasks_ && (event.attr.read_format & PERF_FORMAT_LOST) != 0)
      encode_lost_samples(out, lost, trailer_of(event));
  }
  writer_->append(out.bytes());
  close_file();
  totals_.bytes_saved = compressor_ ? compressor_->bytes_saved() : 0;
  return totals_;
}

void OutputSeries::salvage() noexcept {
  if (writer_) writer_->salvage();
}

}  // namespace reperf
