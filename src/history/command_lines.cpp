#include "history/command_lines.h"

#include <algorithm>

namespace reperf {

void CommandLines::add(const CommandLineNote& note) {
  const CommandLineId id = note.text.empty() ? CommandLineId::none : texts_.intern(note.text);
  if (note.since == Timestamp{}) {
    processes_[note.pid].first = id;
    return;
  }
  if (const auto process = processes_.find(note.pid); process != processes_.end()) {
    const auto entries = process->second.later.entries();
    const auto entry = std::ranges::lower_bound(entries, note.since, {},
                                                [](const auto& each) { return each.since.time; });
    if (entry != entries.end() && entry->since.time == note.since) {
      entry->value = id;
      return;
    }
  }
  early_[{note.since, note.pid}] = id;
}

void CommandLines::exec(Pid pid, RecordTime moment) {
  const auto note = early_.extract({moment.time, pid});
  processes_[pid].later.set(moment, note ? note.mapped() : CommandLineId::none);
}

void CommandLines::fork(Pid pid, Pid parent, RecordTime moment) {
  const CommandLineId inherited = present(parent);
  processes_[pid].later.set(moment, inherited);
}

CommandLineId CommandLines::present(Pid pid) const {
  Interval ignored;
  return at(pid, kEndOfTime, ignored);
}

CommandLineId CommandLines::at(Pid pid, RecordTime moment, Interval& valid) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return CommandLineId::none;
  const CommandLineId* later = process->second.later.at(moment, valid);
  return later != nullptr ? *later : process->second.first;
}

void CommandLines::forget_before(RecordTime time) {
  std::erase_if(early_, [&](const auto& note) { return note.first.first < time.time; });
  std::vector<bool> used(texts_.size());
  for (const auto& [program, id] : early_) used[raw(id)] = true;
  for (auto& [pid, process] : processes_) {
    process.later.forget_before(time);
    used[raw(process.first)] = true;
    for (const auto& entry : process.later.entries()) used[raw(entry.value)] = true;
  }
  texts_.keep_only(used);
}

void CommandLines::write_present(ByteWriter& out, Pid pid) const {
  if (const CommandLineId id = present(pid); id != CommandLineId::none)
    encode_command_line_note(out, {pid, Timestamp{}, texts_[id]});
}

void CommandLines::write_early(ByteWriter& out) const {
  for (const auto& [program, id] : early_)
    encode_command_line_note(out, {program.second, program.first, texts_[id]});
}

}  // namespace reperf
