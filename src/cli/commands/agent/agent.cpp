#include "agent/collection/collector.h"
#include "agent/collection/spare_capability.h"
#include "agent/labels/user_labels.h"
#include "agent/listener.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/run/stop_signals.h"
#include "cli/commands/commands.h"
#include "cli/commands/fleet/typed_time.h"
#include "cli/shared/console/console.h"
#include "cli/shared/running/run_outcome.h"
#include "cli/shared/running/sampling_options.h"
#include "cli/shared/running/target_options.h"

namespace reperf {
namespace {

constexpr std::chrono::hours kLongestAgentInterval{1};
constexpr u64 kSmallestSpool = kKiB;

struct AgentRequest {
  TargetOptions targets;
  SamplingOptions sampling{.call_graph = CallGraph::automatic};
  WaitOptions waits;
  CollectorOptions collecting{.interval = std::chrono::minutes(1)};
  DeliveryOptions delivery;
  /// Whether an option was given that has an effect only with --to.
  bool tunes_delivery = false;
  std::optional<std::string> listen;
};

OptionTable agent_delivery_options(DeliveryOptions& delivery) {
  return {
      text_option("spool", "DIRECTORY", "Where profiles wait until they have been delivered",
                  delivery.spool_directory),
      valued("spool-size", "SIZE", "The most that may wait; then the oldest go (default: 256M)",
             [&](std::string_view text) {
               delivery.spool_bytes = parse_size(text).value_or(0);
               if (delivery.spool_bytes < kSmallestSpool)
                 throw Error(formatted("'{}' is not a size of 1K or more", printable(text)),
                             "Write it as in 256M or 2G.");
             }),
      valued("token-file", "FILE", "Send the token in this file to the server of the --to before",
             [&](std::string_view path) { delivery.receivers.latest_access().token_file = path; }),
      valued("ca-file", "FILE", "Trust the certificates in this file for that server",
             [&](std::string_view path) { delivery.receivers.latest_access().ca_file = path; }),
  };
}

OptionTable agent_output_options(AgentRequest& request) {
  CollectorOptions& collecting = request.collecting;
  return OptionTable{
             valued("to", "DEST",
                    "A directory, s3://BUCKET/PREFIX, pyroscope+URL or otlp+URL; may be repeated",
                    [&](std::string_view text) {
                      request.delivery.receivers.list.emplace_back().address = text;
                    }),
             text_option(
                 "listen", "ADDRESS",
                 "Serve /metrics and /debug/pprof/profile at [HOST:]PORT (default: loopback)",
                 request.listen),
             valued("interval", "SECONDS", "The length of each profile (default: 60)",
                    [&](std::string_view text) {
                      collecting.interval = parse_typed_interval(text);
                      if (collecting.interval > kLongestAgentInterval)
                        throw Error("an interval may last 3600 seconds at most",
                                    "Use a shorter one; queries add them up.");
                    }),
             valued("label", "KEY=VALUE", "Add this label to all rows; may be repeated",
                    [&](std::string_view text) {
                      add_user_label(collecting.labels, text);
                      if (text.find('=', text.find(',')) != std::string_view::npos)
                        print_note(
                            formatted("'{}' is one label. For several, repeat --label.", text));
                    }),
             valued(
                 "host", "NAME", "The label host (default: this machine's name)",
                 [&](std::string_view text) { collecting.host = checked_label_value(trim(text)); }),
         } +
         noting_use(agent_delivery_options(request.delivery), request.tunes_delivery);
}

OptionTable agent_sampling_options(AgentRequest& request) {
  OptionTable options = without(request.targets.event_options(), "pfm-events all-user all-kernel") +
                        rate_options(request.sampling) + OptionTable{wall_option(request.waits)} +
                        without(request.targets.target_options(),
                                "tid cpu for-each-cgroup no-inherit delay control jobs") +
                        request.targets.runtime_options();
  option_named(options, "event").help = "The events (default: cpu-clock)";
  option_named(options, "freq").help =
      "Samples a second (default: 19, and each hit of a tracepoint)";
  option_named(options, "g").help = "Take call chains, which is the default";
  return options;
}

void check_agent_outputs(const AgentRequest& request) {
  if (!request.delivery.receivers.list.empty()) return;
  if (!request.listen)
    throw Error("the profiles have nowhere to go",
                "Add --to DIRECTORY, another --to, or --listen PORT.");
  if (request.tunes_delivery)
    throw Error("--spool, --spool-size, --token-file and --ca-file are for --to",
                "Leave them out: --listen has no spool, token or TLS.");
}

std::string agent_greeting(const Delivery& delivery, const std::optional<Listener>& listener,
                           Milliseconds interval) {
  std::vector<std::string> places;
  for (const DeliveryCounts& counts : delivery.counts())
    places.push_back(printable(counts.address));
  return formatted("Making a profile every {} s{}{}{}{}",
                   std::chrono::duration<double>(interval).count(), places.empty() ? "" : " for ",
                   join(places, ", "), listener ? "; listening on " : "",
                   listener ? listener->url() : "");
}

/// Samples every hit of tracepoints and breakpoints, as `record` does. At 19 Hz their counts would
/// be estimates, and far off.
void take_every_hit(EventSpecs& events) {
  for (EventSpec& event : events) {
    const bool counts_hits =
        event.attr.type == PERF_TYPE_TRACEPOINT || event.attr.type == PERF_TYPE_BREAKPOINT;
    if (counts_hits && !event.terms.frequency) event.terms.period = event.terms.period.value_or(1);
  }
}

int run_agent(AgentRequest& request, Arguments command) {
  check_agent_outputs(request);
  TargetOptions& targets = request.targets;
  const Target target = targets.target(std::move(command), true, "agent");
  if (target.command.empty()) give_up_spare_admin_capability();
  // Even where there is a PMU, so that the weights of all hosts are CPU time.
  if (!targets.names_events() && !request.waits.wall) targets.add_events("cpu-clock");
  CollectorOptions& collecting = request.collecting;
  collecting.capture = targets.capture(target, {}, agent_sampling(request.sampling));
  if (!request.sampling.frequency && !request.sampling.period)
    take_every_hit(collecting.capture.events);
  plan_waits(collecting.capture, request.waits, targets.sources());
  if (collecting.host.empty()) collecting.host = printable(system_names().hostname);

  // These come first, so that no thread misses the signals' mask and no socket goes to the command.
  RunEnvironment environment({}, print_note);
  Collector collector(collecting, targets.sources(), environment);
  request.delivery.is_interrupted = [] { return StopSignals::take().has_value(); };
  Delivery delivery(request.delivery, print_note);
  std::optional<Listener> listener;
  CollectorSinks sinks{
      .started = [&] { print_note(agent_greeting(delivery, listener, collecting.interval)); },
      .interval =
          [&](const IntervalProfile& interval) {
            delivery.submit(interval);
            if (listener) listener->publish(interval);
          }};
  if (request.listen) {
    listener.emplace(*request.listen, [&] { return delivery.counts(); });
    sinks.wants_slices = std::bind_front(&Listener::wants_slices, &*listener);
    sinks.slice = std::bind_front(&Listener::add_slice, &*listener);
    sinks.vm_counters = std::bind_front(&Listener::publish_vms, &*listener);
  }
  const RunOutcome outcome = collector.run(sinks);
  if (target.command.empty() && outcome.interrupted_by == 0) print_note("The target has ended.");
  listener.reset();
  delivery.finish();
  return conclude_watch(outcome, target);
}

}  // namespace

Command agent_command() {
  const auto request = std::make_shared<AgentRequest>();
  return {.usage = "--to DEST [OPTIONS] [[--] COMMAND...]",
          .description =
              "Profiles a target without end (default: the whole machine), and sends on a profile "
              "of each interval.",
          .options = agent_output_options(*request) + agent_sampling_options(*request),
          .operands = Operands::trailing,
          .run = [=](const Invocation& call) { return run_agent(*request, call.operands); }};
}

}  // namespace reperf
