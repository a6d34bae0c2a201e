#include "reading/editing/mapping_edits.h"

#include <sys/mman.h>

#include <set>

#include "format/files/name_notes.h"
#include "reading/samples/sample_reader.h"
#include "symbols/finding/content_id.h"

namespace reperf {
namespace {

class UnusedMappings final : public RecordEdit {
 public:
  explicit UnusedMappings(Session& session) {
    const SampleFilter everything;
    SampleReaders readers(session, everything, {.max_stack = ~u32{0}});
    std::vector<std::set<Position>> found(session.jobs());
    session.visit_samples([&](std::span<const TimedRecord> records, unsigned worker) {
      readers[worker].start_run(Naming::on_request);
      for (const TimedRecord& timed : records) note_use(readers[worker], timed, found[worker]);
    });
    for (std::set<Position>& part : found) used_.merge(part);
    // Variables and unwind tables are found through mappings that no address lies in.
    keeps_data_ = session.recording().events.samples(PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER);
    keeps_code_ = session.recording().events.samples(PERF_SAMPLE_ADDR);
  }

  Edited edit_mapping(const Session& /*session*/, const TimedRecord& timed,
                      MmapRecord& mmap) const override {
    const bool stays = mmap.mode != CpuMode::user || is_jitdump(mmap.path) ||
                       (mmap.executable ? keeps_code_ : keeps_data_) ||
                       used_.contains(timed.moment.position);
    return stays ? Edited::unchanged : Edited::dropped;
  }

 private:
  static void note_use(SampleReader& reader, const TimedRecord& timed, std::set<Position>& used) {
    reader.seek(timed);
    const Sample& sample = reader.whole();
    // A deferred chain is taken later, perhaps after an exec.
    const RecordTime later = sample.deferred_callchain.empty()
                                 ? timed.moment
                                 : reader.session().moment_of_deferred_chain(sample);
    const RegionNode* regions = reader.task().user_regions;
    const RegionNode* later_regions =
        later == timed.moment
            ? nullptr
            : reader.session().history().view(sample.pid, sample.tid, later).user_regions;
    const auto note = [&](Address address) {
      for (const Region* region : {find_region(regions, address, timed.moment),
                                   find_region(later_regions, address, later)}) {
        if (region != nullptr) used.insert(region->mapped.position);
      }
    };
    note(sample.ip);
    reader.for_each_frame([&](const Frame& frame) {
      note(Address{raw(frame.address) - (frame.after_call ? 1 : 0)});
    });
    for (size_t index = 0; index < count_branches(sample); ++index) {
      reader.seek_branch(index);
      note(reader.branch().from);
      note(reader.branch().to);
    }
  }

  /// Where the records of the mappings lie.
  std::set<Position> used_;
  bool keeps_code_ = false;
  bool keeps_data_ = false;
};

class BuildIdsInMappings final : public RecordEdit {
 public:
  Edited edit_mapping(const Session& session, const TimedRecord& timed,
                      MmapRecord& mmap) const override {
    if (is_guest(mmap.mode) || !mmap.build_id.empty()) return Edited::unchanged;
    const TaskView task = session.history().view(mmap.pid, mmap.tid, timed.moment);
    const Region* region =
        find_region(mmap.mode == CpuMode::kernel ? task.kernel_regions : task.user_regions,
                    mmap.start, timed.moment);
    if (region == nullptr || region->binary == nullptr || region->mapped != timed.moment)
      return Edited::unchanged;
    const BuildId& id = region->binary->identity().build_id;
    if (id.empty() || is_content_id(id)) return Edited::unchanged;
    if (!std::exchange(mmap.extended, true)) {
      mmap.protection = PROT_READ | (mmap.executable ? PROT_EXEC : 0);
      mmap.flags = MAP_PRIVATE;
    }
    mmap.build_id = id;
    return Edited::changed;
  }
};

class ReplacedBuildIds final : public RecordEdit {
 public:
  explicit ReplacedBuildIds(KnownBuildIds known) : known_(std::move(known)) {}

  Edited edit_mapping(const Session& /*session*/, const TimedRecord& /*timed*/,
                      MmapRecord& mmap) const override {
    const auto known = known_.find(mmap.path);
    if (known == known_.end() || mmap.build_id.empty()) return Edited::unchanged;
    mmap.build_id = known->second;
    return Edited::changed;
  }

  Edited edit_other(const Record& record, ByteWriter& out) const override {
    if (record.type != RecordType::build_id) return Edited::unchanged;
    BuildIdEntry entry = decode_build_id_entry(record);
    const auto known = known_.find(entry.path);
    if (known == known_.end()) return Edited::unchanged;
    entry.id = known->second;
    encode_build_id_record(out, entry);
    return Edited::changed;
  }

 private:
  KnownBuildIds known_;
};

}  // namespace

std::unique_ptr<RecordEdit> drop_unused_mappings(Session& session) {
  return std::make_unique<UnusedMappings>(session);
}

std::unique_ptr<RecordEdit> put_build_ids_in_mappings() {
  return std::make_unique<BuildIdsInMappings>();
}

std::unique_ptr<RecordEdit> replace_build_ids(KnownBuildIds known) {
  return std::make_unique<ReplacedBuildIds>(std::move(known));
}

}  // namespace reperf
