#pragma once

#include <map>

#include "analysis/profile/fading_profile.h"
#include "analysis/profile/profiler.h"
#include "output/terminal/screen.h"

namespace reperf {

struct TopViewOptions {
  BrowserOptions browser;
  ChainOptions chains;
  /// The rows of the table, if it is printed as text.
  size_t rows = 30;
  /// Earlier samples are dropped at each refresh, where they otherwise fade.
  bool forgets = false;
  /// A function whose code is shown once it has samples.
  std::optional<std::string> annotated;
  /// For `symbol_tables`.
  bool keeps_binaries = false;
};

/// What `top` shows: a fading profile, in the browser or as text.
class TopView {
 public:
  TopView(TopViewOptions options, bool has_terminal);

  /// Takes samples from this session, which must last until the next call or `finish`. What
  /// another session has given stays on the screen until the next refresh.
  void start(Session& session);
  void consume() { profiler_->consume(); }
  void refresh();
  /// False once the user wants to leave.
  bool take_keys() { return !screen_ || screen_->pass_keys(browser_); }
  /// Prints the last text, or gives the terminal back.
  void finish();

  /// At the bottom of the browser, or on standard error.
  void announce(const std::string& note);
  [[nodiscard]] bool shows_code() const { return screen_ && browser_.shows_code(); }
  /// Of the binaries that have had samples.
  [[nodiscard]] std::string symbol_tables() const;

 private:
  BrowserOptions browser_options();
  void start_profiler(ProfileOptions wanted);
  const Profile& start_over(const ProfileOptions& wanted);
  void take_samples();
  void show_samples();
  void put_out();

  TopViewOptions options_;
  Session* session_ = nullptr;
  std::unique_ptr<ProfileOptions> profile_options_;
  std::unique_ptr<Profiler> profiler_;
  FadingProfile profile_;
  /// The profile is of an earlier session.
  bool is_stale_ = false;
  std::map<std::string, std::shared_ptr<const Binary>> binaries_;
  Browser browser_;
  std::optional<Screen> screen_;
};

}  // namespace reperf
