#include "capture/guests/qmp_client.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::chrono::seconds kQmpPatience{2};
/// The map of a PC takes some 20 KB.
constexpr size_t kLargestQmpMessage = 16 * kMiB;
/// No message that we read comes near it, and each level costs the parser memory.
constexpr int kDeepestQmpMessage = 64;

constexpr std::string_view kQmpSocketAdvice =
    "Start QEMU with -qmp unix:PATH,server=on,wait=off, and name that path.";

/// Finds the end of a JSON object in text that comes in parts.
class JsonObjectScanner {
 public:
  /// Goes on from where the last call stopped. Returns the object's length once it is whole.
  std::optional<size_t> scan(std::string_view text) {
    while (position_ < text.size() && !is_bad_) {
      const char letter = text[position_++];
      if (in_string_) {
        in_string_ = escaped_ || letter != '"';
        escaped_ = !escaped_ && letter == '\\';
      } else if (depth_ == 0 && letter != '{') {
        is_bad_ = !trim({&letter, 1}).empty();
      } else if (letter == '{' || letter == '[') {
        is_bad_ = ++depth_ > kDeepestQmpMessage;
      } else if (letter == '}' || letter == ']') {
        if (--depth_ == 0) return position_;
      } else {
        in_string_ = letter == '"';
      }
    }
    return std::nullopt;
  }
  [[nodiscard]] bool is_bad() const { return is_bad_; }

 private:
  size_t position_ = 0;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool is_bad_ = false;
};

std::string excerpt_of_reply(std::string_view text) {
  constexpr size_t kLongestExcerpt = 200;
  return printable(trim(text.substr(0, kLongestExcerpt)));
}

}  // namespace

QmpClient::QmpClient(std::string path) : path_(std::move(path)) {
  connect();
  deadline_ = Steady::now() + kQmpPatience;
  // An event that was meant for the client before us can precede the greeting.
  while (!is_greeted_) {
    const auto message = nlohmann::json::parse(receive_object(), nullptr, false);
    is_greeted_ = message.contains("QMP");
    if (!is_greeted_ && !message.contains("event")) throw not_qmp();
  }
  execute(R"({"execute": "qmp_capabilities"})");
}

Error QmpClient::failure(std::string_view what, std::string fix) const {
  return Error(formatted("the QMP socket '{}' {}", printable(path_), what), std::move(fix));
}

Error QmpClient::busy() const {
  return failure(
      "gives no greeting, so another client is probably using it",
      "A socket serves one client at a time, and libvirt never leaves its own. Give QEMU "
      "a further -qmp unix:PATH,server=on,wait=off.");
}

Error QmpClient::not_qmp() const {
  return failure("does not speak QMP",
                 formatted("It may be that of -monitor or -serial. {}", kQmpSocketAdvice));
}

void QmpClient::connect() {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path_.size() >= sizeof(address.sun_path))
    throw failure("has too long a path", "Name it from a nearer directory, or through a link.");
  path_.copy(address.sun_path, path_.size());
  socket_.reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int enabled = 1;
  if (socket_ &&
      ::setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &enabled, sizeof(enabled)) == 0 &&
      ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0)
    return;
  const int error = errno;
  if (error == EAGAIN) throw busy();
  if (struct stat status{}; ::stat(path_.c_str(), &status) == 0 && !S_ISSOCK(status.st_mode))
    throw Error(formatted("'{}' is not a socket", printable(path_)), std::string(kQmpSocketAdvice));
  const std::string what =
      formatted("cannot connect to the QMP socket '{}': {}", printable(path_), errno_text(error));
  if (error == ENOENT || error == ECONNREFUSED)
    throw QmpAbsent(what, std::string(kQmpSocketAdvice));
  throw Error(what,
              error == EACCES ? "Run as root, or as QEMU's user." : std::string(kQmpSocketAdvice));
}

