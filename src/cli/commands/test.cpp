#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/console.h"
#include "kernel/machine/obstacles.h"
#include "selftest/self_checks.h"
#include "symbols/tables/vmlinux.h"

namespace reperf {
namespace {

bool is_selected(size_t number, std::string_view title, const Arguments& words) {
  return words.empty() || std::any_of(words.begin(), words.end(), [&](const std::string& word) {
           const auto wanted = parse_integer<size_t>(word);
           return wanted ? wanted == number
                         : lower_case(title).find(lower_case(word)) != std::string::npos;
         });
}

std::string describe(const CheckResult& result) {
  if (result.verdict == Verdict::ok) return "Ok";
  return formatted("{} ({})", result.verdict == Verdict::skipped ? "Skip" : "FAILED",
                   result.reason);
}

int run_test(CheckContext& context, Arguments words) {
  if (context.vmlinux) open_vmlinux(*context.vmlinux);
  const bool only_list = !words.empty() && words[0] == "list";
  if (only_list) words.erase(words.begin());

  std::optional<Verdict> worst;
  size_t number = 0;
  for (const SelfCheck& check : self_checks()) {
    if (!is_selected(++number, check.title, words)) continue;
    const CheckResult result = only_list ? CheckResult{} : check.run(context);
    print(only_list ? formatted("{:3}: {}\n", number, check.title)
                    : formatted("{:3}: {:<48}: {}\n", number, check.title, describe(result)));
    worst = std::max(worst.value_or(Verdict::ok), result.verdict);
  }
  if (!worst)
    throw Error(formatted("no check matches '{}'", printable(join(words, " "))),
                "'reperf test list' shows them.");
  if (worst == Verdict::ok) return 0;

  const std::vector<Error> obstacles = find_obstacles(context.sources);
  print(obstacles.empty() ? "\nNo setting or missing permission limits profiling here.\n"
                          : "\nWhat limits profiling here:\n");
  for (const Error& obstacle : obstacles)
    print(formatted("- {}\n  {}\n", obstacle.what(), obstacle.fix()));
  return worst == Verdict::failed ? 1 : 0;
}

}  // namespace

Command test_command() {
  const auto context = std::make_shared<CheckContext>();
  return {
      .usage = "[OPTIONS] [list] [NUMBER|WORD...]",
      .description =
          "Checks counting and sampling on the running kernel, and says what stands in their way.",
      .options = {text_option("k,vmlinux", "FILE", "The running kernel's image, with symbols",
                              context->vmlinux)},
      .refused = "F,dont-fork s,skip v,verbose",
      .operands = Operands::trailing,
      .run = [=](const Invocation& call) { return run_test(*context, call.operands); }};
}

}  // namespace reperf
