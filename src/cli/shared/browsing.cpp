#include "cli/shared/browsing.h"

#include <sys/stat.h>

#include "analysis/profile/profiler.h"
#include "base/formatted.h"
#include "base/text.h"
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
  browser.show(read(session, browser.profile_options()));
  std::vector<std::string> warnings = warnings_of(session);
  if (!warnings.empty()) browser.announce(warnings[0]);
  browser.set_notes(std::move(warnings));
  if (prepare) prepare(browser);
  Screen().run(browser);
  return input.conclude(later_session ? *later_session : session);
}

}  // namespace reperf
