#include "symbols/tables/dwarf/source_map.h"

#include <absl/container/node_hash_map.h>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/tables/demangle.h"

namespace reperf {

struct SourceMap::Known {
  std::string_view keep(std::string_view text) {
    if (text.empty()) return {};
    const auto [entry, added] = texts.try_emplace(abseil_view(text));
    if (added) entry->second = printable(text);
    return entry->second;
  }

  std::string_view keep_name(std::string_view name) {
    if (name.empty() || keeps_mangled) return keep(name);
    const auto [entry, added] = demangled.try_emplace(abseil_view(name));
    if (added) entry->second = printable(demangle(entry->first.c_str()));
    return entry->second;
  }

  bool keeps_mangled = false;
  absl::node_hash_map<std::string, std::string> demangled;
  absl::node_hash_map<FileOffset, std::vector<SourceFrame>> frames;
  /// The printable form of each name and path.
  absl::node_hash_map<std::string, std::string> texts;
  absl::node_hash_map<u64, SourceDetail> details;
};

SourceMap::SourceMap(Lookup lookup, Problem problem)
    : lookup_(std::move(lookup)), problem_(std::move(problem)), known_(std::make_unique<Known>()) {}

SourceMap::~SourceMap() = default;

std::span<const SourceFrame> SourceMap::frames_at(FileOffset offset) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = known_->frames.find(offset); known != known_->frames.end())
    return known->second;
  std::vector<SourceFrame> frames = lookup_(offset);
  for (SourceFrame& frame : frames)
    frame = {known_->keep_name(frame.function), known_->keep(frame.file), frame.line};
  return known_->frames.emplace(offset, std::move(frames)).first->second;
}

void SourceMap::keep_mangled() const {
  const std::scoped_lock lock(mutex_);
  known_->keeps_mangled = true;
}

std::string SourceMap::problem() const {
  const std::scoped_lock lock(mutex_);
  return problem_ ? problem_() : "";
}

u64 SourceMap::intern(SourceDetail detail) const {
  const u64 number =
      (std::hash<std::string>()(formatted("{}\n{}\n{}", detail.inlined, detail.file, detail.line)) +
       2 * u64{detail.instruction}) |
      1;
  const std::scoped_lock lock(mutex_);
  known_->details.try_emplace(number, std::move(detail));
  return number;
}

const SourceDetail& SourceMap::detail(u64 number) const {
  const std::scoped_lock lock(mutex_);
  return known_->details[number];
}

}  // namespace reperf