void QmpClient::receive_more() {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Steady::now()).count();
  pollfd watched{socket_.get(), POLLIN, 0};
  if (left <= 0 || ::poll(&watched, 1, static_cast<int>(left)) == 0) {
    if (!is_greeted_) throw busy();
    throw failure(formatted("did not answer within {} seconds", kQmpPatience.count()),
                  "See whether QEMU is stopped or hangs.");
  }
  std::array<char, 16 * kKiB> bytes{};
  // With room for the credentials alone, the kernel drops any descriptors that come along.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  iovec part{bytes.data(), bytes.size()};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t length = ::recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
  if (length < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (length <= 0) throw failure("was closed before its answer", "See whether QEMU has ended.");
  received_.append(bytes.data(), length);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (is_greeted_ || header == nullptr || header->cmsg_type != SCM_CREDENTIALS) return;
  ucred credentials{};
  std::memcpy(&credentials, CMSG_DATA(header), sizeof(credentials));
  if (credentials.pid > 0) sender_ = Pid{credentials.pid};
}

std::string QmpClient::receive_object() {
  for (JsonObjectScanner scanner;; receive_more()) {
    if (const auto length = scanner.scan(received_)) {
      std::string object = received_.substr(0, *length);
      received_.erase(0, *length);
      return object;
    }
    if (scanner.is_bad()) throw not_qmp();
    if (received_.size() > kLargestQmpMessage)
      throw failure(formatted("sent a message of more than {} MiB", kLargestQmpMessage / kMiB),
                    std::string(kQmpSocketAdvice));
  }
}

std::string QmpClient::execute(std::string_view request) {
  deadline_ = Steady::now() + kQmpPatience;
  // The socket's buffer is empty, so a request this short goes at once.
  if (::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL) != std::ssize(request))
    throw failure("was closed before its answer", "See whether QEMU has ended.");
  while (true) {
    const auto message = nlohmann::json::parse(receive_object(), nullptr, false);
    if (const auto result = message.find("return"); result != message.end())
      return result->is_string() ? result->get<std::string>() : result->dump();
    if (const auto error = message.find("error"); error != message.end()) {
      const auto reason = error->find("desc");
      const bool has_reason = reason != error->end() && reason->is_string();
      throw failure(
          formatted("refused a command ({})",
                    has_reason ? excerpt_of_reply(reason->get<std::string>()) : "no reason"),
          "It must be QEMU's own. Devices need human-monitor-command, and counters QEMU 7.1.");
    }
    if (!message.contains("event")) throw not_qmp();
  }
}

std::string QmpClient::memory_map() {
  std::string text = execute(
      R"({"execute": "human-monitor-command", "arguments": {"command-line": "info mtree -f"}})");
  std::erase(text, '\r');
  // The human monitor reports its errors as output.
  if (text.find("FlatView") == std::string::npos)
    throw failure(formatted("gave no memory map, but '{}'", excerpt_of_reply(text)),
                  "Use a QEMU that knows 'info mtree -f'.");
  return text;
}

QmpClient::ThreadStatistics QmpClient::vcpu_statistics() try {
  using nlohmann::json;
  std::map<std::string, Tid> threads;
  for (const json& vcpu : json::parse(execute(R"({"execute": "query-cpus-fast"})")))
    threads[vcpu.at("qom-path").get<std::string>()] = Tid{vcpu.at("thread-id").get<i32>()};
  ThreadStatistics statistics;
  for (const json& vcpu :
       json::parse(execute(R"({"execute": "query-stats", "arguments": {"target": "vcpu"}})"))) {
    const auto thread = threads.find(vcpu.at("qom-path").get<std::string>());
    if (thread == threads.end() || vcpu.at("provider") != "kvm") continue;
    for (const json& each : vcpu.at("stats")) {
      if (const json& value = each.at("value"); value.is_number_unsigned())
        statistics[thread->second][each.at("name").get<std::string>()] = value.get<u64>();
    }
  }
  return statistics;
} catch (const nlohmann::json::exception&) {
  throw not_qmp();
}

}  // namespace reperf
