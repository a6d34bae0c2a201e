// A question takes two steps. The census reads the interval rows, and chooses the copy of each that
// counts (see layout.h). The sums then read the samples of those copies, and must arrive at the
// census's checksum. If a step fails, either the store has changed or a file is bad; in both cases
// the question starts again, with a new list of files.

#include "fleet/query/store_reader.h"

#include <iterator>

#include "base/strings/formatted.h"
#include "fleet/query/answer_builder.h"
#include "fleet/query/census.h"
#include "fleet/query/duckdb_table.h"
#include "fleet/query/event_totals.h"
#include "fleet/query/question_sql.h"
#include "fleet/query/trino_table.h"
#include "fleet/store/file_reading.h"

namespace reperf {
namespace {

using FileNames = std::span<const std::string>;
/// Runs a statement over some files.
using FileReading = std::function<void(FileNames)>;

constexpr unsigned kMostStoreChanges = 20;

DayRange days_of(const StoreSelection& selection) {
  DayRange days;
  if (selection.since) days.first = day_text(*selection.since);
  if (selection.until) days.last = day_text(*selection.until - std::chrono::milliseconds(1));
  return days;
}

std::string_view day_folder_of(std::string_view file) {
  return file.substr(0, file.size() - base_name(file).size());
}

/// From the name of an agent's file: see `interval_name`.
std::optional<u64> interval_id_of_file(std::string_view file) {
  if (is_merged_file(file)) return std::nullopt;
  std::string_view end = file.substr(file.rfind('-') + 1);
  return parse_integer<u64>(take_until(end, '.'), 16);
}

void for_each_batch(FileNames files, const FileReading& read) {
  for (size_t at = 0; at < files.size(); at += StoreTable::kFilesAtOnce)
    read(files.subspan(at, std::min(StoreTable::kFilesAtOnce, files.size() - at)));
}

/// Answers one question, in as many attempts as it takes.
class Inquiry {
 public:
  Inquiry(StoreTable& table, const StoreAddress& address, const Question& question)
      : table_(table),
        engine_(table.engine()),
        address_(address),
        question_(question),
        sql_(question, engine_.dialect()),
        days_(days_of(question.selection)) {}

  Answer answer() {
    listed_ = list(days_);
    while (true) {
      try {
        if (std::optional<Answer> answer = attempt()) return std::move(*answer);
      } catch (const AnswerTooLarge&) {
        throw;
      } catch (const Error&) {
        if (!store_has_changed()) throw;
      }
    }
  }

 private:
  std::vector<std::string> list(const DayRange& days) {
    std::vector<std::string> files = table_.list(days);
    std::sort(files.begin(), files.end());
    for (const std::string& file : files) {
      if (table_.is_foreign(file))
        bad_.try_emplace(file, "it is not named like a store's files, or is no regular file");
    }
    return files;
  }

  [[nodiscard]] std::vector<std::string> without_bad(std::vector<std::string> files) const {
    std::erase_if(files, [&](const std::string& file) { return bad_.contains(file); });
    return files;
  }

  /// Whether intervals may have moved since the last list, which is then replaced. A list is no
  /// snapshot: it can miss both a deleted file and the merged one that took its intervals.
  bool store_has_changed() {
    std::vector<std::string> now = list(days_);
    std::vector<std::string> added;
    std::set_difference(now.begin(), now.end(), listed_.begin(), listed_.end(),
                        std::back_inserter(added));
    const bool has_changed =
        !std::includes(now.begin(), now.end(), in_use_.begin(), in_use_.end()) ||
        std::ranges::any_of(added, is_merged_file);
    if (!has_changed) return false;
    if (++changes_ > kMostStoreChanges)
      throw Error(formatted("files in '{}' were merged or deleted during each of {} tries",
                            printable(address_.text()), kMostStoreChanges),
                  "Ask again when `reperf fleet compact` has ended.");
    listed_ = std::move(now);
    in_use_.clear();
    return true;
  }

