#include "analysis/locks/lock_rows.h"

#include <algorithm>
#include <map>
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The lock itself, of which a site knows only one word.
struct LockObject {
  LockType type;
  /// From the object's start to the word.
  u64 word_offset = 0;
  Address address{};
  std::string name;
};

/// The size of the C library's type on 64-bit Linux, where a futex may lie beyond its first 8
/// bytes.
u64 size_of_lock(LockType type) {
  if (type == LockType::condition) return 48;
  return type == LockType::rwlock ? 56 : 0;
}

LockObject lock_object_of(const LockSites& sites, const LockSite& site) {
  const LockSymbol& symbol = site.symbol;
  if (sites.source() != LockSource::futex) return {site.type, 0, site.address, symbol.name};
  LockObject lock{site.caller.is_cut_short ? sites.futex(site).type : site.type};
  using enum LockType;
  // These have several words, or one that is not their first. A condition's place of them depends
  // on the library's version, so inside a larger variable its address stays that of its words.
  if (lock.type != futex && lock.type != libc_lock && lock.type != once && lock.type != join)
    lock.word_offset = raw(site.address) % 8;
  if (lock.type == rwlock && sites.futex(site).is_glibc) lock.word_offset += 8;
  if (!symbol.name.empty() &&
      (symbol.size == size_of_lock(lock.type) || symbol.offset < lock.word_offset))
    lock.word_offset = symbol.offset;
  lock.address = Address{raw(site.address) - lock.word_offset};
  lock.name = symbol.offset > lock.word_offset
                  ? formatted("{}+{:#x}", symbol.name, symbol.offset - lock.word_offset)
                  : symbol.name;
  return lock;
}

LockSection section_of_futex(LockType type) {
  switch (type) {
    case LockType::condition: return LockSection::conditions;
    case LockType::futex: return LockSection::unknown;
    case LockType::semaphore:
    case LockType::barrier:
    case LockType::join:
    case LockType::once: return LockSection::other_waits;
    default: return LockSection::locks;
  }
}

using StackShares = std::map<std::vector<std::string>, Durations>;

std::vector<LockStackShare> heaviest_first(const StackShares& shares) {
  std::vector<LockStackShare> sorted;
  sorted.reserve(shares.size());
  for (const auto& [frames, waits] : shares) sorted.push_back({frames, waits});
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const LockStackShare& share) { return share.waits.total(); });
  return sorted;
}

class LockRowBuilder {
 public:
  LockRowBuilder(const LockSites& sites, const LockQuery& query) : sites_(sites), query_(query) {}

  void add(const LockSum& sum) {
    const LockSite& site = sites_[sum.site];
    if (!is_wanted_lock_site(sites_, site, query_.filter)) return;
    const LockObject lock = lock_object_of(sites_, site);
    const auto [entry, added] = indexes_.try_emplace(key_of(site, lock), groups_.size());
    if (added) groups_.push_back({first_row(site, lock)});
    Group& group = groups_[entry->second];
    if (sum.outcome != LockOutcome::waited_to_read) group.row.acquired += sum.durations.count();
    if (sum.outcome == LockOutcome::uncontended) return;
    group.row.waits.merge(sum.durations);
    if (query_.of_user && query_.grouping != LockGrouping::thread) group.sums.push_back(&sum);
  }

  std::vector<LockRow> finish() {
    if (!query_.wants_acquisitions)
      std::erase_if(groups_, [](const Group& group) { return group.row.waits.count() == 0; });
    std::ranges::stable_sort(groups_, {}, [&](const Group& group) {
      return std::pair(group.row.section, ~group.row.measure(query_.order));
    });
    std::vector<LockRow> rows;
    std::map<LockSection, size_t> shown;
    for (Group& group : groups_) {
      if (shown[group.row.section]++ >= query_.most_rows) continue;
      add_stacks(group);
      group.row.acquired = std::max(group.row.acquired, group.row.waits.count());
      rows.push_back(std::move(group.row));
    }
    return rows;
  }

 private:
  using RowKey = std::pair<std::vector<u64>, std::string>;

  struct Group {
    LockRow row;
    std::vector<const LockSum*> sums;
  };

  [[nodiscard]] RowKey key_of(const LockSite& site, const LockObject& lock) const {
    if (query_.grouping == LockGrouping::thread) {
      const LockSection section = query_.of_user ? section_of_futex(lock.type) : LockSection::locks;
      return {{static_cast<u32>(raw(site.task.tid)), raw(section)}, {}};
    }
    if (query_.of_user) {
      const Futex::Home& home = sites_.futex(site).home;
      return {{static_cast<u32>(raw(home.pid)), home.device, home.inode,
               home.position - lock.word_offset, raw(lock.type)},
              lock.name};
    }
    if (query_.grouping == LockGrouping::lock) return {{raw(site.address)}, {}};
    const std::vector<LockFrame> callers =
        kernel_lock_callers(sites_.chain(site), query_.stack_skip);
    if (query_.grouping == LockGrouping::name)
      return {{}, lock.name.empty() ? caller_among(callers) : lock.name};
    RowKey key{{raw(site.type)}, callers.empty() ? lock.name : ""};
    for (const LockFrame& frame : callers) key.first.push_back(raw(frame.address));
    return key;
  }

