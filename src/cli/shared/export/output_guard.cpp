#include "cli/shared/export/output_guard.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <tuple>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// A file that is read or overwritten. It need not exist yet.
struct GuardedFile {
  /// Empty for standard input and output.
  std::string path;
  std::optional<struct stat> status;

  static GuardedFile at(const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0) return {path, status};
    // Any other error is reported when the file is opened.
    if (errno == ENOMEM || errno == EIO)
      throw system_error(formatted("cannot examine '{}'", printable(path)), errno);
    return {path, std::nullopt};
  }

  [[nodiscard]] bool is(const GuardedFile& other) const {
    if (status && other.status)
      return S_ISREG(status->st_mode) && is_same_inode(*status, *other.status);
    std::error_code error;
    return !status && !other.status && base_name(path) == base_name(other.path) &&
           std::filesystem::equivalent(parent_directory(path), parent_directory(other.path), error);
  }
};

/// The recording, and its parts if it is a directory.
std::vector<GuardedFile> files_of_recording(const std::string& name) {
  if (name == "-") return {{"", file_status(STDIN_FILENO)}};
  std::vector files{GuardedFile::at(name)};
  if (const auto status = files[0].status; !status || !S_ISDIR(status->st_mode)) return files;
  for (const std::string& part : list_directory(name)) {
    if (part == "data" ||
        (part.starts_with("data.") && parse_integer<u32>(part.substr(part.find('.') + 1))))
      files.push_back(GuardedFile::at(formatted("{}/{}", name, part)));
  }
  return files;
}

gid_t group_of_new_file(const std::string& path) {
  const auto directory = GuardedFile::at(parent_directory(path)).status;
  return directory && (directory->st_mode & S_ISGID) != 0 ? directory->st_gid : ::getegid();
}

/// The most that a new file of that group may allow, if it is to be no more readable than `file`.
mode_t mode_within(const GuardedFile& file, gid_t group) {
  if (!file.status || !(S_ISREG(file.status->st_mode) || S_ISDIR(file.status->st_mode)))
    return kPrivateMode;
  const ssize_t acl_size = file.path.empty()
                               ? ::fgetxattr(STDIN_FILENO, kAclAttribute, nullptr, 0)
                               : ::getxattr(file.path.c_str(), kAclAttribute, nullptr, 0);
  if (acl_size >= 0 || (errno != ENODATA && errno != ENOTSUP)) return kPrivateMode;
  const mode_t mode = file.status->st_mode & kPublicMode;
  if (file.status->st_gid == group) return mode | kPrivateMode;
  // With another group, only what everybody may do is sure to be allowed.
  const mode_t everybody = mode & mode >> 3 & S_IRWXO;
  return kPrivateMode | everybody << 3 | everybody;
}

/// Returns the signals that had no handler before.
std::vector<int> remove_temporary_names_on_signals() {
  std::vector<int> taken;
  struct sigaction removing {};
  removing.sa_flags = static_cast<int>(SA_RESETHAND);
  removing.sa_handler = [](int number) {
    TemporaryName::remove_all();
    std::ignore = std::raise(number);
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction current {};
    if (::sigaction(number, nullptr, &current) == 0 && current.sa_handler == SIG_DFL &&
        ::sigaction(number, &removing, nullptr) == 0)
      taken.push_back(number);
  }
  return taken;
}

}  // namespace

CleanupOnSignals::CleanupOnSignals() : signals_(remove_temporary_names_on_signals()) {}

CleanupOnSignals::~CleanupOnSignals() {
  for (const int number : signals_) std::ignore = std::signal(number, SIG_DFL);
}

mode_t guard_output(const std::string& output, const std::vector<std::string>& recordings,
                    EarlierOutput earlier) {
  const Destination destination = output == "-"
                                      ? Destination{.kind = Destination::Kind::descriptor,
                                                    .existing = file_status(STDOUT_FILENO)}
                                      : find_destination(output);
  const bool is_file = destination.kind == Destination::Kind::file;
  const GuardedFile written =
      is_file ? GuardedFile::at(destination.path) : GuardedFile{"", destination.existing};
  std::optional<GuardedFile> old;
  if (earlier == EarlierOutput::kept_as_old && is_file && written.status &&
      written.status->st_size > 0)
    old = GuardedFile::at(destination.path + ".old");
  const gid_t group = group_of_new_file(destination.path);

  mode_t mode = recordings.empty() ? kPrivateMode : kPublicMode;
  for (const std::string& recording : recordings) {
    const std::string which =
        recording == "-" ? "on standard input" : formatted("'{}'", printable(recording));
    for (const GuardedFile& file : files_of_recording(recording)) {
      if (file.is(written)) {
        throw Error(
            formatted("writing to {} would overwrite the recording {}",
                      output == "-" ? "standard output" : formatted("'{}'", printable(output)),
                      which),
            "Send the output to another file.");
      }
      if (old && file.is(*old)) {
        throw Error(formatted("keeping the earlier '{}' as '{}' would overwrite the recording {}",
                              printable(output), printable(old->path), which),
                    "Send the output to another file, or rename the recording.");
      }
      mode &= mode_within(file, group);
    }
  }
  if (is_file) remove_temporary_names_on_signals();
  return mode;
}

void check_output_writable(const std::string& output, mode_t mode) {
  if (output != "-") const ReplacingFile never_published(output, mode);
}

void write_public_file(const std::string& path, std::string_view text) {
  ReplacingFile file(path, kPublicMode);
  file.write(text);
  file.publish();
}

void fail_on_file_size_limit() { std::ignore = std::signal(SIGXFSZ, SIG_IGN); }

}  // namespace reperf
