#include "cli/shared/views/browsing.h"

#include <sys/stat.h>

#include <chrono>

#include "analysis/profile/profiler.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/terminal/screen.h"

namespace reperf {
namespace {

/// Nothing for a pipe, or another input that can be read only once.
std::optional<std::pair<dev_t, ino_t>> rereadable_identity(const std::string& path) {
  struct stat status {};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 ||
      !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
    return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

/// Whether telling its threads and instructions apart could take a gigabyte.
bool is_too_large_for_details(const Recording& recording) {
  constexpr u64 kMostBytes = 512 * kMiB;
  constexpr u64 kUsualCompression = 8;
  const bool is_compressed = recording.header.features[raw(Feature::compressed)];
  return recording.source->ahead().size > kMostBytes / (is_compressed ? kUsualCompression : 1);
}

using BrowsingClock = std::chrono::steady_clock;

/// A recording that takes longer is shown in part first.
constexpr std::chrono::milliseconds kTimeToFirstRows{550};

/// Reads the rest, and shows all so far each time that the wait has doubled. False if the user
/// leaves. It also stops once `is_wanted` is false.
bool refine(Profiler& profiler, const Session& session, Browser& browser, Screen& screen,
            Profile& shown, const std::function<bool()>& is_wanted) {
  // A copy takes memory beside the whole, and by this size the rows have settled.
  constexpr double kMostStacksInCopy = 400'000;
  const auto draw = [&] {
    browser.set_share_left(session.share_left());
    if (session.share_left() > 0) screen.draw(browser);
  };
  double share_shown = 1 - session.share_left();
  draw();
  for (auto wait = kTimeToFirstRows; session.share_left() > 0; wait *= 2) {
    const auto due = BrowsingClock::now() + wait;
    const auto is_due = [due] { return BrowsingClock::now() >= due; };
    while (session.share_left() > 0 && !is_due()) {
      profiler.consume([&] { return is_due() || Screen::has_input(); });
      if (!screen.pass_keys(browser)) return false;
      if (!is_wanted()) return true;
    }
    const double share_read = 1 - session.share_left();
    if (session.share_left() > 0 &&
        static_cast<double>(shown.stacks.size()) * share_read > kMostStacksInCopy * share_shown) {
      draw();
      continue;
    }
    share_shown = share_read;
    shown = {};
    shown = session.share_left() > 0 ? profiler.peek() : profiler.take();
    browser.show(shown);
    draw();
  }
  return true;
}

}  // namespace

void check_browser_wanted(bool wants_browser, bool wants_text) {
  if (wants_browser && (wants_text || !Screen::is_available()))
    throw Error("the browser needs a terminal, and has no use for options that shape the text",
                "Leave out --tui.");
}

int browse(InputOptions& input, Session& session, BrowserOptions options,
           const std::function<void(Browser&)>& prepare) {
  const auto identity = rereadable_identity(input.path());
  const auto start_again = [&] {
    if (!identity || rereadable_identity(input.path()) != identity)
      throw Error(formatted("this needs '{}' to be read again, but it {}", printable(input.path()),
                            identity ? "is gone or replaced" : "is a pipe"),
                  identity ? "Start again." : "Start again with --tui --sort KEYS.");
    return input.start(input.open(), true, true);
  };
  const auto read = [&](Session& source, ProfileOptions wanted) {
    wanted.chains = input.chains();
    Profile result = build_profile(source, wanted);
    input.end_progress();
    return result;
  };
  Profile profile;
  std::unique_ptr<Session> later_session;
  options.read_again = [&](const ProfileOptions& wanted) -> const Profile& {
    auto next = start_again();
    profile = read(*next, wanted);
    later_session = std::move(next);
    return profile;
  };
  // What `prepare` opens, and the choice of VMs and of a path, depend on all samples.
  const SampleFilter& filter = options.table.rows.filter;
  const bool needs_all_at_once = prepare || filter.critical_path || !filter.vms.empty();
  options.table.has_details = !identity || prepare || filter.critical_path ||
                              !is_too_large_for_details(session.recording());
  options.read_details = [&](const ProfileOptions& wanted) { return read(*start_again(), wanted); };
  options.table.tracepoints.emplace(session.recording());

  Browser browser(std::move(options));
  ProfileOptions wanted = browser.profile_options();
  wanted.chains = input.chains();
  std::optional<Profiler> profiler;
  if (needs_all_at_once) {
    profile = read(session, wanted);
  } else {
    const auto due = BrowsingClock::now() + kTimeToFirstRows;
    profiler.emplace(session, wanted).consume([due] { return BrowsingClock::now() >= due; });
    profile = session.share_left() > 0 ? profiler->peek() : profiler->take();
    input.end_progress();
  }
  browser.show(profile);
  if (prepare) prepare(browser);
  {
    Screen screen;
    session.stop_showing_progress();
    const bool stays = !profiler || refine(*profiler, session, browser, screen, profile,
                                           [&] { return later_session == nullptr; });
    profiler.reset();
    browser.set_share_left(0);
    std::vector<std::string> warnings = warnings_of(later_session ? *later_session : session);
    if (!warnings.empty() && !browser.has_message()) browser.announce(warnings[0]);
    browser.set_notes(std::move(warnings));
    if (stays) screen.run(browser);
  }
  return input.conclude(later_session ? *later_session : session);
}

}  // namespace reperf
