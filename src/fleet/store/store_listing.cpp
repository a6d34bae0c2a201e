#include "fleet/store/store_listing.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"
#include "fleet/store/layout.h"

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

void add_listed_name(StoreListing& listing, std::string_view name, const DayRange& days) {
  std::string_view file = name;
  if (!is_folder_in(take_until(file, '/'), days)) return;
  if (file.empty() || file.starts_with('.') || file.starts_with('_')) return;
  (is_named_like_ours(file) ? listing.files : listing.foreign).emplace_back(name);
}

void sort_listing(StoreListing& listing) {
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.foreign);
}

/// Unlike `list_directory`, it never takes a failure for the end. A day may have expired meanwhile.
std::vector<std::string> store_folder_entries(const std::string& path, bool may_be_gone) {
  std::vector<std::string> names;
  DIR* folder = ::opendir(path.c_str());
  int error = errno;
  if (folder != nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
    for (const dirent* entry = nullptr; errno = 0, (entry = ::readdir(folder)) != nullptr;)
      names.emplace_back(entry->d_name);
    error = errno;
    ::closedir(folder);
  }
  if (error == 0 || (may_be_gone && (error == ENOENT || error == ENOTDIR))) return names;
  throw system_error("cannot list " + path, error,
                     error == ENOENT ? "Name what the agents have as --to." : "");
}

StoreListing list_directory_once(const std::string& root, const DayRange& days) {
  StoreListing listing;
  for (const std::string& folder : store_folder_entries(root, false)) {
    if (!is_folder_in(folder, days)) continue;
    for (const std::string& file : store_folder_entries(formatted("{}/{}", root, folder), true))
      add_listed_name(listing, formatted("{}/{}", folder, file), days);
  }
  sort_listing(listing);
  return listing;
}

/// A directory is read in any order, so one reading can miss both a new merged file and the sources
/// that it replaces. The next reading would show that file.
StoreListing list_store_directory(const std::string& root, const DayRange& days) {
  const auto merged_files = [](const StoreListing& listing) {
    std::vector<std::string_view> names;
    for (const std::string& name : listing.files)
      if (is_merged_file(name)) names.emplace_back(name);
    return names;
  };
  for (StoreListing listing = list_directory_once(root, days);;) {
    StoreListing next = list_directory_once(root, days);
    if (merged_files(listing) == merged_files(next)) return listing;
    listing = std::move(next);
  }
}

/// S3 lists in order, so what replaces a file that is deleted meanwhile is still to come.
StoreListing list_store_bucket(DuckDb& database, const std::string& root, const DayRange& days) {
  const std::string shared(days.first.begin(), std::ranges::mismatch(days.first, days.last).in1);
  StoreListing listing;
  try {
    database.run(formatted("SELECT file FROM glob({})",
                           sql_text(formatted("{}/day={}*/**", root, literal_pattern(shared)))),
                 [&](std::span<const SqlValue> row) {
                   add_listed_name(
                       listing, row[0].text.substr(std::min(root.size() + 1, row[0].text.size())),
                       days);
                 });
  } catch (const Error& error) {
    throw Error(formatted("cannot list {}: {}", root, error.what()),
                "Check the bucket's name, AWS_ENDPOINT_URL, AWS_REGION and the credentials.");
  }
  sort_listing(listing);
  return listing;
}

}  // namespace

StoreListing list_store(DuckDb& database, const StoreAddress& address, const DayRange& days) {
  return address.is_s3() ? list_store_bucket(database, address.text(), days)
                         : list_store_directory(address.path, days);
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

std::string literal_pattern(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    if (letter == '*' || letter == '?' || letter == '[') {
      pattern += {'[', letter, ']'};
    } else {
      pattern += letter;
    }
  }
  return pattern;
}

std::string sql_file_list(const StoreAddress& address, std::span<const std::string> names) {
  const std::string root = address.text() + '/';
  std::string list = "[";
  for (const std::string& name : names)
    list.append(list.size() > 1 ? ", " : "").append(sql_text(literal_pattern(root + name)));
  return list + ']';
}

}  // namespace reperf
