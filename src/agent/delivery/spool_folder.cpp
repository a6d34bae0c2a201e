#include "agent/delivery/spool_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "base/files/replacing_file.h"
#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr mode_t kPrivateFolderMode = 0700;
constexpr size_t kSequenceDigits = 16;
/// "SEQUENCE-CHECKSUM-".
constexpr size_t kSpoolPrefixLength = kSequenceDigits + 10;
constexpr const char* kWorkedFile = "worked";

std::optional<u64> sequence_of(std::string_view entry) {
  if (entry.size() <= kSpoolPrefixLength) return std::nullopt;
  return parse_integer<u64>(entry.substr(0, kSequenceDigits));
}

/// What follows the sequence in a file's name.
std::string checksum_and_name(std::string_view name, std::string_view bytes) {
  uLong sum = 0;
  for (const std::string_view part : {name, bytes})
    sum = ::crc32_z(sum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  return formatted("-{:08x}-{}", sum, name);
}

Folder open_spool_queue(const std::string& spool, std::string_view identity) {
  u64 hash = 0xcbf29ce484222325;
  for (const char c : identity) hash = (hash ^ static_cast<u8>(c)) * 0x100000001b3;
  Folder queue = Folder::make(spool, kPrivateFolderMode)
                     .subfolder(formatted("v1-{:016x}", hash), kPrivateFolderMode);
  // What is in it is sent with our credentials.
  if (const struct stat status = file_status(queue.fd());
      status.st_uid != ::geteuid() || (status.st_mode & S_IWOTH) != 0)
    throw Error(formatted("another user may write to '{}'", printable(queue.path())));
  return queue;
}

/// The lock ends with the descriptor, so also with a kill.
bool try_lock_slot(const Folder& slot) {
  if (::flock(slot.fd(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw system_error(formatted("cannot lock '{}'", printable(slot.path())), errno);
}

Folder lock_free_slot(const Folder& queue) {
  for (unsigned number = 0;; ++number) {
    Folder slot = queue.subfolder(std::to_string(number), kPrivateFolderMode);
    if (try_lock_slot(slot)) return slot;
  }
}

/// Also removes what was being written when the slot's agent died.
std::vector<SpoolFile> files_in_slot(const Folder& slot) {
  std::vector<SpoolFile> files;
  for (std::string& entry : list_directory(slot.path())) {
    struct stat status {};
    if (entry.starts_with(Folder::kUnfinished)) slot.remove(entry);
    if (sequence_of(entry) &&
        ::fstatat(slot.fd(), entry.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
      files.push_back({std::move(entry), static_cast<u64>(status.st_size)});
  }
  return files;
}

}  // namespace

std::string SpoolFile::name() const { return entry.substr(kSpoolPrefixLength); }

SpoolFolder::SpoolFolder(const std::string& spool, std::string identity)
    : identity_(std::move(identity)),
      queue_(open_spool_queue(spool, identity_)),
      slot_(lock_free_slot(queue_)),
      found_(files_in_slot(slot_)) {
  if (!found_.empty()) next_sequence_ = sequence_of(found_.back().entry).value_or(0) + 1;
}

std::vector<SpoolFile> SpoolFolder::take_over() {
  for (const std::string& number : list_directory(queue_.path())) {
    if (!parse_integer<unsigned>(number)) continue;
    // This fails for our own slot too, whose lock belongs to another descriptor.
    const Folder other = queue_.subfolder(number, kPrivateFolderMode);
    if (!try_lock_slot(other)) continue;
    for (const SpoolFile& file : files_in_slot(other)) {
      std::string entry =
          formatted("{:016}{}", next_sequence_++, file.entry.substr(kSequenceDigits));
      if (::renameat(other.fd(), file.entry.c_str(), slot_.fd(), entry.c_str()) == 0)
        found_.push_back({std::move(entry), file.size});
    }
  }
  return std::exchange(found_, {});
}

SpoolFile SpoolFolder::add(const std::string& name, std::string_view bytes) {
  SpoolFile file{formatted("{:016}{}", next_sequence_++, checksum_and_name(name, bytes)),
                 bytes.size()};
  slot_.add(file.entry, kPrivateMode, [&](int fd) { return write_all(fd, bytes); });
  return file;
}

UniqueFd SpoolFolder::open_checked(const SpoolFile& file) const {
  UniqueFd fd(
      ::openat(slot_.fd(), file.entry.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!fd && Shortage::is(errno)) throw Shortage("cannot read the spool", errno);
  try {
    if (fd &&
        file.entry.substr(kSequenceDigits) == checksum_and_name(file.name(), read_whole(fd.get())))
      return fd;
  } catch (const Shortage&) {
    throw;
  } catch (const Error&) {
    // A bad block must not hold up the files behind it.
  }
  return {};
}

void SpoolFolder::remove(const SpoolFile& file) const {
  // If it stays, it is only sent once more.
  ::unlinkat(slot_.fd(), file.entry.c_str(), 0);
}

bool SpoolFolder::has_worked() const { return ::faccessat(queue_.fd(), kWorkedFile, F_OK, 0) == 0; }

void SpoolFolder::set_worked() const {
  queue_.add(kWorkedFile, kPrivateMode, [&](int fd) { return write_all(fd, identity_ + "\n"); });
}

std::string usual_spool_directory() {
  const std::string of_service = environment("STATE_DIRECTORY");
  if (!of_service.empty()) return of_service.substr(0, of_service.find(':')) + "/spool";
  if (::geteuid() == 0) return "/var/lib/reperf/spool";
  if (const std::string state = environment("XDG_STATE_HOME"); state.starts_with('/'))
    return state + "/reperf/spool";
  if (environment("HOME").empty())
    throw Error("there is no place for the spool, since HOME is not set", "Name one with --spool.");
  return environment("HOME") + "/.local/state/reperf/spool";
}

}  // namespace reperf
