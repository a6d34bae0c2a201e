#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "format/records/record.h"
#include "history/record_time.h"

namespace reperf {

/// The records that a TaskHistory writes out as they came: those that describe the kernel, guests,
/// cgroups, jitdumps and AUX data, and all that have not taken effect yet.
class KeptRecords {
 public:
  void add(const Record& record, RecordTime moment);
  /// Of the records before `horizon`, keeps only the latest on each of those subjects.
  void advance(RecordTime horizon);

  /// Drops the jitdumps of processes that are gone.
  void keep_processes(const std::function<bool(Pid)>& exists);

  void write_settled(ByteWriter& out, const std::function<bool(Pid)>& exists) const;
  void write_pending(ByteWriter& out) const;

 private:
  struct Pending {
    RecordTime moment;
    std::string record;
  };
  /// The record's type, its guest, and its address or id.
  using Subject = std::tuple<RecordType, Pid, u64>;

  void settle(const std::string& bytes);

  std::vector<Pending> pending_;
  std::map<Subject, std::string> settled_;
  std::map<Pid, std::string> jitdumps_;
};

}  // namespace reperf
