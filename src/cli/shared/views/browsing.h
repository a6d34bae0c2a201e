#pragma once

#include "cli/shared/input/input_options.h"
#include "output/terminal/browser.h"

namespace reperf {

/// Shows the session in the browser until the user leaves, and returns the exit status. `prepare`
/// gets the browser before the terminal is taken over.
int browse(InputOptions& input, Session& session, BrowserOptions options,
           const std::function<void(Browser&)>& prepare = {});

/// Throws if --tui was given and cannot be followed.
void check_browser_wanted(bool wants_browser, bool wants_text);

}  // namespace reperf
