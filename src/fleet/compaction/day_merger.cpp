// Every merge is the same few steps, and the store keeps layout.h's rules between any two of them:
//
//   audit the sources, and any later file that shares an interval with them
//   write the intervals that no later file has, and audit the result
//   publish it under a name later than all others
//   delete each source whose intervals all have equal copies in later, audited files
//
// So there is no lock and no journal. What a killed run or a rival has left is only more sources.

#include "fleet/compaction/day_merger.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/layout.h"
#include "fleet/store/merged_file.h"
#include "fleet/store/store_listing.h"

namespace reperf {
namespace {

constexpr size_t kFilesPerCopy = 256;
/// Each copy takes a descriptor.
constexpr size_t kMostCopies = 128;

std::string rows_of_descriptors(std::span<const UniqueFd> files) {
  std::vector<std::string> paths;
  for (const UniqueFd& file : files) paths.push_back(sql_text(descriptor_path(file.get())));
  return formatted("read_parquet([{}])", join(paths, ", "));
}

u64 size_of_file(const UniqueFd& file) { return static_cast<u64>(file_status(file.get()).st_size); }

}  // namespace

DayMerger::DayMerger(DuckDb& database, MergeSources& sources, StoreFiles& store,
                     DeletionQueue& deletions, u64 most_rows)
    : database_(database),
      sources_(sources),
      store_(store),
      deletions_(deletions),
      most_rows_(most_rows),
      audit_(database) {
  database.run("CREATE OR REPLACE TABLE stock (file TEXT, interval_id BIGINT, sample_rows BIGINT)");
}

DayCompaction DayMerger::run(Names names) {
  outcome_.day = day_of_file(names[0]);
  std::vector<std::string> small;
  std::vector<std::string> merged;
  for (const std::string& name : names) {
    const std::optional<u32> generation = generation_of_file(name);
    if (is_merged_file(name) && generation.value_or(kLastGeneration) == kLastGeneration) {
      sources_.leave_out(name, "no name of a merged file would sort after it");
    } else {
      generation_ = std::max(generation_, generation.value_or(0));
    }
    if (!sources_.is_left_out(name)) (generation ? merged : small).push_back(name);
  }
  sources_.read_sound(merged, [&](Names some) { take_stock(some); });
  for (std::string& name : overlapped_files()) merge_again({std::move(name)});
  merge_agents_files(small);
  while (true) {
    std::vector<MergedFileSize> sizes;
    for (const auto& [name, size] : merged_) sizes.push_back(size);
    std::vector<std::string> chosen = plan_merge(std::move(sizes), most_rows_);
    if (chosen.empty()) break;
    merge_again(std::move(chosen));
  }
  for (const auto& [name, size] : merged_) {
    if (!written_.contains(name)) continue;
    ++outcome_.files_written;
    outcome_.sample_rows_written += size.sample_rows;
    outcome_.bytes_written += size.bytes;
  }
  return outcome_;
}

/// Reads only their rows of intervals, so that a run with nothing to do is cheap.
void DayMerger::take_stock(Names merged) {
  database_.run(formatted(
      "CREATE OR REPLACE TABLE arriving AS SELECT file, interval_id, sample_rows FROM {} WHERE "
      "kind = 'interval' AND version = {} AND sample_rows >= 0",
      sources_.rows(merged), kStoreVersion));
  std::map<std::string, MergedFileSize> found;
  database_.run(formatted("SELECT file, sum(sample_rows)::BIGINT, bytes FROM arriving JOIN {} "
                          "USING (file) GROUP BY ALL",
                          sources_.sizes(merged)),
                [&](std::span<const SqlValue> row) {
                  MergedFileSize& size = found[std::string(row[0].text)];
                  size.name = row[0].text;
                  size.sample_rows = static_cast<u64>(row[1].number);
                  size.bytes = static_cast<u64>(row[2].number);
                });
  if (found.size() != merged.size()) throw Error("it has no intervals");
  database_.run("INSERT INTO stock FROM arriving");
  merged_.merge(found);
}

std::vector<std::string> DayMerger::overlapped_files() {
  std::vector<std::string> names;
  database_.run(
      "SELECT DISTINCT file FROM stock QUALIFY file < max(file) OVER (PARTITION BY interval_id) "
      "ORDER BY file",
      [&](std::span<const SqlValue> row) { names.emplace_back(row[0].text); });
  return names;
}

/// Each reading of a small file costs requests, so it is read once, into a local copy of many.
void DayMerger::merge_agents_files(Names names) {
  for (size_t at = 0; at < names.size(); at += kFilesPerCopy) {
    sources_.read_sound(names.subspan(at, std::min(kFilesPerCopy, names.size() - at)),
                        [&](Names some) { copy_into_piece(some); });
    // This empties the cache, whose entries would keep freed memory from being used again.
    database_.run("SET enable_external_file_cache = false");
    database_.run("SET enable_external_file_cache = true");
    if (piece_.sample_rows >= most_rows_ || piece_.bytes >= kMostMergedBytes ||
        piece_.copies.size() >= kMostCopies)
      merge_piece();
  }
  merge_piece();
}

void DayMerger::copy_into_piece(Names names) {
  UniqueFd copy = database_.parquet_file("FROM " + sources_.rows(names), "COMPRESSION_LEVEL 1");
  audit_.enter(rows_of_descriptors({&copy, 1}), names);
  for (const std::string& name : names) {
    piece_.names.push_back(name);
    piece_.sample_rows += audit_.sample_rows(name);
  }
  piece_.bytes += size_of_file(copy);
  piece_.copies.push_back(std::move(copy));
}

/// Names are in the order of time, so that each result covers a stretch of the day.
void DayMerger::merge_piece() {
  const Piece piece = std::exchange(piece_, {});
  for (Names rest = piece.names; !rest.empty();) {
    size_t count = 1;
    for (u64 rows = audit_.sample_rows(rest[0]); count < rest.size(); ++count) {
      rows += audit_.sample_rows(rest[count]);
      if (rows > most_rows_) break;
    }
    merge(rest.first(count), [&](Names some) {
      return formatted("(FROM {} WHERE file IN {})", rows_of_descriptors(piece.copies),
                       sql_text_table(some));
    });
    rest = rest.subspan(count);
  }
}

void DayMerger::merge_again(std::vector<std::string> names) {
  audit_stored(names);
  // Without one of them, the plan may be another.
  if (!std::ranges::all_of(names, [&](const std::string& name) { return audit_.knows(name); }))
    return;
  merge(names, [&](Names some) { return sources_.rows(some); });
}

void DayMerger::audit_stored(Names names) {
  for (const std::string& name : names) {
    if (audit_.knows(name)) continue;
    sources_.read_sound({&name, 1}, [&](Names one) { audit_.enter(sources_.rows(one), one); });
    if (!audit_.knows(name)) drop({&name, 1});
  }
}

void DayMerger::audit_later_copies(Names sources) {
  std::vector<std::string> later;
  database_.run(formatted("SELECT DISTINCT stock.file FROM stock JOIN {} own USING (interval_id) "
                          "WHERE stock.file > own.file AND own.file IN {}",
                          FileAudit::kTable, sql_text_table(sources)),
                [&](std::span<const SqlValue> row) { later.emplace_back(row[0].text); });
  audit_stored(later);
}

void DayMerger::merge(Names sources, const std::function<std::string(Names)>& rows_of) {
  audit_later_copies(sources);
  const std::set<std::string> overshadowed = audit_.overshadowed(sources);
  std::vector<std::string> needed(sources.begin(), sources.end());
  std::erase_if(needed, [&](const std::string& name) { return overshadowed.contains(name); });
  if (!needed.empty() && !publish(audit_.counted_rows(rows_of(needed)), needed))
    return drop(sources);

  const std::set<std::string> replaced = audit_.replaced(sources);
  for (const std::string& name : sources) {
    if (!replaced.contains(name)) {
      sources_.leave_out(name, "a later file has other rows for one of its intervals");
    } else if (!written_.contains(name)) {
      ++outcome_.files_replaced;
    }
  }
  drop(sources);
  deletions_.add({replaced.begin(), replaced.end()});
}

bool DayMerger::publish(const std::string& rows, Names sources) {
  if (++generation_ >= kLastGeneration)
    throw Error(formatted("the files of {} have been merged too often", outcome_.day),
                "Rename its merged files to lower generations, in the same order.");
  const std::string name = merged_file_name(outcome_.day, generation_);
  UniqueFd file;
  try {
    file = write_merged_file(database_, rows);
  } catch (const Error& failure) {
    if (MergeSources::is_gone(failure) && merged_.contains(sources[0])) return false;
    throw;
  }
  audit_.enter(
      formatted("(SELECT *, {} AS file FROM {})", sql_text(name), rows_of_descriptors({&file, 1})),
      {&name, 1});
  if (!audit_.is_merger_of(name, sources))
    throw Error(formatted("a merged file for {} differs from its sources", outcome_.day),
                "It was not published. Check this machine's memory and the disk of TMPDIR.");
  store_.put(name, file.get());
  database_.run(
      formatted("INSERT INTO stock SELECT file, interval_id, sample_rows FROM {} WHERE file = {}",
                FileAudit::kTable, sql_text(name)));
  MergedFileSize& size = merged_[name];
  size.name = name;
  size.sample_rows = audit_.sample_rows(name);
  size.bytes = size_of_file(file);
  written_.insert(name);
  return true;
}

/// They play no further part in this run.
void DayMerger::drop(Names names) {
  audit_.forget(names);
  size_t known = 0;
  for (const std::string& name : names) known += merged_.erase(name);
  if (known > 0) database_.run("DELETE FROM stock WHERE file IN " + sql_text_table(names));
}

}  // namespace reperf
