#include "capture/waits/sleeper_reader.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>
#include <array>
#include "base/clock_reading.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/names/mapped_file.h"
#include "kernel/machine/procfs.h"

namespace reperf {

std::string_view SleeperReader::read(File file, std::span<char> buffer) {
  constexpr std::array kNames{"stat", "schedstat", "syscall"};
  UniqueFd& fd = files_[raw(file)];
  const bool is_new = !fd;
  if (is_new) {
    const std::string path =
        formatted("/proc/{}/task/{}/{}", raw(task_.pid), raw(task_.tid), kNames[raw(file)]);
    fd.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  }
  const ssize_t length = fd ? ::pread(fd.get(), buffer.data(), buffer.size(), 0) : -1;
  if (is_new && fd && !may_hold(fd.get())) fd.reset();
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

std::optional<SchedulerTotals> SleeperReader::read_totals() {
  std::array<char, 96> buffer{};
  std::string_view words = trim(read(File::schedstat, buffer));
  const auto running = parse_integer<u64>(take_word(words));
  const auto runnable = parse_integer<u64>(take_word(words));
  const auto turns = parse_integer<u64>(take_word(words));
  if (!running || !runnable || !turns) return std::nullopt;
  return SchedulerTotals{*running, *runnable, *turns};
}

std::optional<SleeperReader::Registers> SleeperReader::read_registers() {
  std::array<char, 256> buffer{};
  errno = 0;
  const std::string_view line = read(File::syscall, buffer);
  was_denied_ = line.empty() && (errno == EACCES || errno == EPERM);
  // The line ends in the two, unless it says "running". A kernel thread has zeros.
  const std::vector<std::string_view> words = split(line, " \nx");
  if (words.size() < 4) return std::nullopt;
  const u64 pointer = parse_integer<u64>(words[words.size() - 3], 16).value_or(0);
  const u64 code = parse_integer<u64>(words.back(), 16).value_or(0);
  return pointer != 0 ? std::optional(Registers{Address{pointer}, Address{code}}) : std::nullopt;
}

void SleeperReader::read_stack(ThreadLook& look, std::span<char> buffer) {
  const auto registers = read_registers();
  if (!registers) return;
  const iovec ours{buffer.data(), buffer.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
  const iovec theirs{reinterpret_cast<void*>(raw(registers->first)), buffer.size()};
  const ssize_t copied = ::process_vm_readv(raw(task_.tid), &ours, 1, &theirs, 1, 0);
  was_denied_ = copied < 0 && errno == EPERM;
  const auto after = read_totals();
  const bool has_slept_on = after && after->turns == look.totals.turns;
  // A thread that switches all the time is never caught so, but it comes back to the same place.
  if (copied > 0 && (has_slept_on || read_registers() == registers)) {
    look.stack = {registers->first, registers->second, std::string(buffer.data(), copied)};
    turns_ = look.totals.turns;
    registers_ = *registers;
  } else {
    look.in_same_place = turns_ && registers == registers_;
  }
}

WaitStep SleeperReader::look(clockid_t clock, std::span<char> buffer) {
  std::array<char, 128> start{};
  const std::string_view status = read(File::stat, start);
  WaitStep step{.time = time_on(clock), .kind = WaitStep::Kind::exit, .task = task_};
  const char letter = state_in_stat(status);
  const auto totals = read_totals();
  if (!totals || letter == 'X' || letter == 'Z') return step;

  recent_turns_ =
      totals->turns - std::exchange(turns_at_look_, totals->turns).value_or(totals->turns);
  step.kind = WaitStep::Kind::look;
  step.state = letter == 'R'   ? ThreadState::runnable
               : letter == 'D' ? ThreadState::disk_wait
                               : ThreadState::sleeping;
  step.look = std::make_unique<ThreadLook>(ThreadLook{*totals});
  if (step.state == ThreadState::runnable || was_denied_) return step;
  step.look->in_same_place = totals->turns == turns_;
  if (!step.look->in_same_place) read_stack(*step.look, buffer);
  return step;
}

}  // namespace reperf
