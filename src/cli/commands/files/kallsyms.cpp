#include "symbols/tables/kernel/kallsyms.h"

#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"

namespace reperf {
namespace {

struct KallsymsRequest {
  std::optional<std::string> list;
  bool all_matches = false;
};

/// The list has no sizes: a symbol reaches to the next of its module, or to the end of its page.
Address end_of_symbol(const KallsymsLine& symbol, const std::vector<KallsymsLine>& all) {
  std::optional<Address> next;
  for (const KallsymsLine& line : all) {
    if (line.address > symbol.address && line.module == symbol.module)
      next = std::min(line.address, next.value_or(line.address));
  }
  return next.value_or(Address{round_up(raw(symbol.address) + 1, 4096)});
}

/// The line has the symbol's range twice: as addresses, and as offsets into its module.
std::string describe_kernel_symbol(const KallsymsLine& symbol, const std::vector<KallsymsLine>& all,
                                   const std::vector<KernelModule>& modules) {
  const Address end = end_of_symbol(symbol, all);
  Address base{};
  for (const KernelModule& module : modules) {
    if (module.name == symbol.module) base = module.start;
  }
  const std::string owner = symbol.module.empty()
                                ? "[kernel] [kernel.kallsyms]"
                                : formatted("[{0}] [{0}]", printable(symbol.module));
  return formatted("{}: {} {:#x}-{:#x} ({:#x}-{:#x})\n", printable(symbol.name), owner,
                   raw(symbol.address), raw(end), symbol.address - base, end - base);
}

int run_kallsyms(const KallsymsRequest& request, const Arguments& operands) {
  const std::string words = join(operands, ",");
  const std::vector<std::string_view> names = split(words, ", ");
  if (names.empty())
    throw Error("kallsyms needs the name of a symbol", "Try 'reperf kallsyms schedule'.");
  const std::string path = request.list.value_or("/proc/kallsyms");
  const std::string fix = "Name a copy of /proc/kallsyms that root has made with --kallsyms.";
  const std::string text = read_text_file(path, fix);
  std::vector<KallsymsLine> all;
  for_each_kallsyms_line(text, [&](const KallsymsLine& line) { all.push_back(line); });
  if (all.empty()) {
    throw Error(formatted("'{}' shows no addresses", printable(path)),
                request.list ? fix : fix_for_hidden_addresses());
  }
  const auto modules = request.list ? std::vector<KernelModule>() : running_modules();
  for (const std::string_view name : names) {
    std::string found;
    for (const KallsymsLine& line : all) {
      if (line.name == name && (found.empty() || request.all_matches))
        found += describe_kernel_symbol(line, all, modules);
    }
    print(found.empty() ? formatted("{}: not found\n", printable(name)) : found);
  }
  return 0;
}

}  // namespace

Command kallsyms_command() {
  const auto request = std::make_shared<KallsymsRequest>();
  return {.usage = "[OPTIONS] NAME...",
          .description = "Shows where the running kernel has these symbols.",
          .options = {flag("v,verbose", "Show every symbol of a name, not only the first",
                           request->all_matches),
                      text_option("kallsyms", "FILE", "Search this copy of /proc/kallsyms instead",
                                  request->list)},
          .operands = Operands::mixed,
          .run = [=](const Invocation& call) { return run_kallsyms(*request, call.operands); }};
}

}  // namespace reperf
