#include "analysis/locks/lock_sites.h"

#include <sys/mman.h>
#include <algorithm>
#include "base/strings/text.h"
#include "format/records/task_records.h"

namespace reperf {

LockSites::LockSites(const Session& session, const LockRules& rules)
    : session_(session), rules_(rules), workers_(session.jobs()) {}

LockHit LockSites::read(SampleReader& reader, const TimedRecord& timed, unsigned worker) {
  const LockFields& fields = rules_.fields(timed.event->index);
  const Bytes data = timed.event->layout.raw_data_of(session_.record(timed));
  const std::string_view name =
      fields.name != nullptr
          ? until_nul(fields.name->bytes_in(data, session_.recording().header.order))
          : std::string_view();
  LockHit hit{.task = {reader.head().pid, reader.head().tid},
              .moment = timed.moment,
              .comm = reader.task().comm,
              .address = Address{fields.address(data)},
              .flags = static_cast<u32>(fields.flags(data)),
              .value = static_cast<u32>(fields.value(data)),
              .chain = read_chain(reader, name, workers_[worker])};
  if (rules_.source() != LockSource::futex) return hit;
  if (const Region* region = find_region(reader.task().user_regions, hit.address, timed.moment))
    hit.mapped = region->mapped.position;
  return hit;
}

LockChainId LockSites::read_chain(SampleReader& reader, std::string_view lock_name,
                                  Worker& worker) const {
  worker.frames.clear();
  if (rules_.source() == LockSource::futex) {
    reader.for_each_true_frame(
        [&](const Frame& frame) {
          if (frame.binary->identity().mode == CpuMode::user) worker.frames.push_back(frame);
        },
        [&](ChainMark mark) { worker.frames.push_back({.offset = raw(mark)}); });
  } else {
    reader.for_each_frame([&](const Frame& frame) { worker.frames.push_back(frame); });
  }
  Signature& signature = worker.signature;
  signature.assign(1, worker.frames.size());
  for (const Frame& frame : worker.frames) {
    signature.push_back(reinterpret_cast<std::uintptr_t>(frame.binary));
    signature.push_back(frame.offset);
  }
  signature.insert(signature.end(), lock_name.begin(), lock_name.end());
  if (const auto known = worker.ids.find(signature); known != worker.ids.end())
    return known->second;
  if (worker.ids.size() >= kMostSites) return LockChainId::none;

  LockChain chain{.lock_name = printable(lock_name)};
  for (Frame& frame : worker.frames) {
    if (frame.binary == nullptr) {
      chain.frames.push_back(
          {.name = frame.offset == raw(ChainMark::truncated) ? "[truncated]" : "[missing caller]"});
      continue;
    }
    reader.resolver().name(frame);
    worker.binaries.try_emplace(frame.binary, frame.binary->shared_from_this());
    chain.frames.push_back({frame.address, frame.binary, frame.offset,
                            frame.named() ? frame.name() : std::string_view(), frame.symbol_offset,
                            frame.after_call});
  }
  worker.new_chains.emplace_back(signature, std::move(chain));
  return worker.ids.try_emplace(signature, LockChainId{static_cast<u32>(worker.ids.size())})
      .first->second;
}

void LockSites::read_mappings(std::span<const TimedRecord> records, unsigned worker) {
  if (rules_.source() != LockSource::futex) return;
  for (const TimedRecord& timed : records) {
    const Record record = session_.record(timed);
    if (record.type != RecordType::mmap2) continue;
    session_.guarded(timed, [&] {
      const MmapRecord mmap = decode_mmap(record);
      // System V's first segment has the inode 0.
      if ((mmap.flags & MAP_SHARED) == 0 || mmap.file == FileIdentity{}) return;
      workers_[worker].new_mappings.emplace_back(
          timed.moment.position,
          SharedMapping{u64{mmap.file.major} << 32 | mmap.file.minor, mmap.file.inode,
                        raw(mmap.offset) - raw(mmap.start)});
    });
  }
}

void LockSites::adopt(unsigned worker) {
  Worker& own = workers_[worker];
  for (auto& [signature, chain] : own.new_chains) {
    const auto [entry, added] =
        chain_ids_.try_emplace(std::move(signature), LockChainId{static_cast<u32>(chains_.size())});
    if (added) chains_.push_back(std::move(chain));
    own.adopted.push_back(entry->second);
  }
  own.new_chains.clear();
  shared_mappings_.insert(own.new_mappings.begin(), own.new_mappings.end());
  own.new_mappings.clear();
}

LockSiteId LockSites::intern(const LockHit& hit, unsigned worker) {
  if (hit.chain == LockChainId::none) return LockSiteId::none;
  const LockChainId chain = workers_[worker].adopted[raw(hit.chain)];
  const auto key =
      std::tuple(hit.task.pid, hit.task.tid, hit.comm, hit.address, hit.flags, chain, hit.mapped);
  if (const auto known = site_ids_.find(key); known != site_ids_.end()) return known->second;
  if (sites_.size() >= kMostSites) return LockSiteId::none;
  sites_.push_back(describe(hit, chain));
  return site_ids_[key] = LockSiteId{static_cast<u32>(sites_.size() - 1)};
}

LockSite LockSites::describe(const LockHit& hit, LockChainId chain) {
  LockSite site{hit.task, session_.history().label(hit.comm, hit.task.tid), hit.address, chain};
  switch (rules_.source()) {
    case LockSource::contention:
      site.type = kernel_lock_type(hit.flags);
      site.symbol = symbol_of(hit, CpuMode::kernel);
      break;
    case LockSource::lockdep: site.symbol.name = chains_[raw(chain)].lock_name; break;
    case LockSource::futex:
      site.operation = {hit.flags};
      site.caller = classify_futex_caller(chains_[raw(chain)], site.operation, hit.value);
      site.type = site.caller.type;
      site.futex = intern_futex(hit);
      if (!site.operation.waits()) break;
      site.symbol = symbol_of(hit, CpuMode::user);
      if (site.type == LockType::futex) break;
      futexes_[raw(site.futex)].type = site.type;
      futexes_[raw(site.futex)].is_glibc = site.caller.is_glibc;
      break;
  }
  return site;
}

FutexId LockSites::intern_futex(const LockHit& hit) {
  Futex::Home home{.pid = hit.task.pid, .position = raw(hit.address)};
  const auto shared = shared_mappings_.find(hit.mapped);
  if (shared != shared_mappings_.end() && !FutexOperation{hit.flags}.is_private())
    home = {Pid::none, shared->second.device, shared->second.inode,
            raw(hit.address) + shared->second.shift};
  const auto [entry, added] =
      futex_ids_.try_emplace(home, FutexId{static_cast<u32>(futexes_.size())});
  if (added) futexes_.push_back({home});
  return entry->second;
}

LockSymbol LockSites::symbol_of(const LockHit& hit, CpuMode mode) const {
  Resolver resolver(session_.history(), session_.binaries(), Naming::at_once);
  resolver.enter(hit.task.pid, hit.task.tid, hit.moment);
  const Frame frame = resolver.resolve_data(mode, hit.address);
  if (!frame.named()) return {};
  // The kernel's list has no sizes.
  return {std::string(frame.name()), frame.symbol_offset,
          mode == CpuMode::user ? (*frame.table)[frame.symbol].size : 0};
}

}  // namespace reperf
