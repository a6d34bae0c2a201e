#include "history/binaries/binary_catalog.h"

#include <set>

#include <sys/mman.h>
#include <cassert>
#include <ctime>
#include <utility>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/files/features/streamed_files.h"
#include "format/files/name_notes.h"
#include "history/guests/guest_catalog.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/finding/content_id.h"
#include "symbols/finding/jit_map_file.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {
namespace {

constexpr std::string_view kKernelName = "[kernel.kallsyms]";
constexpr std::string_view kGuestKernelPrefix = "[guest.kernel";
constexpr u8 kCpuModes = 8;

bool is_kernel_entry(const BuildIdEntry& entry) {
  return entry.mode == CpuMode::kernel &&
         (entry.path.starts_with(kKernelName) || base_name(entry.path).starts_with("vmlinux"));
}

/// The origin must know of the kernel before a loader checks --vmlinux against it.
std::shared_ptr<RecordingOrigin> origin_of(const Recording& recording) {
  const Features& features = recording.features;
  auto origin =
      std::make_shared<RecordingOrigin>(features.hostname, features.os_release, recording.modified);
  for (const BuildIdEntry& entry : features.build_ids) {
    if (is_kernel_entry(entry)) origin->note_kernel(entry.id, {});
  }
  return origin;
}

SymbolOptions with_attachments(SymbolOptions options, const Recording& recording,
                               std::shared_ptr<const StreamedFiles> streamed) {
  options.streamed_files = std::move(streamed);
  options.attachments = recording.attachments;
  return options;
}

/// "/lib/modules/6.1/kvm-amd.ko.xz" gives "[kvm_amd]".
std::string module_name(std::string_view path) {
  if (path.starts_with('[') && path.ends_with(']') && path.size() > 1) return std::string(path);
  std::string name(base_name(path).substr(0, base_name(path).find(".ko")));
  std::replace(name.begin(), name.end(), '-', '_');
  return formatted("[{}]", name);
}

/// Descriptions from /proc lack the generation, so 0 matches any.
bool is_same_binary(const BinaryIdentity& a, const BinaryIdentity& b) {
  FileIdentity file = a.file;
  if (file.generation == 0 || b.file.generation == 0) file.generation = b.file.generation;
  return a.kind == b.kind && a.mode == b.mode && a.build_id == b.build_id && file == b.file &&
         a.start == b.start && a.landmark_address == b.landmark_address;
}

BinaryIdentity jit_map_identity(Pid pid) {
  return {.kind = BinaryKind::jit,
          .path = jit_map_path(pid),
          .short_name = formatted("[JIT] tid {}", raw(pid)),
          .mapped_by = pid};
}

Backing backing_of(const MmapRecord& mmap) {
  if (!mmap.executable) return Backing::other;
  if ((mmap.flags & MAP_HUGETLB) != 0 || mmap.path.starts_with("/anon_hugepage") ||
      mmap.path.starts_with("/dev/hugepages/") ||
      base_name(mmap.path).starts_with("libhugetlbfs.tmp."))
    return Backing::huge_pages;
  return is_anonymous(mmap.path) || mmap.path.starts_with("/memfd:") ? Backing::unnamed
                                                                     : Backing::other;
}

Address end_of(Address start, u64 length) { return start + std::min(length, ~raw(start)); }

}  // namespace

BinaryCatalog::BinaryCatalog(const Recording& recording, SymbolOptions options)
    : origin_(origin_of(recording)),
      streamed_files_(std::make_shared<StreamedFiles>()),
      guest_table_(std::make_shared<GuestTable>(recording)),
      loader_(std::make_shared<SymbolLoader>(
          with_attachments(std::move(options), recording, streamed_files_), origin_)),
      jits_(recording.events.tracks(AttrFlag::use_clockid) &&
            recording.events.front().attr.clockid == CLOCK_MONOTONIC),
      architecture_(recording.features.arch.empty() ? system_names().machine
                                                    : recording.features.arch),
      guests_(std::make_unique<GuestCatalog>(loader_, *guest_table_)) {
  for (const MappedFile& mapped : recording.features.mapped_files) add_mapped_file(mapped);
  for (u8 mode = 0; mode < kCpuModes; ++mode) {
    intern({.mode = CpuMode{mode}, .path = "[unknown]", .short_name = "[unknown]"});
  }
  for (const BuildIdEntry& entry : recording.features.build_ids) add_build_id(entry);
  // Stands in until a record says where the kernel was, if one ever does.
  kernel_ = &intern({.kind = BinaryKind::kernel,
                     .mode = CpuMode::kernel,
                     .path = std::string(kKernelName),
                     .short_name = std::string(kKernelName)});
}

