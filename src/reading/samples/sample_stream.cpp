#include "reading/samples/sample_stream.h"

#include <deque>

namespace reperf {
namespace {

class alignas(64) SampleResolver {
 public:
  SampleResolver(const Session& session, const StreamOptions& options)
      : session_(session),
        options_(options),
        matcher_(options.filter, session.history()),
        walker_(session, options.chains.max_stack) {}

  template <class Visit>
  void resolve(std::span<const TimedRecord> records, Visit visit) {
    Resolver resolver(session_.history(), session_.binaries(), Naming::at_once);
    for (const TimedRecord& timed : records) {
      Sample sample;
      session_.decode_head(timed, sample);
      if (!options_.filter.covers(sample) || !options_.filter.shows(sample.mode)) continue;
      const TaskView& task = resolver.enter(sample.pid, sample.tid, timed.moment);
      const Frame self = resolver.resolve(sample.mode, sample.ip);
      if (!matcher_.accepts(task) || !matcher_.accepts(*self.binary, self.symbol)) continue;
      session_.decode_tail(timed, sample);
      chain_.clear();
      if (options_.call_chains)
        walker_.for_each_frame(resolver, sample, [&](const Frame& frame) { add(frame); });
      visit({*timed.counted_event, sample, session_.history().label(task.comm, task.tid), self,
             chain_});
    }
  }

 private:
  void add(const Frame& frame) {
    const bool expands = options_.chains.expands(frame);
    const auto sources =
        expands || options_.lines ? walker_.sources_of(frame) : std::span<const SourceFrame>();
    if (sources.empty()) return chain_.push_back({frame});
    if (!expands) return chain_.push_back({frame, {{}, sources[0].file, sources[0].line}});
    for (const SourceFrame& source : sources) chain_.push_back({frame, source});
  }

  const Session& session_;
  const StreamOptions& options_;
  FilterMatcher matcher_;
  ChainWalker walker_;
  std::vector<ResolvedSample::Link> chain_;
};

}  // namespace

void stream_samples(Session& session, const StreamOptions& options,
                    const std::function<void(const ResolvedSample&, unsigned worker)>& visit,
                    const std::function<void(unsigned worker)>& finish) {
  options.filter.check_against(session.recording());
  std::deque<SampleResolver> resolvers;
  while (resolvers.size() < session.jobs()) resolvers.emplace_back(session, options);
  session.visit_in_time_order(
      {.prepare = [] {},
       .visit =
           [&](std::span<const TimedRecord> records, unsigned worker) {
             resolvers[worker].resolve(
                 records, [&](const ResolvedSample& sample) { visit(sample, worker); });
           },
       .finish = finish,
       .wants =
           [&](const TimedRecord& timed) {
             return session.record(timed).type == RecordType::sample;
           }});
}

}  // namespace reperf
