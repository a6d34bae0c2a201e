#include "agent/listener.h"

#include "agent/server_names.h"
#include "agent/serving/agent_metrics.h"
#include "agent/serving/profile_windows.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/net/http_server.h"
#include "output/tables/vm_counter_tables.h"

namespace reperf {
namespace {

/// As for a Go program.
constexpr std::string_view kUsualWindowSeconds = "30";
constexpr u32 kMostWindowSeconds = 300;

/// A scraper adds the labels of the host, but a saved file should have them too.
std::string encode_window(IntervalProfile window) {
  std::vector<NamedLabels> labels = row_labels(window.profile);
  const NamedLabels shared = host_labels(window);
  for (NamedLabels& set : labels) set.insert(set.end(), shared.begin(), shared.end());
  window.profile.events = events_for_servers(std::move(window.profile.events));
  return encode_pprof(window.profile, unix_nanos_of(window.start), nanos_in(window.length), labels);
}

}  // namespace

struct Listener::State {
  std::function<std::vector<DeliveryCounts>()> deliveries;
  ProfileWindows windows;
  /// Guards the two below.
  std::mutex mutex;
  AgentMetrics metrics;
  std::string vm_metrics;
  /// It is last, since its threads use the rest.
  std::optional<HttpServer> server;

  ServedResponse serve(const ServedRequest& request) {
    if (request.path == "/metrics") return serve_metrics();
    if (request.path == "/debug/pprof/profile") return serve_profile(request);
    return {request.path == "/" ? 200U : 404U,
            "reperf agent serves /metrics and /debug/pprof/profile?seconds=N\n"};
  }

  ServedResponse serve_metrics() {
    const std::vector<DeliveryCounts> counts = deliveries();
    const std::scoped_lock lock(mutex);
    return {.body = metrics.text(counts) + vm_metrics,
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }

  ServedResponse serve_profile(const ServedRequest& request) {
    const auto seconds =
        parse_integer<u32>(request.parameter("seconds").value_or(std::string(kUsualWindowSeconds)));
    if (!seconds || *seconds == 0 || *seconds > kMostWindowSeconds)
      return {400, formatted("seconds must be a whole number from 1 to {}\n", kMostWindowSeconds)};
    ServedResponse response{.content_type = "application/octet-stream"};
    if (request.is_head) return response;
    try {
      response.body =
          encode_window(windows.collect(std::chrono::seconds(*seconds), request.is_abandoned));
      return response;
    } catch (const Error& error) {
      return {503, formatted("{}\n", error.what())};
    }
  }
};

Listener::Listener(std::string_view address,
                   std::function<std::vector<DeliveryCounts>()> deliveries)
    : state_(std::make_unique<State>()) {
  state_->deliveries = std::move(deliveries);
  state_->server.emplace(address, [state = state_.get()](const ServedRequest& request) {
    return state->serve(request);
  });
}

Listener::~Listener() { state_->windows.close(); }

std::string Listener::url() const { return state_->server->url(); }

void Listener::publish(const IntervalProfile& interval) {
  const std::scoped_lock lock(state_->mutex);
  state_->metrics.add(interval);
}

void Listener::publish_vms(const VmCounterInterval& counters) {
  std::string text = vm_counters_metrics(counters, CounterRows::of_vms);
  const std::scoped_lock lock(state_->mutex);
  state_->vm_metrics = std::move(text);
}

bool Listener::wants_slices() const { return state_->windows.is_wanted(); }

void Listener::add_slice(const IntervalProfile& slice) { state_->windows.add(slice); }

}  // namespace reperf