BinaryCatalog::~BinaryCatalog() = default;

bool BinaryCatalog::add_build_id(const BuildIdEntry& entry) {
  if (is_guest(entry.mode)) {
    if (!entry.path.starts_with(kGuestKernelPrefix)) return true;
    const Pid guest =
        entry.path == guest_kernel_name(kDefaultGuest) ? kDefaultGuest : entry.machine;
    return std::exchange(guests_->recorded(guest).build_id, entry.id) != entry.id;
  }
  BuildId& listed = build_ids_[is_kernel_entry(entry) ? std::string(kKernelName) : entry.path];
  return std::exchange(listed, entry.id) != entry.id;
}

void BinaryCatalog::add_mapped_file(const MappedFile& mapped) {
  auto& versions = mapped_files_[mapped.path].entries;
  // A live session says so when it lets go of a file, and names it anew if it is mapped again.
  if (mapped.since == kEndOfTime.time) {
    std::erase_if(versions, [&](const auto& entry) { return entry.first.file == mapped.file; });
    if (versions.empty()) mapped_files_.erase(mapped.path);
    return;
  }
  BuildId& id = versions[{mapped.file, mapped.since}];
  // The features are read first and were written last, so a note only fills a gap.
  if (id.empty()) id = mapped.build_id;
}

void BinaryCatalog::add_file_piece(const FilePiece& piece) {
  const Section added = streamed_files_->append(piece);
  if (const auto pid = process_of_jit_map(piece.name)) add_jit_map(*pid);
  const auto namesakes = by_path_.find(std::string(piece.name));
  if (added.size == 0 || namesakes == by_path_.end()) return;
  for (const Binary* whole : namesakes->second) {
    BinaryIdentity identity = whole->identity();
    // One that has not been loaded yet will find the piece by itself.
    if ((identity.kind != BinaryKind::jit && identity.kind != BinaryKind::jitdump) ||
        !whole->used())
      continue;
    identity.start = Address{raw(added.offset)};
    identity.length = added.size;
    JitCode& code = jits_.add(identity.mapped_by);
    code.add_part(*whole, add_binary(std::move(identity)));
  }
}

MapChange BinaryCatalog::describe(const MmapRecord& mmap, RecordTime moment) {
  Region region{mmap.start, end_of(mmap.start, mmap.length), raw(mmap.offset), nullptr, moment};
  if (mmap.mode == CpuMode::kernel) return describe_kernel(mmap, region);
  if (mmap.mode == CpuMode::guest_kernel) record_guest(mmap);
  if (mmap.pid == Pid::none || mmap.mode == CpuMode::guest_kernel) return {};

  region.is_shared = (mmap.flags & MAP_SHARED) != 0;
  BinaryIdentity identity{
      .kind = BinaryKind::anonymous, .path = std::string(mmap.path), .mapped_by = mmap.pid};
  identity.short_name = base_name(mmap.path);
  if (is_anonymous(mmap.path)) {
    region.offset = raw(mmap.start);
    region.jit_use = JitUse::anywhere;
    if (mmap.executable) {
      region.binary = &intern(jit_map_identity(mmap.pid));
      return {mmap.pid, region, backing_of(mmap)};
    }
  } else if (mmap.path == "[vdso]") {
    identity.kind = BinaryKind::vdso;
    // The kernel gives a 32-bit process another image under the same name.
    if (architecture_ == "x86_64" && raw(mmap.start) >> 32 == 0)
      identity.path = identity.short_name = "[vdso32]";
    region.offset = 0;
  } else if (is_jitdump(mmap.path)) {
    identity.kind = BinaryKind::jitdump;
    const Binary& dump = intern(std::move(identity));
    jits_.add(mmap.pid).set_dump(dump);
    return {};
  } else if (mmap.path.starts_with('/')) {
    identity.kind = BinaryKind::file;
    identity.file = mmap.file;
    origin_->note_mapped_file(identity.path, mmap.file);
    if (mmap.executable) region.text_of = TextOf::library;
    if (mmap.executable && (mmap.protection & PROT_WRITE) != 0) region.jit_use = JitUse::anywhere;
  }
  identity.build_id = mmap.build_id;
  if (identity.build_id.empty()) {
    const auto versions = mapped_files_.find(identity.path);
    const BuildId* version = versions != mapped_files_.end()
                                 ? versions->second.find(identity.file, moment.time)
                                 : nullptr;
    identity.build_id = version != nullptr ? *version : listed_build_id(identity);
  }
  if (identity.kind == BinaryKind::file && mmap.executable)
    region.offset -= loader_->files().narrow_to_zip_member(identity, FileOffset{raw(mmap.offset)});
  const Backing backing = identity.build_id.empty() || identity.build_id == missed_build_id()
                              ? backing_of(mmap)
                              : Backing::other;
  region.binary = &intern_as_is(std::move(identity));
  return {mmap.pid, region, backing};
}

