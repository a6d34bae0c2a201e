#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "kernel/machine/obstacles.h"
#include "output/text/escaping.h"
#include "selftest/self_checks.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

struct TestRequest {
  CheckContext context;
  Arguments skipped;
  unsigned runs = 1;
  bool verbose = false;
  std::optional<std::string> junit;
};

struct CheckRun {
  std::string_view title;
  CheckResult result;
  double seconds = 0;
};

bool names_check(const Arguments& words, size_t number, std::string_view title) {
  return std::any_of(words.begin(), words.end(), [&](const std::string& word) {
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

CheckRun run_check(const SelfCheck& check, size_t number, const TestRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  CheckRun run{check.title, {Verdict::skipped, "by --skip"}};
  if (!names_check(request.skipped, number, check.title)) run.result = check.run(request.context);
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  print(formatted("{:3}: {:<48}: {}\n", number, check.title, describe(run.result)));
  if (!request.verbose) return run;
  for (const std::string_view line : split(run.result.details, "\n"))
    print(formatted("     {}\n", line));
  print(formatted("     It took {:.3f} s.\n", run.seconds));
  return run;
}

std::string junit_text(const std::vector<CheckRun>& runs) {
  std::string text = formatted(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"reperf\" tests=\"{}\">\n",
      runs.size());
  for (const auto& [title, result, seconds] : runs) {
    text += formatted(R"(    <testcase classname="reperf" name="{}" time="{:.3f}">)",
                      xml_escaped(title), seconds);
    if (result.verdict != Verdict::ok) {
      text += formatted(R"(<{} message="{}"/>)",
                        result.verdict == Verdict::skipped ? "skipped" : "failure",
                        xml_escaped(result.reason));
    }
    text += "</testcase>\n";
  }
  return text + "  </testsuite>\n</testsuites>\n";
}

int run_test(const TestRequest& request, Arguments words) {
  const CheckContext& context = request.context;
  if (context.vmlinux) open_vmlinux(*context.vmlinux);
  const bool only_list = !words.empty() && words[0] == "list";
  if (only_list) words.erase(words.begin());
  std::optional<ReplacingFile> junit;
  if (request.junit && !only_list) junit.emplace(*request.junit, kPublicMode);

  std::optional<Verdict> worst;
  std::vector<CheckRun> runs;
  size_t number = 0;
  for (const SelfCheck& check : self_checks()) {
    if (!names_check(words, ++number, check.title) && !words.empty()) continue;
    worst = worst.value_or(Verdict::ok);
    if (only_list) print(formatted("{:3}: {}\n", number, check.title));
    for (unsigned done = 0; !only_list && done < request.runs; ++done) {
      runs.push_back(run_check(check, number, request));
      if (!names_check(request.skipped, number, check.title))
        worst = std::max(*worst, runs.back().result.verdict);
    }
  }
  if (!worst)
    throw Error(formatted("no check matches '{}'", printable(join(words, " "))),
                "'reperf test list' shows them.");
  if (junit) {
    junit->write(junit_text(runs));
    junit->publish();
  }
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
  const auto request = std::make_shared<TestRequest>();
  return {
      .usage = "[OPTIONS] [list] [NUMBER|WORD...]",
      .description =
          "Checks counting and sampling on the running kernel, and says what stands in their way.",
      .options =
          {text_option("k,vmlinux", "FILE", "The running kernel's image, with symbols",
                       request->context.vmlinux),
           valued("s,skip", "CHECKS", "Leave out these numbers or words, with commas between",
                  [&skipped = request->skipped](std::string_view list) {
                    for (const std::string_view word : split(list, ",")) skipped.emplace_back(word);
                  }),
           number_option("r,runs-per-test", "N", "Run each check N times", request->runs, 1),
           flag("v,verbose", "Give each error in full, and each check's time", request->verbose),
           {"j,junit", Takes::attached_value, "FILE",
            "Also write the results as JUnit XML (default: test.xml)",
            [&junit = request->junit](std::string_view path) {
              junit = path.empty() ? "test.xml" : path;
            }},
           without_effect("F,dont-fork",
                          "Run the checks in this process, which reperf always does"),
           without_effect("S,sequential", "Run one check at a time, which reperf always does")},
      .refused = "w,workload dso failure-snippet-lines list-workloads objdump record-ctl",
      .operands = Operands::mixed,
      .run = [=](const Invocation& call) { return run_test(*request, call.operands); }};
}

}  // namespace reperf
