#include <unistd.h>
#include "cli/commands/commands.h"
#include "cli/shared/input_options.h"
#include "cli/shared/keyboard.h"
#include "cli/shared/sampling_options.h"
#include "cli/shared/target_options.h"
#include "live/live_feed.h"
#include "output/terminal/screen.h"

namespace reperf {
namespace {

struct TopRequest {
  SamplingOptions sampling;
  Milliseconds interval{2000};
  size_t pages = 0;
  size_t rows = 30;
  bool plain = false;
  bool forgets = false;
  bool children = true;
};

OptionTable top_options(TopRequest& request) {
  return {
      valued("d,delay", "SECONDS", "Refresh this often (default: 2)",
             [&](std::string_view text) { request.interval = parse_interval(text); }),
      flag("stdio", "Print a table at each refresh, as when there is no terminal", request.plain),
      number_option("E,entries", "N", "The rows of that table (default: 30)", request.rows),
      flag("z,zero", "Forget earlier samples at each refresh, where they otherwise fade",
           request.forgets),
      flag("children", "Order by samples with callees (default; --no-children)", request.children),
      ring_size_option(request.pages),
      without_effect("n,show-nr-samples", "Show the number of samples, which reperf always does"),
  };
}

/// The fading profile, and the browser or the text that shows it.
class TopView {
 public:
  TopView(const TopRequest& request, bool has_terminal)
      : request_(request),
        browser_(
            [this](const NamedProfile& profile, u32 event, u32 function) {
              return annotate(session_->binaries(), profile, event, function);
            },
            request.children) {
    if (has_terminal) screen_.emplace();
  }

  /// Samples go to the view until the session's part of the run ends.
  void follow(Session& session, const ProfileOptions& options, u64 lost) {
    Profiler profiler(session, options);
    session_ = &session;
    profiler_ = &profiler;
    // The binaries of the last part have gone with it.
    for (NamedProfile::Function& function : profile_.functions) function.binary = nullptr;
    absorb(lost);
    if (screen_) screen_->draw(browser_);
    profiler.consume();
    absorb(lost);
  }

  void refresh(u64 lost) {
    if (request_.forgets) profile_.stacks.clear();
    if (request_.forgets) profile_.instructions.clear();
    decay(profile_);
    absorb(lost);
    screen_ ? screen_->draw(browser_) : print_table();
  }

  bool take_keys() { return !screen_ || screen_->pass_keys(browser_); }

  void finish(u64 lost) {
    profile_.lost = lost;
    if (!screen_) print_table();
    screen_.reset();
  }

 private:
  void absorb(u64 lost) {
    profile_ = combine(profile_, name_profile(*session_, profiler_->take()));
    profile_.lost = lost;
    browser_.show(profile_);
  }

  void print_table() const { print(browser_.plain_table(request_.rows) + '\n'); }

  const TopRequest& request_;
  Session* session_ = nullptr;
  Profiler* profiler_ = nullptr;
  NamedProfile profile_;
  Browser browser_;
  std::optional<Screen> screen_;
};

int run_top(InputOptions& input, TargetOptions& targets, const TopRequest& request,
            Arguments command) {
  const Target target = targets.target(std::move(command), true, "top");
  if (!targets.names_events()) targets.add_events(request.sampling.guests ? "cycles" : "cycles:P");
  CaptureOptions capture = targets.capture(target, {}, request.sampling);
  if (request.pages != 0) capture.sampler.pages = request.pages;
  input.set_jobs(1);

  RunEnvironment environment(targets.schedule(), print_note);
  LiveFeed feed(capture, targets.sources(), environment);
  // A command keeps the terminal to itself.
  const bool has_terminal = !request.plain && target.command.empty() && Screen::is_available();
  const Keyboard keyboard(!has_terminal && target.command.empty());
  TopView view(request, has_terminal);
  const LiveHooks hooks{request.interval, [&] { view.refresh(feed.lost()); },
                        has_terminal ? STDIN_FILENO : keyboard.fd(),
                        [&] { return view.take_keys() && !keyboard.asks_to_quit(); }};
  std::unique_ptr<Session> session;
  while (auto part = feed.next_part(hooks)) {
    const ProfileOptions options{.filter = input.filter(*part),
                                 .by_thread = true,
                                 .keeps_hits = has_terminal,
                                 .call_chains = true,
                                 .chains = input.chains()};
    session.reset();
    session = input.start(std::move(*part), false, true);
    view.follow(*session, options, feed.lost());
  }
  view.finish(feed.lost());
  std::ignore = input.conclude(*session);
  const RunOutcome outcome = feed.finish();
  return outcome.interrupted_by != 0 ? 0 : conclude_run(outcome, target);
}

}  // namespace

Command top_command(const KvmContext& context) {
  const auto targets = std::make_shared<TargetOptions>(context.verbose);
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<TopRequest>(
      TopRequest{.sampling = {.host = context.host, .guests = context.guests}});
  return {
      .usage = "[OPTIONS] [[--] COMMAND...]",
      .description = "Shows where a target spends its time right now (default: the whole machine).",
      .options = targets->event_options() + rate_options(request->sampling) +
                 without(targets->target_options(), "delay control") + top_options(*request) +
                 without_letters(without(input->analysis_options(),
                                         "pid tid cpu time jobs no-itrace s390-guest-rule"),
                                 "cd"),
      .refused =
          "b,branch-any D,dump-symtab f,count-filter j,branch-filter K,hide_kernel_symbols "
          "M,disassembler-style r,realtime s,sort "
          "U,hide_user_symbols w,column-widths all-cgroups fields group hierarchy namespaces "
          "overwrite percent-limit percentage show-total-period sym-annotate",
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) {
        return run_top(*input, *targets, *request, call.operands);
      }};
}

}  // namespace reperf