const Binary& BinaryCatalog::add_jit_map(Pid pid) {
  JitCode& code = jits_.add(pid);
  if (code.map() == nullptr) code.set_map(intern(jit_map_identity(pid)));
  return *code.map();
}

void BinaryCatalog::follow_mapping(MapChange& change) {
  Region& region = change.region;
  if (region.text_of != TextOf::nothing) {
    jits_.follow_file(change.pid, region);
  } else if (change.backing == Backing::other) {
    return;
  }
  if (region.jit_use == JitUse::none) return;
  const JitCode* code = jits_.code_of(change.pid);
  if (code != nullptr && code->map() != nullptr) return;
  // A file without a known build id is nearly always ordinary, so that alone adds no binary.
  if (region.jit_use == JitUse::anywhere || change.backing != Backing::other ||
      (change.pid != last_without_map_ && loader_->jits().has_map(change.pid))) {
    add_jit_map(change.pid);
  } else {
    last_without_map_ = change.pid;
  }
}

void BinaryCatalog::follow_start(Pid pid, Pid parent, RecordTime moment) {
  const bool inherits = jits_.code_of(parent) != nullptr;
  if (inherits) add_jit_map(pid);
  if (jits_.code_of(pid) != nullptr)
    jits_.add(pid).set_parent(inherits ? parent : Pid::none, moment);
}

BuildId BinaryCatalog::listed_build_id(const BinaryIdentity& identity) const {
  const auto listed = build_ids_.find(identity.path);
  return listed != build_ids_.end() ? listed->second : BuildId();
}

MapChange BinaryCatalog::describe_kernel(const MmapRecord& mmap, Region region) {
  BinaryIdentity identity{.mode = CpuMode::kernel,
                          .build_id = mmap.build_id,
                          .start = mmap.start,
                          .length = mmap.length};
  if (mmap.path.starts_with(kKernelName) || mmap.path == "[kernel]") {
    identity.kind = BinaryKind::kernel;
    identity.path = identity.short_name = kKernelName;
    identity.landmark = mmap.path.substr(mmap.path.find(']') + 1);
    identity.landmark_address = Address{raw(mmap.offset)};
    // A recorder that could not see kernel addresses wrote an empty range.
    if (region.end == region.start) region.end = Address{~u64{0}};
    region.offset = raw(region.start);
    region.binary = kernel_ = &intern(std::move(identity));
    origin_->note_kernel(kernel_->identity().build_id, kernel_->identity().landmark_address);
  } else if (mmap.path.starts_with('/') || mmap.path.starts_with('[')) {
    identity.kind = BinaryKind::module;
    identity.path = mmap.path;
    identity.short_name = module_name(mmap.path);
    region.offset = 0;
    region.binary = &intern(std::move(identity));
  } else {
    return {};
  }
  return {Pid::none, region};
}

void BinaryCatalog::record_guest(const MmapRecord& mmap) {
  RecordedGuest& guest = guests_->recorded(mmap.pid == Pid::none ? kDefaultGuest : mmap.pid);
  if (mmap.path.starts_with(kGuestKernelPrefix)) {
    guest.landmark = mmap.path.substr(mmap.path.find(']') + 1);
    guest.landmark_address = Address{raw(mmap.offset)};
    return;
  }
  guest.modules[mmap.start] = {.kind = BinaryKind::module,
                               .mode = CpuMode::guest_kernel,
                               .path = std::string(mmap.path),
                               .short_name = module_name(mmap.path),
                               .start = mmap.start,
                               .length = mmap.length,
                               .guest = guest.pid};
}

void BinaryCatalog::note_guest(Pid monitor, CpuMode mode, Address address, Timestamp time) {
  guests_->add_sample(monitor, mode, address, time);
}

