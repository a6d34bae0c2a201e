#pragma once

#include <functional>
#include <map>
#include <set>

#include "analysis/spans/sinks/span_table.h"
#include "reading/session/session.h"

namespace reperf {

/// Says whose a span is: the name of its process or guest, and the number of a thread for which the
/// rules found no tag.
class SpanOwners {
 public:
  /// The session must last until the next call.
  void read_from(const Session& session) { session_ = &session; }
  [[nodiscard]] const Session& session() const { return *session_; }

  /// A thread that is to get a number, if need be by its rank among the tids of its process.
  void add_thread(Pid pid, Tid tid) { threads_[pid].insert(tid); }
  /// Forgets the processes with no thread that is alive. The others keep their numbers.
  void forget_ended(const std::function<bool(Tid)>& is_alive);

  /// The name of the guest, or else that of the process at the time. Safe to print.
  [[nodiscard]] std::string name_of(Pid pid, Timestamp time) const;
  /// Fills in the tag if it is none.
  [[nodiscard]] SpanOwner numbered(SpanOwner owner) const;
  [[nodiscard]] SpanOwner of(const Span& span) const {
    return numbered({span.pid, span.tag, span.tid, name_of(span.pid, span.end)});
  }
  [[nodiscard]] HolderShare describe(const CpuHolder& holder) const;

 private:
  const Session* session_ = nullptr;
  std::map<Pid, std::set<Tid>> threads_;
};

}  // namespace reperf