  /// The engine's words, if reading fails in a way that a file may cause.
  std::optional<Error> failure_of(FileNames files, const FileReading& read) {
    try {
      read(files);
      return std::nullopt;
    } catch (const AnswerTooLarge&) {
      throw;
    } catch (const Error& error) {
      if (!table_.may_blame_file(error)) throw;
      return error;
    }
  }

  /// Halves the files until those that fail stand alone.
  void find_unreadable(FileNames files, const Error& failure, const FileReading& read) {
    if (files.size() == 1) return leave_out(files[0], printable(failure.what()));
    // A file that the engine names is tried alone, since each try costs a cluster seconds.
    std::vector<std::string> all(files.begin(), files.end());
    const auto named = std::ranges::find_if(all, [&](const std::string& file) {
      return std::string_view(failure.what()).find(file) != std::string_view::npos;
    });
    const size_t alone = named == all.end() ? 0 : 1;
    if (named != all.end()) std::rotate(all.begin(), named, named + 1);
    // The rest is still halved, or else many bad files would take quadratic time.
    const FileNames rest = FileNames(all).subspan(alone);
    for (const FileNames part : {FileNames(all).first(alone), rest.first(rest.size() / 2),
                                 rest.subspan(rest.size() / 2)}) {
      if (part.empty()) continue;
      if (const auto again = failure_of(part, read)) find_unreadable(part, *again, read);
    }
  }

  /// Runs `read`. If that fails, `probe` finds the files that are to blame.
  bool reads(FileNames files, const FileReading& read, const FileReading& probe) {
    const std::optional<Error> failure = failure_of(files, read);
    if (!failure) return true;
    if (store_has_changed()) return false;
    const size_t known = bad_.size();
    find_unreadable(files, *failure, probe);
    if (bad_.size() == known && !store_has_changed()) throw Error(*failure);
    return false;
  }

  /// A file of a newer version may have any other columns, and must not pass for a foreign one.
  void leave_out(const std::string& file, const std::string& reason) {
    i64 version = 0;
    failure_of({&file, 1}, [&](FileNames files) {
      engine_.run(QuestionSql::newest_version(table_.rows_of(files)),
                  [&](auto row) { version = row[0].number; });
    });
    refuse_newer_file(file, version);
    bad_.try_emplace(file, reason);
  }

  [[nodiscard]] std::vector<std::string> describe_bad_files() const {
    std::vector<std::string> sentences;
    for (const auto& [file, reason] : bad_) {
      if (std::binary_search(listed_.begin(), listed_.end(), file))
        sentences.push_back(formatted("Left out '{}': {}{}", printable(file), reason,
                                      reason.ends_with('.') ? "" : "."));
    }
    return sentences;
  }

  /// A compaction deletes agents' files one by one, for longer than a question could wait. Their
  /// names tell which are in a merged file, and so need not be opened.
  bool drop_merged_sources(std::vector<std::string>& files) {
    std::vector<std::string> merged = files;
    std::erase_if(merged, std::not_fn(is_merged_file));
    if (merged.empty() || merged.size() == files.size()) return true;
    absl::flat_hash_map<u64, bool> is_merged;
    for (const std::string& file : files) {
      if (const auto id = interval_id_of_file(file)) is_merged[*id] = false;
    }
    const FileReading read = [&](FileNames some) {
      engine_.run(QuestionSql::interval_ids(table_.rows_of(some)), [&](auto row) {
        const auto id = is_merged.find(static_cast<u64>(row[0].number));
        if (id != is_merged.end()) id->second = true;
      });
    };
    in_use_ = merged;
    if (!reads(merged, read, read)) return false;
    std::erase_if(files, [&](const std::string& file) {
      const auto id = interval_id_of_file(file);
      return id && is_merged[*id];
    });
    return true;
  }

