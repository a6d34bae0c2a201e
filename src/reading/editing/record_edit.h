#pragma once

#include <memory>

#include "reading/session/session.h"

namespace reperf {

enum class Edited : u8 { unchanged, changed, dropped };

/// One change to the records of a recording that is being copied. What it needs to know it learns
/// from an earlier reading, so that workers can call it in any order.
class RecordEdit {
 public:
  RecordEdit() = default;
  RecordEdit(const RecordEdit&) = delete;
  RecordEdit& operator=(const RecordEdit&) = delete;
  virtual ~RecordEdit() = default;

  virtual void edit_event(RecordedEvent& /*event*/) const {}
  /// A changed sample may point into `storage`, which is empty and this edit's own.
  virtual Edited edit_sample(const TimedRecord& /*timed*/, Sample& /*sample*/,
                             ByteWriter& /*storage*/) const {
    return Edited::unchanged;
  }
  virtual Edited edit_mapping(const Session& /*session*/, const TimedRecord& /*timed*/,
                              MmapRecord& /*mmap*/) const {
    return Edited::unchanged;
  }
  /// For all other records. It writes a changed one to `out`, and later edits do not see that.
  virtual Edited edit_other(const Record& /*record*/, ByteWriter& /*out*/) const {
    return Edited::unchanged;
  }
};

using RecordEdits = std::vector<std::unique_ptr<RecordEdit>>;

}  // namespace reperf
