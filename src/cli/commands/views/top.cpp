#include <unistd.h>
#include "analysis/profile/fading_profile.h"
#include "analysis/profile/profiler.h"
#include "cli/commands/commands.h"
#include "cli/commands/report/report_modes.h"
#include "cli/shared/input_options.h"
#include "cli/shared/keyboard.h"
#include "cli/shared/sampling_options.h"
#include "cli/shared/sort_options.h"
#include "cli/shared/target_options.h"
#include "format/records/data_source.h"
#include "live/live_loop.h"
#include "output/terminal/screen.h"

namespace reperf {
namespace {

struct TopRequest {
  SamplingOptions sampling;
  WaitOptions waits;
  SortOptions sort;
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
      wall_option(request.waits),
      ring_size_option(request.pages),
      without_effect("n,show-nr-samples", "Show the number of samples, which reperf always does"),
  };
}

/// The fading profile, and the browser or the text that shows it.
class TopView {
 public:
  TopView(const TopRequest& request, const HistogramOptions& rows, bool has_terminal)
      : request_(request), browser_(rows) {
    if (has_terminal) screen_.emplace();
  }

  [[nodiscard]] ProfileOptions profile_options() const {
    ProfileOptions options = browser_.profile_options();
    options.keeps_hits = screen_.has_value();
    return options;
  }

  void start(Profile nothing_yet) {
    add(std::move(nothing_yet));
    if (screen_) screen_->draw(browser_);
  }

  void refresh(Profile recent) {
    request_.forgets ? profile_.clear() : profile_.fade();
    add(std::move(recent));
    screen_ ? screen_->draw(browser_) : print_table();
  }

  bool take_keys() { return !screen_ || screen_->pass_keys(browser_); }

  void finish(Profile last) {
    add(std::move(last));
    if (!screen_) print_table();
    screen_.reset();
  }

 private:
  void add(Profile recent) {
    profile_.add(std::move(recent));
    browser_.show(profile_.profile());
  }
  void print_table() const { print(browser_.plain_table(request_.rows) + '\n'); }

  const TopRequest& request_;
  FadingProfile profile_;
  Browser browser_;
  std::optional<Screen> screen_;
};

SortKeys top_keys(const TopRequest& request, bool has_terminal) {
  SortKeys keys = request.sort.keys(browser_keys(has_terminal && request.sampling.guests));
  if (request.sampling.branch_filter == 0 && keys.weighing != Weighing::branches) return keys;
  return keys_for_branches(request.sort);
}

int run_top(InputOptions& input, TargetOptions& targets, const TopRequest& request,
            Arguments command) {
  const Target target = targets.target(std::move(command), true, "top");
  if (!targets.names_events() && !request.waits.wall)
    targets.add_default_sampling_event(request.sampling.guests);
  // A command keeps the terminal to itself.
  const bool has_terminal = !request.plain && target.command.empty() && Screen::is_available();
  const SortKeys keys = top_keys(request, has_terminal);
  SamplingOptions sampling = request.sampling;
  for (const Key* key : keys)
    sampling.extra_fields |= (key->needs & kWeightFields) != 0 ? weight_field() : key->needs;
  if (keys.weighing == Weighing::branches && sampling.branch_filter == 0)
    sampling.branch_filter = PERF_SAMPLE_BRANCH_ANY;
  // A command line, which also has a VM's name, can be read only while its process lives.
  if (keys.has(kCommandLineKey) || keys.has(kVmKey)) sampling.tracking = Tracking::prompt_mappings;
  CaptureOptions capture = targets.capture(target, {}, sampling);
  plan_waits(capture, request.waits, targets.sources());
  if (request.pages != 0) capture.sampler.pages = request.pages;
  input.set_jobs(1);

  RunEnvironment environment(targets.schedule(), print_note);
  LiveLoop loop(capture, targets.sources(), environment);
  const Keyboard keyboard(!has_terminal && target.command.empty());
  Recording recording = loop.open();
  TopView view(request,
               {.keys = keys, .filter = input.filter(recording), .children = request.children},
               has_terminal);
  ProfileOptions options = view.profile_options();
  options.chains = input.chains();
  const auto session = input.start(std::move(recording), false, true);
  Profiler profiler(*session, options);
  view.start(profiler.take());
  loop.run(*session, {.consume = [&] { profiler.consume(); },
                      .interval = request.interval,
                      .tick = [&] { view.refresh(profiler.take()); },
                      .input_fd = has_terminal ? STDIN_FILENO : keyboard.fd(),
                      .take_input = [&] { return view.take_keys() && !keyboard.asks_to_quit(); }});
  view.finish(profiler.take());
  std::ignore = input.conclude(*session);
  const RunOutcome outcome = loop.finish();
  return outcome.interrupted_by != 0 ? 0 : conclude_run(outcome, target);
}

}  // namespace

Command top_command(const KvmContext& context) {
  const auto targets = std::make_shared<TargetOptions>(context);
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<TopRequest>(
      TopRequest{.sampling = {.host = context.host, .guests = context.guests}});
  return {
      .usage = "[OPTIONS] [[--] COMMAND...]",
      .description = "Shows where a target spends its time right now (default: the whole machine).",
      .options = targets->event_options() + rate_options(request->sampling) +
                 branch_options(request->sampling) +
                 without(targets->target_options() + targets->runtime_options(), "delay control") +
                 targets->guest_memory_options() + top_options(*request) +
                 request->sort.options("s,sort", "Group by these (default: dso,sym)") +
                 OptionTable{input->ignore_callees_option()} +
                 without_letters(
                     without(input->analysis_options(),
                             "pid vm tid cpu time jobs no-itrace s390-guest-rule verbose modules"),
                     "cd"),
      .refused =
          "D,dump-symtab f,count-filter K,hide_kernel_symbols "
          "M,disassembler-style r,realtime "
          "U,hide_user_symbols w,column-widths all-cgroups fields group hierarchy namespaces "
          "overwrite percent-limit percentage show-total-period sym-annotate",
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) {
        return run_top(*input, *targets, *request, call.operands);
      }};
}

}  // namespace reperf