  std::optional<Census> take_census(FileNames files) {
    Census census;
    const FileReading read = [&](FileNames some) {
      census = {};
      table_.check_columns(some);
      engine_.run(sql_.census(table_.rows_of(some)), [&](auto row) { census.add(row); });
    };
    if (!files.empty() && !reads(files, read, read)) return std::nullopt;
    if (store_has_changed()) return std::nullopt;
    const size_t known = bad_.size();
    for (const auto& [name, file] : census.files) {
      refuse_newer_file(name, file.version);
      if (file.has_impossible_values)
        bad_.try_emplace(name, "it has intervals with impossible values");
    }
    for (const std::string& name : files) {
      if (!census.files.contains(name)) leave_out(name, "it has no intervals");
    }
    return bad_.size() == known ? std::optional(std::move(census)) : std::nullopt;
  }

  /// Spares the wait for sums that would be refused. The estimate is good to a few percent.
  void refuse_hopeless(const std::string& estimate) {
    if (estimate.empty()) return;
    engine_.run(estimate, [](auto row) {
      if (static_cast<u64>(row[0].number) > QuestionSql::kMostRows * 11 / 10)
        throw AnswerTooLarge();
    });
  }

  /// `rivals` is as for QuestionSql::sums.
  bool add_sums(FileNames files, const std::string& rivals, AnswerBuilder& builder) {
    const FileReading read = [&](FileNames all) {
      for_each_batch(all, [&](FileNames some) {
        const std::string rows = table_.rows_of(some);
        if (rivals.empty()) refuse_hopeless(sql_.estimate(rows));
        if (!rivals.empty() || !add_sums_of_one_event(engine_, sql_, rows, builder))
          engine_.run(sql_.sums(rows, rivals), [&](auto row) { builder.add(row); });
        builder.merge();
      });
    };
    return reads(files, read, [&](FileNames all) {
      for_each_batch(
          all, [&](FileNames some) { engine_.run(sql_.sums(table_.rows_of(some)), [](auto) {}); });
    });
  }

  /// For sums that disagree with the census.
  void find_faults(FileNames files) {
    if (store_has_changed()) return;
    std::set<std::pair<std::string, std::string>> faults;
    const FileReading read = [&](FileNames all) {
      for_each_batch(all, [&](FileNames some) {
        engine_.run(sql_.faults(table_.rows_of(some)),
                    [&](auto row) { faults.emplace(row[0].text, printable(row[1].text)); });
      });
    };
    if (!reads(files, read, read)) return;
    const size_t known = bad_.size();
    for (const auto& [file, reason] : faults) bad_.try_emplace(file, reason);
    if (bad_.size() == known && !store_has_changed())
      throw Error(formatted("the samples in '{}' are not those that its intervals count",
                            printable(address_.text())),
                  "Narrow --since and --until to find the day that is damaged.");
  }

  /// Nothing if the store has changed, or if more files are known to be bad.
  std::optional<Answer> attempt() {
    std::vector<std::string> files = without_bad(listed_);
    if (changes_ > 0 && !drop_merged_sources(files)) return std::nullopt;
    in_use_ = files;
    const std::optional<Census> census = take_census(files);
    if (!census) return std::nullopt;
    const std::vector<std::string> selected = census->selected_files();
    if (!selected.empty() || !census->label_names.empty()) census->check_labels(question_);
    if (selected.empty()) throw nothing_selected();

    sql_.expect(census->sample_rows);
    AnswerBuilder builder(question_);
    if (!add_sums(census->counted_files(true), {}, builder)) return std::nullopt;
    const std::vector<std::string> partial = census->counted_files(false);
    if (!partial.empty() && !add_sums(partial, table_.rows_of(selected), builder))
      return std::nullopt;
    if (!builder.is_whole(census->checksum)) {
      find_faults(selected);
      return std::nullopt;
    }
    Answer answer = builder.take();
    answer.profile.losses.samples = census->lost;
    answer.hosts = census->coverage();
    answer.label_names.assign(census->label_names.begin(), census->label_names.end());
    answer.bad_files = describe_bad_files();
    for (std::string& doubt : table_.doubts()) answer.notes.push_back(std::move(doubt));
    return answer;
  }

