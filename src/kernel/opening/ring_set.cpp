#include "kernel/opening/ring_set.h"

#include <sys/ioctl.h>
#include <algorithm>
#include <cassert>
#include <cerrno>
#include "base/strings/formatted.h"
#include "format/records/samples/s390_samples.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

bool has_hung_up(int fd) {
  pollfd state{fd, 0, 0};
  return ::poll(&state, 1, 0) == 1;
}

}  // namespace

bool uses_aux_area(const EventAttr& attr) {
  return attr.config == kS390DiagnosticEvent && system_names().machine == "s390x";
}

RingSet::RingSet(const EventGrid& grid, size_t first_event, size_t end_event,
                 const RingShape& shape) {
  const bool per_thread = grid.cpus()[0] == Cpu::any;
  std::deque<Channel> channels(per_thread ? grid.threads().size() : grid.cpus().size());
  for (size_t at = 0; at < grid.size(); ++at) {
    const int fd = grid.fd(at);
    const Cell cell = grid.cell(at);
    if (fd < 0 || cell.event < first_event || cell.event >= end_event) continue;
    const EventSpec& event = grid.events()[cell.event];
    Channel& channel = channels[per_thread ? cell.thread : cell.cpu];
    if (!channel.ring) {
      channel.ring.emplace(fd, shape);
      channel.owner = fd;
      channel.tid = per_thread ? grid.threads()[cell.thread].tid : Tid::none;
      channel.cpu = grid.cpus()[cell.cpu];
      if (uses_aux_area(event.attr)) channel.ring->map_aux(shape.aux_pages);
    } else if (uses_aux_area(event.attr) && cell.event != first_event) {
      throw Error(formatted("'{}' needs a buffer of its own kind", event.name), "Name it first.");
    } else if (::ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel.owner) != 0) {
      const int error = errno;
      // The events of a thread that has just ended may no longer count as being on one thread.
      if (per_thread && has_hung_up(channel.owner)) continue;
      throw system_error(formatted("'{}' cannot share a buffer with the other events", event.name),
                         error, "Record it on its own.");
    }
    // It never hangs up, and must not keep the run going once the target has ended.
    if (!event.beyond_target) channel.writers.push_back(fd);
  }
  for (Channel& channel : channels) {
    channel.index = static_cast<u32>(channels_.size());
    if (channel.ring) channels_.push_back(std::move(channel));
  }
}

void RingSet::wrap_drains(std::function<DrainWrapper()> make) {
  const auto nest = [](DrainWrapper outer, DrainWrapper inner) -> DrainWrapper {
    if (!inner) return outer;
    return [outer = std::move(outer), inner = std::move(inner)](
               std::string& records, const std::function<void()>& drain) {
      outer(records, [&] { inner(records, drain); });
    };
  };
  if (!make) return;
  wrapper_ = nest(make(), std::move(wrapper_));
  make_wrapper_ = [nest, make = std::move(make), make_inner = std::move(make_wrapper_)] {
    return nest(make(), make_inner ? make_inner() : nullptr);
  };
}

std::vector<RingSet> RingSet::split(const std::function<i64(Cpu)>& group_of_cpu) {
  std::map<i64, size_t> indexes;
  std::vector<RingSet> sets;
  for (Channel& channel : channels_) {
    const size_t index =
        indexes.try_emplace(group_of_cpu(channel.cpu), indexes.size()).first->second;
    sets.resize(indexes.size());
    sets[index].channels_.push_back(std::move(channel));
  }
  channels_.clear();
  for (RingSet& set : sets) {
    set.wrap_drains(make_wrapper_);
    set.copy_with(copier_);
  }
  return sets;
}

CpuList RingSet::cpus() const {
  CpuList cpus;
  for (const Channel& channel : channels_) {
    if (channel.cpu != Cpu::any) cpus.push_back(channel.cpu);
  }
  return cpus;
}

void RingSet::add_to(std::vector<pollfd>& watched) const {
  for (const Channel& channel : channels_) {
    if (!channel.writers.empty()) watched.push_back({channel.writers.front(), POLLIN, 0});
  }
}

bool RingSet::note_poll_results(std::span<const pollfd>& results) {
  bool ready = false;
  for (Channel& channel : channels_) {
    if (channel.writers.empty()) continue;
    assert(!results.empty() && results.front().fd == channel.writers.front());
    const int result = results.front().revents;
    results = results.subspan(1);
    ready = ready || result != 0;
    if ((result & (POLLHUP | POLLERR)) == 0) continue;
    // A hang-up stays set, so polling that descriptor again would spin.
    do {
      channel.writers.pop_front();
    } while (!channel.writers.empty() && has_hung_up(channel.writers.front()));
  }
  return ready;
}

bool RingSet::exhausted() const {
  return std::all_of(channels_.begin(), channels_.end(),
                     [](const Channel& channel) { return channel.writers.empty(); });
}

bool RingSet::may_have_dropped(size_t largest_record) const {
  return std::any_of(channels_.begin(), channels_.end(), [&](const Channel& channel) {
    return channel.ring && channel.ring->least_room() <= largest_record;
  });
}

void RingSet::drain_into(std::string& records) {
  const auto drain = [&] {
    for (Channel& channel : channels_) {
      if (channel.ring) channel.ring->drain_into(records, copier_);
    }
  };
  wrapper_ ? wrapper_(records, drain) : drain();
}

void RingSet::drain_aux_into(std::string& records_with_payloads) {
  for (Channel& channel : channels_) {
    if (channel.ring)
      channel.ring->drain_aux_into(records_with_payloads, channel.index, channel.tid, channel.cpu);
  }
}

}  // namespace reperf
