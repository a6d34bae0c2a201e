#include "reading/samples/sample_reader.h"

namespace reperf {

SampleReader::SampleReader(const Session& session, const SampleFilter& filter, ChainOptions chains)
    : session_(session),
      filter_(filter),
      chains_(chains),
      matcher_(filter, session.history()),
      unwinder_(session.binaries().architecture(), session.recording().header.order) {}

SampleReader::~SampleReader() { session_.unwinding().merge(tally_); }

void SampleReader::start_run(Naming naming) {
  resolver_ = std::make_unique<Resolver>(session_.history(), session_.binaries(), naming);
  // A stream may have described more events, which moves them all.
  last_event_ = nullptr;
}

std::span<const Frame> SampleReader::further_user_frames(u32 room) {
  Resolver& addresses = resolver();
  frames_.clear();
  for (size_t i = 0; i < std::min<size_t>(sample_.deferred_callchain.size(), room); ++i) {
    frames_.push_back(addresses.resolve(CpuMode::user, Address{sample_.deferred_callchain[i]}));
    frames_.back().after_call = i > 0;
  }
  if (sample_.branches_are_calls) {
    for (size_t word = 0; word < sample_.branches.size() && frames_.size() < room;
         word += kWordsPerBranch)
      frames_.push_back(addresses.resolve(CpuMode::user, Address{sample_.branches[word]}));
  } else if (Unwinder::applies_to(sample_) && room > 0) {
    const UnwindResult result = unwinder_.unwind(addresses, sample_, room, frames_);
    tally_.add(result, sample_, frames_.empty() ? nullptr : frames_.back().binary);
  }
  return frames_;
}

std::span<const SourceFrame> SampleReader::sources_of(const Frame& frame) {
  const SourceMap* map = frame.binary->source_map();
  if (map == nullptr) return {};
  const u64 offset = frame.offset - (frame.after_call ? 1 : 0);
  const auto [entry, added] = sources_.try_emplace(std::pair(frame.binary, offset));
  if (added) entry->second = map->frames_at(FileOffset{offset});
  return entry->second;
}

SampleReaders::SampleReaders(const Session& session, const SampleFilter& filter,
                             ChainOptions chains) {
  filter.check_against(session.recording());
  while (readers_.size() < session.jobs()) readers_.emplace_back(session, filter, chains);
}

void read_in_time_order(Session& session, const SampleFilter& filter, ChainOptions chains,
                        const std::function<void(SampleReader&, unsigned worker)>& visit,
                        const std::function<void(unsigned worker)>& finish) {
  SampleReaders readers(session, filter, chains);
  const auto read_run = [&](std::span<const TimedRecord> records, unsigned worker) {
    SampleReader& reader = readers[worker];
    reader.start_run(Naming::at_once);
    for (const TimedRecord& timed : records) {
      if (reader.seek(timed) && reader.is_wanted()) visit(reader, worker);
    }
  };
  const auto is_sample = [&](const TimedRecord& timed) {
    return session.record(timed).type == RecordType::sample;
  };
  session.visit_in_time_order(
      {.prepare = [] {}, .visit = read_run, .finish = finish, .wants = is_sample});
}

}  // namespace reperf
