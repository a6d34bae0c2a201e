#include "cli/commands/counting/stat_output.h"

#include <fcntl.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <clocale>

#include "base/local_time.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"

namespace reperf {
namespace {

constexpr u64 kIntervalsPerHeading = 25;

/// By their numbers in perf 6.1's files, where 6 means unset.
constexpr std::array kStoredAggregations{
    Aggregation::cpu,  Aggregation::global, Aggregation::socket, Aggregation::die,
    Aggregation::core, Aggregation::thread, Aggregation::global, Aggregation::node};
/// The same for files that have a cache level, where 8 means unset.
constexpr std::array kLaterStoredAggregations{
    Aggregation::cpu,     Aggregation::global, Aggregation::socket, Aggregation::die,
    Aggregation::cluster, Aggregation::cache,  Aggregation::core,   Aggregation::thread,
    Aggregation::global,  Aggregation::node};
constexpr u32 kHighestCacheLevel = 4;

std::span<const Aggregation> stored_aggregations(const StatConfig& config) {
  if (config.cache_level) return kLaterStoredAggregations;
  return kStoredAggregations;
}

/// 0 for the last level.
u32 parse_cache_level(std::string_view text) {
  if (text.empty()) return 0;
  const u32 level = parse_integer<u32>(text.substr(1)).value_or(0);
  if (lower_case(text).starts_with('l') && level > 0 && level <= kHighestCacheLevel) return level;
  throw Error(formatted("'{}' is no level of cache", printable(text)), "Write L1, L2, L3 or L4.");
}

/// The locale's separator. Any but a comma becomes a space, so that none reads as a decimal point.
std::string thousands_separator() {
  const locale_t locale = ::newlocale(LC_NUMERIC_MASK, "", nullptr);
  if (locale == nullptr) return {};
  std::string separator = ::nl_langinfo_l(THOUSEP, locale);
  ::freelocale(locale);
  return separator.empty() || separator == "," ? separator : " ";
}

}  // namespace

OptionTable StatOutput::row_options() {
  const auto per = [this](std::string_view names, std::string_view help, Aggregation aggregation) {
    return Option{names, Takes::nothing, "", std::string(help),
                  [this, aggregation](std::string_view) { aggregation_ = aggregation; }};
  };
  return {
      per("A,no-aggr", "A row for each CPU", Aggregation::cpu),
      per("per-core", "A row for each core", Aggregation::core),
      per("per-cluster", "A row for each cluster of cores", Aggregation::cluster),
      {"per-cache", Takes::attached_value, "LEVEL",
       "A row for each cache of a level such as L2 (default: the last)",
       [this](std::string_view text) {
         aggregation_ = Aggregation::cache;
         details_.cache_level = parse_cache_level(text);
       }},
      per("per-die", "A row for each die", Aggregation::die),
      per("per-socket", "A row for each socket", Aggregation::socket),
      per("per-node", "A row for each NUMA node", Aggregation::node),
      per("per-thread", "A row for each thread", Aggregation::thread),
      flag("percore-show-thread", "With -A, give each CPU its core's sum of a /percore/ event",
           details_.repeats_core_sums),
      flag("hide-zero-events", "Leave out the rows that counted nothing", hides_zeros_),
  };
}

OptionTable StatOutput::options() {
  return row_options() +
         OptionTable{
             flag("summary", "After the intervals, also print the whole run's counts", summary_),
             flag("no-csv-summary", "Do not start those lines of CSV with the word summary",
                  marks_summary_, false),
             flag("interval-clear", "Clear the screen before each interval", clears_screen_),
             flag("quiet", "Print nothing but errors, as may suit 'stat record'", quiet_),
             flag("metric-only", "Print only the metrics, a column for each", metrics_only_),
             flag("scale", "Scale up events that shared a counter (default; --no-scale)", scale_),
             flag("B,big-num", "Group digits if the locale does (default; --no-big-num)",
                  group_digits_),
             valued("x,field-separator", "TEXT", "Print CSV with this separator",
                    [this](std::string_view text) {
                      style_.format = StatFormat::csv;
                      style_.separator = text == "\\t" ? "\t" : text;
                    }),
             flag("j,json-output", "Print a JSON object on each line", json_),
             text_option("o,output", "FILE", "Print to a file, not to standard error", path_),
             flag("append", "Add to that file", append_),
             number_option("log-fd", "FD", "Print to this descriptor", log_fd_),
         };
}

StatConfig StatOutput::config() const {
  StatConfig config{.scale = scale_};
  // Only what perf 6.1 has no number for gets the later ones.
  if (std::ranges::count(kStoredAggregations, aggregation()) == 0)
    config.cache_level = details_.cache_level;
  const std::span<const Aggregation> stored = stored_aggregations(config);
  config.aggregation = std::find(stored.begin(), stored.end(), aggregation()) - stored.begin();
  return config;
}

void StatOutput::follow(const StatConfig& kept) {
  const std::span<const Aggregation> stored = stored_aggregations(kept);
  if (!aggregation_ && kept.aggregation < stored.size()) {
    aggregation_ = stored[kept.aggregation];
    const u64 level = kept.cache_level.value_or(0);
    details_.cache_level = level <= kHighestCacheLevel ? static_cast<u32>(level) : 0;
  }
  scale_ = scale_ && kept.scale;
}

void StatOutput::settle_places(const std::function<CpuSharing()>& find_sharing) {
  if (aggregation() != Aggregation::cache && aggregation() != Aggregation::cluster) return;
  details_.sharing = find_sharing();
  if (aggregation() == Aggregation::cluster) {
    if (!details_.sharing.clusters.empty()) return;
    throw Error("the recording does not say which CPUs form clusters",
                "Only a file from 'reperf stat record -a' does. Choose other rows, as with -A.");
  }
  u32 last = 0;
  for (const CpuCache& cache : details_.sharing.caches) last = std::max(last, cache.level);
  if (last == 0)
    throw Error("it is not known which CPUs share a cache", "Choose other rows, as with -A.");
  if (details_.cache_level > last) {
    throw Error(formatted("there is no cache of level {}", details_.cache_level),
                formatted("The last is L{}.", last));
  }
  if (details_.cache_level == 0) details_.cache_level = last;
}

void StatOutput::check_options() const {
  if (json_ && style_.format == StatFormat::csv)
    throw Error("-x and -j each choose a format", "Use one of them.");
  if (path_ && log_fd_) throw Error("-o and --log-fd both name the output", "Use one of them.");
  if (clears_screen_ && (!style_.intervals || json_ || style_.format != StatFormat::text ||
                         path_.value_or("-") != "-")) {
    throw Error("--interval-clear is for the text of intervals on a screen",
                "Add -I MS, and leave out -o, -x and -j.");
  }
}

void StatOutput::open_file(const std::string& path, mode_t mode) {
  const Destination destination = find_destination(path);
  if (destination.kind != Destination::Kind::file) {
    file_ = open_directly(destination);
    return;
  }
  // No O_TRUNC: `print` empties the file, so a failed run leaves the old contents.
  file_.reset(::open(destination.path.c_str(),
                     O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | (append_ ? O_APPEND : 0), mode));
  if (!file_ && errno == ELOOP) {
    throw Error(
        formatted("'{}' is another user's link to a place that is not theirs", printable(path)),
        "Name the file that it leads to, or another.");
  }
  if (!file_) throw cannot_write(path, errno);
  replaces_contents_ = !append_;
  // Several runs may append to one file, so none can take it away.
  if (!destination.existing && !append_) unused_file_.emplace(destination.path);
}

void StatOutput::open(bool intervals, const std::optional<std::string>& recording) {
  style_.intervals = intervals;
  check_options();
  if (json_) style_.format = StatFormat::json;
  style_.marks_summary = summary_ && marks_summary_ && !intervals;
  if (quiet_) prints_tables_ = false;
  if (!prints_tables_) return;
  if (group_digits_ && style_.format == StatFormat::text)
    style_.thousands_separator = thousands_separator();
  if (path_ == "-") path_.reset();
  if (append_ && !path_ && !log_fd_) throw Error("--append needs a file", "Add -o FILE.");
  if (path_) {
    open_file(*path_, recording ? guard_output(*path_, {*recording}) : kPublicMode);
    if (style_.format != StatFormat::json)
      pending_ = formatted("# started on {}\n\n", local_time_text(std::time(nullptr)));
  } else if (log_fd_) {
    const int flags = ::fcntl(*log_fd_, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
      throw Error(formatted("descriptor {} is not open for writing", *log_fd_),
                  formatted("Open it in the shell, as in {}>FILE.", *log_fd_));
    }
    if (recording) guard_output(formatted("/dev/fd/{}", *log_fd_), {*recording});
    if (append_) ::fcntl(*log_fd_, F_SETFL, flags | O_APPEND);
  } else if (winsize window{}; ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0) {
    // What a line has after its figures: the share of the run that they saw.
    constexpr size_t kRoomForShare = 10;
    style_.line_width = window.ws_col - std::min<size_t>(window.ws_col, kRoomForShare);
  }
}

void StatOutput::list_runs() {
  if (json_ || style_.format != StatFormat::text)
    throw Error("--table is only for text", "Leave out -x and -j, or --table.");
  style_.lists_runs = true;
}

std::string StatOutput::format(const StatTable& table, std::string_view title) {
  const bool is_heading_due = tables_printed_++ % kIntervalsPerHeading == 0 || clears_screen_;
  if (!metrics_only_.value_or(false)) {
    return (style_.intervals && is_heading_due ? format_interval_heading(table, style_) : "") +
           format_stat(table, style_, title);
  }
  const MetricGrid grid = make_metric_grid(table, metric_headings_);
  const bool has_new_columns = std::exchange(metric_headings_, grid.headings) != grid.headings;
  const bool repeats_heading =
      style_.format == StatFormat::text && (is_heading_due || !style_.intervals);
  return frame_stat_rows(
      format_metric_grid(grid, table, style_, has_new_columns || repeats_heading), table, style_,
      title);
}

void StatOutput::print_summary(StatTable table, std::string_view title) {
  style_.intervals = false;
  style_.marks_summary = marks_summary_;
  print(std::move(table), title);
}

void StatOutput::print(StatTable table, std::string_view title) {
  if (!prints_tables_) return;
  if (hides_zeros_) {
    // A metric that was asked for keeps its row.
    std::erase_if(table.rows, [](const StatRow& row) {
      return row.state == CountState::counted && row.value == 0 &&
             (row.metrics.empty() || !row.metrics[0].number);
    });
  }
  if (clears_screen_ && style_.intervals) pending_ += "\x1b[H\x1b[2J";
  if (std::exchange(replaces_contents_, false) && ::ftruncate(file_.get(), 0) != 0) {
    throw system_error(formatted("cannot empty '{}'", printable(path_.value_or(""))), errno,
                       "Name another file with -o.");
  }
  write(std::exchange(pending_, {}) + format(table, title));
  if (unused_file_) unused_file_->keep();
  unused_file_.reset();
}

void StatOutput::write(std::string_view text) {
  write_output(file_ ? file_.get() : log_fd_.value_or(STDERR_FILENO),
               path_ ? formatted("'{}'", printable(*path_)) : "the output", text);
}

}  // namespace reperf
