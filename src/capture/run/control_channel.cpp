#include "capture/run/control_channel.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kUsage =
    "Write fifo:CTL[,ACK] with FIFOs made by mkfifo, or fd:CTL[,ACK] with open descriptors.";

UniqueFd open_end(std::string_view kind, std::string_view name) {
  // A FIFO is opened for both directions, so that it neither blocks nor ends between writers.
  UniqueFd fd(kind == "fifo" ? ::open(std::string(name).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)
                             : ::fcntl(parse_integer<int>(name).value_or(-1), F_DUPFD_CLOEXEC, 0));
  if (!fd)
    throw system_error(formatted("cannot use '{}' for control", printable(name)), errno,
                       std::string(kUsage));
  if (kind == "fifo" && !S_ISFIFO(file_status(fd.get()).st_mode)) {
    throw Error(formatted("'{}' is not a FIFO", printable(name)), std::string(kUsage));
  }
  return fd;
}

}  // namespace

ControlChannel::ControlChannel(std::string_view description) {
  const std::string_view kind = take_until(description, ':');
  if (!is_one_of(kind, "fd fifo"))
    throw Error(formatted("'{}' is not a kind of control channel", printable(kind)),
                std::string(kUsage));
  commands_ = open_end(kind, take_until(description, ','));
  if (!description.empty()) acknowledgements_ = open_end(kind, description);
}

void ControlChannel::receive() {
  std::array<char, 256> chunk{};
  const ssize_t got = ::read(commands_.get(), chunk.data(), chunk.size());
  if (got > 0) {
    received_.append(chunk.data(), got);
  } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
    commands_.reset();
  }
  // Some clients end a command with NUL, or with nothing.
  std::replace(received_.begin(), received_.end(), '\0', '\n');
  if (got != static_cast<ssize_t>(chunk.size())) received_ += '\n';
}

std::optional<ControlCommand> ControlChannel::next() {
  for (size_t end = 0; (end = received_.find('\n')) != std::string::npos;) {
    const std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    std::string_view rest = line;
    if (const std::string_view verb = take_word(rest); !verb.empty())
      return ControlCommand{std::string(verb), std::string(trim(rest))};
  }
  return std::nullopt;
}

void ControlChannel::acknowledge() const {
  // perf sends the NUL too, and clients read exactly five bytes.
  static constexpr std::array kAcknowledgement{'a', 'c', 'k', '\n', '\0'};
  if (acknowledgements_) static_cast<void>(write_all(acknowledgements_.get(), kAcknowledgement));
}

}  // namespace reperf