  /// What the store does have. Only its first and last day are read.
  std::string describe_store() {
    constexpr size_t kHostsNamed = 10;
    std::vector<std::string> files = without_bad(list({}));
    if (files.empty())
      return bad_.empty() ? "Check --from, or fill the store with `reperf agent --to`."
                          : "No other file is there.";
    const std::string first(day_folder_of(files.front()));
    const std::string last(day_folder_of(files.back()));
    std::erase_if(files, [&](const std::string& file) {
      return !file.starts_with(first) && !file.starts_with(last);
    });
    std::set<std::string> hosts;
    UtcSpan span{UtcTime::max(), UtcTime::min()};
    const FileReading read = [&](FileNames some) {
      engine_.run(sql_.extent(table_.rows_of(some)), [&](auto row) {
        hosts.insert(printable(row[0].text));
        span.from = std::min(span.from, UtcTime(std::chrono::milliseconds(row[1].number)));
        span.to = std::max(span.to, UtcTime(std::chrono::milliseconds(row[2].number)));
      });
    };
    // The search for unreadable files reads all the others.
    if (const auto failure = failure_of(files, read)) find_unreadable(files, *failure, read);
    if (hosts.empty()) return "Check --from.";
    std::vector<std::string> names(hosts.begin(), hosts.end());
    if (names.size() > kHostsNamed) {
      names.resize(kHostsNamed);
      names.push_back(formatted("and {} more", hosts.size() - kHostsNamed));
    }
    return formatted("The store reaches from {} to {}. The hosts{} are {}.",
                     iso_time_text(span.from), iso_time_text(span.to),
                     first == last ? "" : " of its first and last day", join(names, ", "));
  }

  Error nothing_selected() {
    constexpr size_t kBadFilesNamed = 10;
    std::vector<std::string> advice = describe_bad_files();
    const size_t bad_files = advice.size();
    if (bad_files > kBadFilesNamed) {
      advice.resize(kBadFilesNamed);
      advice.push_back(formatted("In all, {} files were left out.", bad_files));
    }
    advice.push_back(describe_store());
    for (std::string& doubt : table_.doubts()) advice.push_back(std::move(doubt));
    const StoreSelection& selection = question_.selection;
    const bool selects = selection.since || selection.until || !selection.where.empty();
    if (!selection.where.empty())
      advice.emplace_back(
          "Each condition takes one value, which must be exact; 'reperf fleet report --sort KEY' "
          "lists them.");
    return Error(formatted("'{}' has no {}profiles{}", printable(address_.text()),
                           bad_files > 0 ? "readable " : "", selects ? " in this selection" : ""),
                 join(advice, "\n"));
  }

  StoreTable& table_;
  SqlEngine& engine_;
  const StoreAddress& address_;
  const Question& question_;
  QuestionSql sql_;
  const DayRange days_;
  /// The files of the last list, and those that the present attempt reads. Both are in order.
  std::vector<std::string> listed_;
  std::vector<std::string> in_use_;
  /// The files that are left out, with what is wrong with each.
  std::map<std::string, std::string> bad_;
  unsigned changes_ = 0;
};

std::unique_ptr<StoreTable> open_table(const StoreAddress& address, const EngineChoice& engine) {
  if (engine.trino_url) return make_trino_table(address, *engine.trino_url, engine.access);
  return make_duckdb_table(address, engine.threads);
}

}  // namespace

struct StoreReader::State {
  std::unique_ptr<StoreTable> table;
  StoreAddress address;
};

StoreReader::StoreReader(StoreAddress address, const EngineChoice& engine)
    : state_(std::make_unique<State>()) {
  state_->table = open_table(address, engine);
  state_->address = std::move(address);
}

StoreReader::~StoreReader() = default;

Answer StoreReader::ask(const Question& question) {
  return Inquiry(*state_->table, state_->address, question).answer();
}

}  // namespace reperf
