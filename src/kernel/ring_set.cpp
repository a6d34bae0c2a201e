#include "kernel/ring_set.h"

#include <sys/ioctl.h>

#include <cerrno>

#include "base/formatted.h"
#include "format/record.h"

namespace reperf {
namespace {

bool has_hung_up(int fd) {
  pollfd state{fd, 0, 0};
  return ::poll(&state, 1, 0) == 1;
}

}  // namespace

void RingSet::connect(const EventGrid& grid) {
  const bool per_thread = grid.cpus()[0] == Cpu::any;
  channels_.resize(per_thread ? grid.threads().size() : grid.cpus().size());
  for (size_t at = 0; at < grid.size(); ++at) {
    const int fd = grid.fd(at);
    if (fd < 0) continue;
    const Cell cell = grid.cell(at);
    Channel& channel = channels_[per_thread ? cell.thread : cell.cpu];
    if (!channel.ring) {
      channel.ring.emplace(fd, pages_);
      channel.owner = fd;
    } else if (::ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel.owner) != 0) {
      const int error = errno;
      // The events of a thread that has just ended may no longer count as being on one thread.
      if (per_thread && has_hung_up(channel.owner)) continue;
      throw system_error(formatted("'{}' cannot share a buffer with the other events",
                                   grid.events()[cell.event].name),
                         error, "Record it on its own.");
    }
    channel.writers.push_back(fd);
  }
}

void RingSet::add_to(std::vector<pollfd>& watched) const {
  for (const Channel& channel : channels_) {
    if (!channel.writers.empty()) watched.push_back({channel.writers.front(), POLLIN, 0});
  }
}

void RingSet::note_poll_results(std::span<const pollfd> results) {
  auto result = results.begin();
  for (Channel& channel : channels_) {
    if (channel.writers.empty() || ((result++)->revents & (POLLHUP | POLLERR)) == 0) continue;
    // A hang-up stays set, so polling that descriptor again would spin.
    do {
      channel.writers.pop_front();
    } while (!channel.writers.empty() && has_hung_up(channel.writers.front()));
  }
}

bool RingSet::exhausted() const {
  return std::all_of(channels_.begin(), channels_.end(),
                     [](const Channel& channel) { return channel.writers.empty(); });
}

void RingSet::drain_into(std::string& records) {
  for (Channel& channel : channels_) {
    if (channel.ring) drained_ += channel.ring->reader().drain_into(records);
  }
}

bool RingSet::may_have_overflowed() const {
  return drained_ + 2 * kMaxRecordSize >= pages_ * page_size();
}

}  // namespace reperf
