#include "reperf/sampling.h"
#include <future>
#include <tuple>
#include "api/owner_process.h"
#include "api/scope.h"
#include "base/threads/background.h"
#include "capture/probes/named_probes.h"
#include "format/files/sources/round_source.h"
#include "kernel/events/event_parser.h"
#include "live/live_loop.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

void hand_out(Session& session, const SampleHandler& handler) {
  std::vector<StackFrame> stack;
  const auto add = [&](const Frame& frame, const SourceFrame& source) {
    const std::string_view inlined = source.function;
    stack.push_back({!inlined.empty() || !frame.named() ? inlined : frame.name(),
                     frame.binary->long_name(), raw(frame.address), !inlined.empty()});
  };
  const auto handle = [&](SampleReader& reader, unsigned) {
    stack.clear();
    reader.for_each_function(add);
    if (stack.empty()) add(reader.self(), {});
    const Sample& sample = reader.head();
    handler({reader.event().name, reader.comm(), raw(sample.pid), raw(sample.tid), raw(sample.cpu),
             raw(sample.time), sample.period, stack});
  };
  read_in_time_order(session, {.guests = true}, {}, handle, [](unsigned) {});
}

SampleSummary summarise(const Session& session) {
  if (auto corruption = session.corruption()) throw std::move(*corruption);
  return {session.counts().lost(), session.warnings()};
}

}  // namespace

SampleSummary read_recording(const std::string& path, const SampleHandler& handler) {
  Session session(open_recording(path, ForeignOwner::accept), {});
  hand_out(session, handler);
  return summarise(session);
}

/// Runs a live loop on a thread of its own. Unlike the commands, it leaves the process's signals
/// alone.
class StackSampler::State {
 public:
  State(SampleHandler handler, const SamplerSettings& settings, const Scope& scope)
      : handler_(std::move(handler)),
        capture_{.events = parse_events(settings.events, sources_), .target = target_of(scope)},
        environment_(Embedded{}) {
    for (EventSpec& event : capture_.events) {
      const bool has_rate =
          event.terms.period || event.terms.frequency || event.attr.type == PERF_TYPE_TRACEPOINT;
      if (!has_rate) event.terms.frequency = settings.frequency;
    }
    capture_.sampling = {.call_graph = settings.unwind ? CallGraph::dwarf : CallGraph::automatic,
                         .extra_fields = PERF_SAMPLE_CPU};

    capture_.sampler.opening.warn = [this](std::string_view text) { warnings_.emplace_back(text); };

    // Made before the events, the thread cannot inherit them.
    std::future<void> started = started_.get_future();
    try {
      result_ = std::async(std::launch::async, [this] { return follow(); });
    } catch (const std::system_error& error) {
      throw cannot_start_thread(error);
    }
    started.get();
  }

  ~State() { stop_.ring(); }

  [[nodiscard]] bool is_inherited() const { return !owner_.is_this_one(); }

  SampleSummary stop() {
    if (is_inherited()) return {};
    stop_.ring();
    return result_.valid() ? result_.get() : SampleSummary();
  }

 private:
  SampleSummary follow() {
    std::optional<LiveLoop> loop;
    try {
      loop.emplace(capture_, sources_, environment_).start();
    } catch (...) {
      started_.set_exception(std::current_exception());
      return {};
    }
    started_.set_value();
    Session session(loop->open(), {});
    loop->run(session, {.consume = [&] { hand_out(session, handler_); },
                        .interval = Milliseconds(500),
                        .input_fd = stop_.fd(),
                        .take_input = [&] { return !stop_.answer(); }});
    SampleSummary summary = summarise(session);
    summary.warnings.insert(summary.warnings.begin(), warnings_.begin(), warnings_.end());
    if (std::string note = loop->call_graph_note(); !note.empty())
      summary.warnings.push_back(std::move(note));
    return summary;
  }

  OwnerProcess owner_;
  SampleHandler handler_;
  EventSources sources_ = sources_with_probes();
  CaptureOptions capture_;
  RunEnvironment environment_;
  /// The warnings from opening the events. Only the sampler's thread touches them.
  std::vector<std::string> warnings_;
  Doorbell stop_;
  std::promise<void> started_;
  /// Destroying it waits for the thread.
  std::future<SampleSummary> result_;
};

StackSampler::StackSampler(SampleHandler handler, const SamplerSettings& settings,
                           const Scope& scope)
    : state_(std::make_unique<State>(std::move(handler), settings, scope)) {}
StackSampler::StackSampler(StackSampler&&) noexcept = default;

StackSampler& StackSampler::operator=(StackSampler&& other) noexcept {
  const StackSampler earlier(std::move(*this));
  state_ = std::move(other.state_);
  return *this;
}

StackSampler::~StackSampler() {
  // In a forked child, destroying it would stop the parent's thread and wait for it for ever.
  if (state_ && state_->is_inherited()) std::ignore = state_.release();
}

SampleSummary StackSampler::stop() { return state_->stop(); }

}  // namespace reperf
