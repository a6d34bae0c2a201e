#include <ctime>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/fleet/fleet.h"
#include "cli/commands/fleet/store_options.h"
#include "cli/commands/fleet/typed_time.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"
#include "fleet/compaction/compaction.h"

namespace reperf {
namespace {

std::string parse_store_day(std::string_view text) {
  if (text == "today") return day_text(utc_now());
  if (text == "yesterday") return day_text(utc_now() - std::chrono::days(1));
  // The name of a day's folder will do.
  if (text.starts_with("day=")) text.remove_prefix(4);
  if (text.ends_with('/')) text.remove_suffix(1);
  std::string day(text);
  std::tm parts{};
  if (::strptime(day.c_str(), "%Y-%m-%d", &parts) != nullptr &&
      day_text(UtcTime(std::chrono::seconds(::timegm(&parts)))) == day)
    return day;
  throw Error(formatted("'{}' is not a day", printable(text)),
              "Write YYYY-MM-DD, today or yesterday. Days are in UTC.");
}

void print_day_compaction(const DayCompaction& day) {
  print(day.files_written == 0 ? formatted("{}: removed {} merged before\n", day.day,
                                           counted(day.files_replaced, "file"))
                               : formatted("{}: merged {} into {}, with {} in {}\n", day.day,
                                           counted(day.files_replaced, "file"), day.files_written,
                                           counted(day.sample_rows_written, "row"),
                                           counted(day.bytes_written, "byte")));
}

int run_compaction(const StoreOptions& store, CompactionOptions options) {
  const StoreAddress address = store.address();
  options.threads = store.jobs();
  const CleanupOnSignals cleanup;
  bool has_changed = false;
  u64 bad_files = 0;
  CompactionProgress progress;
  progress.day_done = [&](const DayCompaction& day) {
    has_changed = true;
    print_day_compaction(day);
  };
  progress.bad_file = [&](std::string_view sentence) {
    ++bad_files;
    print_note(sentence);
  };
  progress.note = print_note;
  const bool has_files = compact_store(address, options, progress);
  if (bad_files > 0)
    throw Error(formatted("{} could not be merged", counted(bad_files, "file")),
                "All the rest is merged. Move what is damaged or foreign out of the store.");
  if (!has_changed)
    print(has_files ? "Nothing to merge.\n"
                    : formatted("Nothing to merge: {} has no files{}.\n", address.text(),
                                options.days.empty() ? "" : " of " + join(options.days, " or ")));
  return 0;
}

}  // namespace

Command fleet_compact_command() {
  const auto store = std::make_shared<StoreOptions>();
  const auto options = std::make_shared<CompactionOptions>();
  Option jobs = store->jobs_option();
  jobs.help = "Use N threads, with 1 GiB of memory and 256 MiB for each (default: up to 4)";
  return {
      .usage = "--from DEST [OPTIONS]",
      .description =
          "Merges each day's small files. Agents, queries and other compactions may run meanwhile.",
      .options = {store->from_option(),
                  valued("day", "DAY,...",
                         "Only these UTC days: YYYY-MM-DD, today or yesterday (default: all)",
                         [=](std::string_view list) {
                           do {
                             options->days.insert(parse_store_day(trim(take_until(list, ','))));
                           } while (!list.empty());
                         }),
                  valued("grace", "SECONDS",
                         "Keep replaced files so long, for running queries (default: 5)",
                         [=](std::string_view text) {
                           options->grace = parse_real(text) == 0.0 || text == "0s"
                                                ? std::chrono::milliseconds(0)
                                                : parse_typed_interval(text);
                         }),
                  number_option("max-rows", "N", "Rows in a merged file (default: 32000000)",
                                options->most_rows, 1),
                  std::move(jobs)},
      .run = [=](const Invocation&) { return run_compaction(*store, *options); }};
}

}  // namespace reperf