  static std::string caller_among(const std::vector<LockFrame>& callers) {
    if (callers.empty()) return {};
    return callers[0].name.empty() ? prefixed_hex(raw(callers[0].address))
                                   : frame_with_offset(callers[0]);
  }

  [[nodiscard]] LockRow first_row(const LockSite& site, const LockObject& lock) const {
    LockRow row{.type = lock.type,
                .task = site.task,
                .comm = site.comm,
                .address = lock.address,
                .name = lock.name};
    if (query_.of_user) {
      row.section = section_of_futex(lock.type);
      row.is_shared = sites_.futex(site).home.pid == Pid::none;
      return row;
    }
    const LockChain& chain = sites_.chain(site);
    row.caller = caller_among(kernel_lock_callers(chain, query_.stack_skip));
    for (const LockFrame& frame : chain.frames)
      row.stack.push_back({frame.address, frame_with_offset(frame)});
    return row;
  }

  const UserStackText& text_of(const LockSite& site) {
    const auto [entry, added] = texts_.try_emplace(site.chain);
    if (!added) return entry->second;
    entry->second = user_stack_text(sites_.chain(site), site.caller);
    std::vector<std::string>& frames = entry->second.frames;
    // The limit counts from the call site, which a language's wrappers would otherwise push out.
    const auto wrappers =
        static_cast<size_t>(std::ranges::find(frames, entry->second.call_site) - frames.begin());
    frames.resize(std::min(frames.size(), wrappers + query_.max_stack));

    return entry->second;
  }

  std::vector<std::string> releaser_of(const LockSum& sum) {
    if (sum.releaser != LockSiteId::none) return text_of(sites_[sum.releaser]).frames;
    if (sum.outcome == LockOutcome::timed_out) return {"[timed out]"};
    if (sum.outcome == LockOutcome::interrupted) return {"[interrupted]"};
    if (sum.outcome == LockOutcome::unfinished) return {"[still waiting]"};
    return {"[no wake seen]"};
  }

  void add_stacks(Group& group) {
    StackShares waiters;
    StackShares releasers;
    std::map<std::string, u64> call_sites;
    for (const LockSum* sum : group.sums) {
      const UserStackText& text = text_of(sites_[sum->site]);
      waiters[text.frames].merge(sum->durations);
      if (!text.call_site.empty()) call_sites[text.call_site] += sum->durations.total();
      // The kernel itself ends a join, as the thread exits.
      if (query_.wants_releasers && group.row.type != LockType::join)
        releasers[releaser_of(*sum)].merge(sum->durations);
    }

    group.row.waiters = heaviest_first(waiters);
    group.row.releasers = heaviest_first(releasers);
    if (call_sites.empty()) return;
    group.row.caller = std::ranges::max_element(call_sites, {}, [](const auto& entry) {
                         return entry.second;
                       })->first;
  }

  const LockSites& sites_;
  const LockQuery& query_;
  std::map<RowKey, size_t> indexes_;
  std::vector<Group> groups_;
  std::map<LockChainId, UserStackText> texts_;
};

}  // namespace

u64 LockRow::measure(LockMeasure measure) const {
  switch (measure) {
    case LockMeasure::acquired: return acquired;
    case LockMeasure::contended: return waits.count();
    case LockMeasure::mean_wait: return waits.total() / std::max<u64>(1, waits.count());
    case LockMeasure::total_wait: return waits.total();
    case LockMeasure::max_wait: return waits.max();
    case LockMeasure::min_wait: break;
  }
  return waits.min();
}

bool is_wanted_lock_site(const LockSites& sites, const LockSite& site, const LockFilter& filter) {
  const LockObject lock = lock_object_of(sites, site);
  const auto names_lock = [&](std::string_view word) {
    const auto address = parse_integer<u64>(word.substr(word.starts_with("0x") ? 2 : 0), 16);
    return word == lock.name || word == site.symbol.name || address == raw(lock.address) ||
           address == raw(site.address);
  };
  const auto is_in_stack = [&](const std::string& part) {
    const auto has_part = [&](std::string_view name) {
      return name.find(part) != std::string_view::npos;
    };
    const LockChain& chain = sites.chain(site);
    return std::ranges::any_of(chain.frames, has_part, &LockFrame::name) ||
           (sites.source() == LockSource::futex &&
            std::ranges::any_of(user_stack_text(chain, site.caller).frames, has_part));
  };
  return allows(filter.pids, site.task.pid) && allows(filter.tids, site.task.tid) &&
         allows(filter.types, lock.type) &&
         (filter.locks.empty() || std::ranges::any_of(filter.locks, names_lock)) &&
         (filter.functions.empty() || std::ranges::any_of(filter.functions, is_in_stack));
}

std::vector<LockRow> build_lock_rows(const LockSites& sites, std::span<const LockSum> sums,
                                     const LockQuery& query) {
  LockRowBuilder builder(sites, query);
  for (const LockSum& sum : sums) builder.add(sum);
  return builder.finish();
}

}  // namespace reperf
