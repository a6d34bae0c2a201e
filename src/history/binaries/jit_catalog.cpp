#include "history/binaries/jit_catalog.h"

#include "symbols/finding/content_id.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {
namespace {

/// Bounds the walk through a process's ancestors, which reused ids could make a circle.
constexpr int kMostForkGenerations = 32;
/// A machine may run hundreds of processes that need the same step.
constexpr size_t kMostAdvisedProcesses = 3;

}  // namespace

void JitCatalog::follow_file(Pid pid, Region& region) {
  const Binary& binary = *region.binary;
  const size_t id = raw(binary.id());
  if (files_.size() <= id) files_.resize(id + 1);
  if (!files_[id]) {
    files_[id] = std::make_unique<CodeFile>();
    files_[id]->text_offset = region.offset;
    files_[id]->runtime = runtime_in(binary.identity().path);
  }
  const CodeFile& file = *files_[id];
  if (file.runtime != Runtime::none) runtimes_[pid] = {file.runtime, &binary};
  const BuildId& build_id = binary.identity().build_id;
  const bool is_known_text =
      region.offset == file.text_offset && !build_id.empty() && build_id != missed_build_id();
  if (region.jit_use == JitUse::none && !is_known_text) region.jit_use = JitUse::outside_text;
}

void JitCatalog::forget_process(Pid pid) {
  processes_.erase(pid);
  runtimes_.erase(pid);
}

void JitCatalog::forget_binary(BinaryId id) {
  if (raw(id) < files_.size()) files_[raw(id)].reset();
}

void JitCatalog::mark_used(std::vector<bool>& used) const {
  for (const auto& [pid, code] : processes_) {
    for (const Binary* binary : {code.dump(), code.map()}) {
      if (binary != nullptr) used[raw(binary->id())] = true;
    }
  }
  for (const auto& [pid, mapped] : runtimes_) used[raw(mapped.core->id())] = true;
}

bool JitCatalog::is_text(const Binary& binary, u64 offset) const {
  CodeFile& file = *files_[raw(binary.id())];
  file.loading.run([&] {
    const BinaryIdentity& identity = binary.identity();
    if (const auto elf = binary.loader().files().find_binary(identity).file) {
      file.segments = load_segments(*elf);
    } else if (!identity.build_id.empty() && identity.build_id != missed_build_id()) {
      // It is an ELF file, and nothing says which part is not its text.
      file.segments = {{.size = ~u64{0}, .executable = true}};
    }
  });
  return std::any_of(file.segments.begin(), file.segments.end(), [&](const LoadSegment& segment) {
    return segment.is_text() && offset - raw(segment.offset) < segment.size;
  });
}

JitPlace JitCatalog::find(const JitCode& code, const Region* region, Address address,
                          RecordTime moment) const {
  if (region != nullptr && region->jit_use == JitUse::outside_text &&
      is_text(*region->binary, address - region->start + region->offset))
    return {};
  const JitCode* asked = &code;
  for (int generation = 0; asked != nullptr && generation < kMostForkGenerations; ++generation) {
    if (const JitPlace place = asked->find_placed(address, moment.time); place.binary != nullptr)
      return place;
    const JitCode::Fork fork = asked->fork_before(moment);
    // The caller's next step is this same search.
    if (fork.parent == Pid::none && region != nullptr && region->binary == asked->map()) break;
    if (const JitPlace place = asked->find_listed(address); place.binary != nullptr) return place;
    asked = code_of(fork.parent);
    moment = fork.moment;
  }
  return {};
}

void JitCatalog::add_problems(std::set<std::string>& problems) const {
  for (const auto& [pid, code] : processes_) {
    if (code.is_guessing())
      problems.insert(
          "JIT code that was moved or replaced may be misnamed, since its clock is not the "
          "recording's. Record with -k mono.");
  }
  // An interpreter that announces nothing has no code of its own that shows whose the samples were.
  std::set<const Binary*> settled;
  for (const auto& [pid, mapped] : runtimes_) {
    if (const JitCode* code = code_of(pid); code != nullptr && !code->lacks_names())
      settled.insert(mapped.core);
  }
  size_t advised = 0;
  for (const auto& [pid, mapped] : runtimes_) {
    const JitCode* code = code_of(pid);
    const bool is_unnamed = mapped.runtime == Runtime::python
                                ? mapped.core->used() && settled.insert(mapped.core).second
                                : mapped.runtime != Runtime::python_before_3_12 &&
                                      code != nullptr && code->lacks_names();
    if (is_unnamed && advised++ < kMostAdvisedProcesses)
      problems.insert(naming_advice(mapped.runtime, pid));
  }
}

}  // namespace reperf
