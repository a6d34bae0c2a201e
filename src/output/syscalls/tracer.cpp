#include "output/syscalls/tracer.h"

#include <atomic>
#include "base/strings/formatted.h"
#include "reading/session/session.h"

namespace reperf {

Tracer::Tracer(Session& session, const SyscallCatalog& catalog, CallFilter filter,
               TracerOptions options, Sink sink)
    : session_(session),
      filter_(std::move(filter)),
      summed_(filter_),
      options_(std::move(options)),
      sink_(std::move(sink)),
      reader_(session, options_.lists),
      runs_(session.jobs()),
      parts_(session.jobs()) {
  if (!reader_.has_calls() &&
      (options_.summary || (options_.style.tracepoints.empty() && !reader_.has_faults()))) {
    throw Error(formatted("'{}' lacks the tracepoints {} and {}",
                          printable(session.recording().name), kSyscallEntry, kSyscallExit),
                "Make a recording with 'reperf trace record'.");
  }
  if (options_.lists) {
    text_.emplace(catalog);
    part_writer_.emplace(session, catalog, *text_, filter_, options_.style);
    lines_.emplace(session, catalog, *text_, filter_, options_.style,
                   options_.sees_all_descriptors && reader_.has_clone_flags());
    // As in perf, the summary after a list has the calls that the list left out for their results.
    summed_.least_nanos = 0;
    summed_.only_failures = false;
  }
  if (options_.summary) summer_.emplace(session, catalog, summed_, *options_.summary);
}

void Tracer::consume() {
  const SampleFilter all;
  ChainOptions chains;
  if (options_.style.most_frames) chains.max_stack = kDefaultMaxUnwoundStack;
  std::optional<SampleReaders> readers;
  if (lines_ && (session_.recording().events.samples(PERF_SAMPLE_CALLCHAIN) ||
                 reader_.has_faults() || options_.style.uses_print_formats))
    readers.emplace(session_, all, chains);
  std::atomic<bool> full = is_full();
  const auto read = [&](std::span<const TimedRecord> records, unsigned worker) {
    if (full) return;
    reader_.read(records, runs_[worker]);
    if (part_writer_)
      part_writer_->write(records, runs_[worker], readers ? &(*readers)[worker] : nullptr,
                          parts_[worker]);
  };
  const auto finish = [&](unsigned worker) {
    if (full) return;
    CallRun& run = runs_[worker];
    if (lines_) {
      // The summary ends where the list does.
      run.events.resize(lines_->add(run, parts_[worker]));
      lines_->flush_to(sink_);
      full = is_full();
    }
    if (summer_) summer_->add(run);
  };
  session_.visit_in_time_order({.prepare = [] {}, .visit = read, .finish = finish});
}

void Tracer::show_waiting() {
  if (!lines_) return;
  lines_->show_waiting();
  lines_->flush_to(sink_);
}

}  // namespace reperf
