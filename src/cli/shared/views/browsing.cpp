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

using BrowsingClock = std::chrono::steady_clock;

/// A recording that takes longer is shown in part first.
constexpr std::chrono::milliseconds kTimeToFirstRows{550};

/// Reads the rest, and shows all so far each time that the wait has doubled. False if the user
/// leaves. It also stops once `is_wanted` is false.
bool refine(Profiler& profiler, const Session& session, Browser& browser, Screen& screen,
            Profile& shown, const std::function<bool()>& is_wanted) {
  const auto draw = [&] {
    browser.set_share_left(session.share_left());
    if (session.share_left() > 0) screen.draw(browser);
  };
  draw();
  for (auto wait = kTimeToFirstRows; session.share_left() > 0; wait *= 2) {
    const auto due = BrowsingClock::now() + wait;
    const auto is_due = [due] { return BrowsingClock::now() >= due; };
    while (session.share_left() > 0 && !is_due()) {
      profiler.consume([&] { return is_due() || Screen::has_input(); });
      if (!screen.pass_keys(browser)) return false;
      if (!is_wanted()) return true;
    }
    // The rows have settled by then, and each copy is larger than the last.
    constexpr double kLeftWhenSettled = 0.75;
    if (session.share_left() > 0 && session.share_left() < kLeftWhenSettled &&
        wait > 4 * kTimeToFirstRows)
      continue;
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
  Profile profile;
  const auto read = [&](Session& source, ProfileOptions wanted) -> const Profile& {
    wanted.chains = input.chains();
    profile = build_profile(source, wanted);
    input.end_progress();
    return profile;
  };
  std::unique_ptr<Session> later_session;
  options.read_again = [&](const ProfileOptions& wanted) -> const Profile& {
    if (!identity || rereadable_identity(input.path()) != identity)
      throw Error(
          formatted("these keys need '{}' to be read again, but it {}", printable(input.path()),
                    identity ? "is gone or replaced" : "is a pipe"),
          "Start again with --tui --sort KEYS.");
    auto next = input.start(input.open(), true, true);
    read(*next, wanted);
    later_session = std::move(next);
    return profile;
  };
  options.table.tracepoints.emplace(session.recording());

  Browser browser(std::move(options));
  ProfileOptions wanted = browser.profile_options();
  wanted.chains = input.chains();
  std::optional<Profiler> profiler;
  // What `prepare` opens, and the choice of VMs and of a path, depend on all samples.
  if (prepare || wanted.filter.critical_path || !wanted.filter.vms.empty()) {
    read(session, wanted);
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
