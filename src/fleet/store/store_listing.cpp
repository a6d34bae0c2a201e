#include "fleet/store/store_listing.h"

#include <absl/cleanup/cleanup.h>
#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/error.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/layout.h"
#include "fleet/store/s3_files.h"

namespace reperf {
namespace {

constexpr std::string_view kDayFolderShape = "day=0000-00-00";

bool is_folder_in(std::string_view folder, const DayRange& days) {
  const bool has_shape = std::ranges::equal(folder, kDayFolderShape, [](char found, char wanted) {
    return wanted == '0' ? found >= '0' && found <= '9' : found == wanted;
  });
  return has_shape && day_of_file(folder) >= days.first &&
         (days.last.empty() || day_of_file(folder) <= days.last);
}

bool is_hidden_from_engines(std::string_view name) {
  return name.empty() || name.starts_with('.') || name.starts_with('_');
}

/// Gathers names in any order, and keeps only the first of agents' files.
class ListingBuilder {
 public:
  explicit ListingBuilder(size_t limit) : limit_(limit) {}

  void add(std::string_view folder, std::string_view file, bool is_regular) {
    if (is_hidden_from_engines(file)) return;
    auto& names = !is_regular || !is_named_like_ours(file) ? listing_.foreign
                  : is_merged_file(file)                   ? listing_.files
                                                           : agents_files_;
    names.push_back(formatted("{}/{}", folder, file));
    if (agents_files_.size() / 2 > limit_) cut_to_limit();
  }

  /// For a name at the store's top. Returns whether it is the folder of one of the days.
  bool add_top(std::string_view name, bool is_file, const DayRange& days) {
    if (!is_file && is_folder_in(name, {})) return is_folder_in(name, days);
    if (!is_hidden_from_engines(name) && name != "lost+found") listing_.strays.emplace_back(name);
    return false;
  }

  [[nodiscard]] bool is_over_limit() const { return agents_files_.size() > limit_; }

  StoreListing take() {
    if (is_over_limit()) cut_to_limit();
    for (std::string& name : agents_files_) listing_.files.push_back(std::move(name));
    for (auto* names : {&listing_.files, &listing_.foreign, &listing_.strays}) {
      std::sort(names->begin(), names->end());
      names->erase(std::unique(names->begin(), names->end()), names->end());
    }
    return std::move(listing_);
  }

 private:
  void cut_to_limit() {
    std::sort(agents_files_.begin(), agents_files_.end());
    agents_files_.resize(limit_);
    listing_.is_cut_short = true;
  }

  size_t limit_;
  std::vector<std::string> agents_files_;
  StoreListing listing_;
};

/// Unlike `list_directory`, it never takes a failure for the end. Returns 0 or an errno.
int visit_folder(const std::string& path,
                 const std::function<void(std::string_view name, bool is_regular)>& visit) {
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return errno;
  const absl::Cleanup close = [&] { ::closedir(folder); };
  while (true) {
    errno = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
    const dirent* entry = ::readdir(folder);
    if (entry == nullptr) return errno;
    struct stat status {};
    if (entry->d_type == DT_REG) {
      visit(entry->d_name, true);
    } else if (::fstatat(::dirfd(folder), entry->d_name, &status, 0) == 0) {
      visit(entry->d_name, S_ISREG(status.st_mode));
    } else if (errno != ENOENT || entry->d_type == DT_LNK) {
      visit(entry->d_name, false);
    }
  }
}

Error cannot_list_folder(const std::string& path, int error) {
  if (error == ENOTDIR)
    return Error(
        formatted("'{}' is a file, and a store is the directory to which agents write", path),
        "A file from 'export -o x.parquet' is for your own SQL, and a recording for "
        "'reperf report -i'.");
  return system_error("cannot list " + path, error,
                      error == EACCES ? "Run this as the agent's user or with sudo, or let others "
                                        "read the store with chmod."
                                      : "Name the directory to which agents write.");
}

StoreListing list_directory_once(const std::string& root, const DayRange& days, size_t limit) {
  ListingBuilder builder(limit);
  const int error = visit_folder(root, [&](std::string_view folder, bool is_file) {
    if (!builder.add_top(folder, is_file, days)) return;
    const std::string path = formatted("{}/{}", root, folder);
    const int day_error = visit_folder(path, [&](std::string_view file, bool is_regular) {
      builder.add(folder, file, is_regular);
    });
    // The day may have expired meanwhile.
    if (day_error != 0 && day_error != ENOENT) throw cannot_list_folder(path, day_error);
  });
  if (error != 0) throw cannot_list_folder(root, error);
  return builder.take();
}

/// A directory is read in any order, so one reading can miss both a new merged file and the sources
/// that it replaces. The next reading would show that file.
StoreListing list_store_directory(const std::string& root, const DayRange& days, size_t limit) {
  const auto merged_files = [](const StoreListing& listing) {
    std::vector<std::string_view> names;
    for (const std::string& name : listing.files)
      if (is_merged_file(name)) names.emplace_back(name);
    return names;
  };
  for (StoreListing listing = list_directory_once(root, days, limit);;) {
    StoreListing next = list_directory_once(root, days, limit);
    if (merged_files(listing) == merged_files(next)) return listing;
    listing = std::move(next);
  }
}

/// S3 lists in order, so what replaces a file that is deleted meanwhile is still to come.
StoreListing list_store_bucket(const StoreAddress& address, const DayRange& days, size_t limit) {
  S3Files bucket(address, {});
  ListingBuilder builder(limit);
  std::set<std::string> folders;
  bucket.list({}, [&](std::string_view name, bool is_file) {
    if (builder.add_top(name, is_file, days)) folders.emplace(name);
    return true;
  });
  for (const std::string& folder : folders) {
    if (builder.is_over_limit()) break;
    bucket.list(folder, [&](std::string_view name, bool is_file) {
      builder.add(folder, name, is_file);
      return !builder.is_over_limit();
    });
  }
  return builder.take();
}

}  // namespace

StoreListing list_store(const StoreAddress& address, const DayRange& days, size_t limit) {
  return address.is_s3() ? list_store_bucket(address, days, limit)
                         : list_store_directory(address.path, days, limit);
}

std::string StoreListing::describe_strays() const {
  constexpr size_t kMostStraysNamed = 10;
  if (strays.empty()) return {};
  const auto named = std::span(strays).first(std::min(strays.size(), kMostStraysNamed));
  return formatted(
      "Passed over '{}'{} at the top of the store: only folders named day=YYYY-MM-DD are read.",
      printable(join(named, "', '")),
      strays.size() > named.size() ? formatted(" and {} more", strays.size() - named.size()) : "");
}

std::string_view day_of_file(std::string_view name) {
  return name.substr(0, kDayFolderShape.size()).substr(kDayFolderShape.find('0'));
}

bool is_named_like_ours(std::string_view file) {
  return (file.starts_with(kIntervalFilePrefix) || file.starts_with(kMergedFilePrefix)) &&
         file.ends_with(".parquet") && std::ranges::all_of(file, [](char letter) {
           return letter == '-' || letter == '.' || letter == '_' ||
                  (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
                  (letter >= 'A' && letter <= 'Z');
         });
}

bool is_merged_file(std::string_view name) {
  return base_name(name).starts_with(kMergedFilePrefix);
}

}  // namespace reperf