void BinaryCatalog::judge_guests(RecordTime horizon) {
  guests_->judge(horizon, [this](const GuestPart& part) {
    return add_binary(part.identity, &part.symbols).shared_from_this();
  });
}

const Region* BinaryCatalog::guest_region(Pid monitor, CpuMode mode, Address address,
                                          RecordTime moment) const {
  return guests_->region(monitor, mode, address, moment);
}

MapChange BinaryCatalog::describe(const KsymbolRecord& symbol, RecordTime moment) {
  Region region{symbol.start, end_of(symbol.start, symbol.length), 0, nullptr, moment};
  if (!symbol.removed) {
    region.binary = &intern({.kind = BinaryKind::generated,
                             .mode = CpuMode::kernel,
                             .path = std::string(symbol.name),
                             .short_name = std::string(symbol.name),
                             .start = symbol.start,
                             .length = symbol.length});
  }
  return {Pid::none, region};
}

const Binary& BinaryCatalog::intern(BinaryIdentity identity) {
  if (identity.build_id.empty()) identity.build_id = listed_build_id(identity);
  return intern_as_is(std::move(identity));
}

const Binary& BinaryCatalog::intern_as_is(BinaryIdentity identity) {
  if (!identity.build_id.empty()) identity.file = {};
  // The latest first, and only so many: a path that is reused without end must not slow us down.
  constexpr size_t kMostCompared = 64;
  std::vector<const Binary*>& namesakes = by_path_[identity.path];
  if (namesakes.size() > kMostCompared) namesakes.pop_back();
  for (const Binary* known : namesakes) {
    if (is_same_binary(known->identity(), identity)) return *known;
  }
  return **namesakes.insert(namesakes.begin(), &add_binary(std::move(identity)));
}

const Binary& BinaryCatalog::add_binary(BinaryIdentity identity, const LoadedSymbols* chosen) {
  if (free_ids_.empty()) {
    free_ids_.push_back(BinaryId{static_cast<u32>(binaries_.size())});
    binaries_.emplace_back();
  }
  const BinaryId id = free_ids_.back();
  free_ids_.pop_back();
  binaries_[raw(id)] = std::make_shared<Binary>(id, std::move(identity), loader_, chosen);
  return *binaries_[raw(id)];
}

void BinaryCatalog::forget_process(Pid pid) {
  jits_.forget_process(pid);
  guests_->forget(pid);
  guest_table_->forget(pid);
}

void BinaryCatalog::keep_only(std::vector<bool> used) {
  assert(used.size() == binaries_.size());
  used[raw(kernel_->id())] = true;
  jits_.mark_used(used);
  for (size_t id = kCpuModes; id < binaries_.size(); ++id) {
    const Binary& binary = *binaries_[id];
    // A free id counts as held, since it shares the first binary.
    if (used[id] || binaries_[id].use_count() > 1) continue;
    if (const auto namesakes = by_path_.find(binary.identity().path); namesakes != by_path_.end()) {
      std::erase(namesakes->second, &binary);
      if (namesakes->second.empty()) by_path_.erase(namesakes);
    }
    jits_.forget_binary(binary.id());
    free_ids_.push_back(binary.id());
    binaries_[id] = binaries_.front();
  }
}

std::vector<std::string> BinaryCatalog::problems() const {
  constexpr size_t kMostShown = 8;
  std::set<std::string> problems;
  for (const auto& binary : binaries_) {
    if (binary->used() && !binary->symbols().problem.empty())
      problems.insert(binary->symbols().problem);
    const SourceMap* sources = binary->loaded_source_map();
    if (sources != nullptr && !sources->problem().empty()) problems.insert(sources->problem());
  }
  jits_.add_problems(problems);
  guests_->add_problems(problems);
  if (const auto& servers = loader_->options().debuginfod; servers && !servers->problem().empty())
    problems.insert(servers->problem());
  std::vector<std::string> shown(problems.begin(), problems.end());
  // The kernel's sort after the paths, and matter most.
  std::stable_partition(shown.begin(), shown.end(),
                        [](const std::string& problem) { return problem.starts_with("Kernel"); });
  if (shown.size() <= kMostShown + 1) return shown;
  shown.resize(kMostShown);
  shown.push_back(
      formatted("The same or the like goes for {} more binaries; 'reperf buildid-list' lists what "
                "was recorded.",
                problems.size() - kMostShown));
  return shown;
}

}  // namespace reperf
