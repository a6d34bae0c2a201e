#include "analysis/syscalls/call_selection.h"

#include <fnmatch.h>
#include <map>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

CallSelection::CallSelection(const SyscallCatalog& catalog, const std::vector<std::string>& lists)
    : catalog_(&catalog) {
  std::vector<std::string_view> wanted;
  std::vector<std::string_view> unwanted;
  for (const std::string& list : lists) {
    for (std::string_view word : split(list, ",")) {
      const bool negated = strip_start(word, "!");
      (negated || list.starts_with('!') ? unwanted : wanted).push_back(word);
    }
  }
  wanted_.assign(catalog.calls().size(), wanted.empty() ? 1 : 0);
  for (const std::string_view pattern : wanted) mark(pattern, true);
  for (const std::string_view pattern : unwanted) mark(pattern, false);
}

void CallSelection::mark(std::string_view pattern, bool wanted) {
  const std::string glob(pattern);
  std::vector<std::string> others;
  for (const Syscall& call : catalog_->calls()) {
    std::string name(call.name);
    if (!glob.empty() && ::fnmatch(glob.c_str(), name.c_str(), 0) == 0) {
      wanted_[call.index] = wanted ? 1 : 0;
    } else {
      others.push_back(std::move(name));
    }
  }
  if (others.size() < wanted_.size()) return;
  throw Error(
      formatted("no system call of {} is called '{}'", abi_name(catalog_->abis().native),
                printable(pattern)),
      suggest(pattern, others) +
          "Write names or patterns, as in -e 'open*,close', and tracepoints as SYSTEM:NAME.");
}

std::string CallSelection::kernel_filter() const {
  // The kernel takes a filter of less than a page.
  constexpr size_t kLongestFilter = 3500;
  // Whether any ABI wants the number. A sigreturn returns as -1.
  std::map<i32, bool> passes{{-1, true}};
  for (const Syscall& call : catalog_->calls()) {
    if (call.name.empty()) continue;
    passes[call.number] |= has(call);
    // An exec may return under the number that execve has in any ABI.
    if (!has(call) || call.role != SyscallRole::exec) continue;
    for (const Syscall& other : catalog_->calls()) {
      if (other.name == "execve") passes[other.number] = true;
    }
  }
  const bool passes_unknown = has(catalog_->calls()[0]);
  std::vector<std::string> terms;
  for (const auto& [number, passing] : passes) {
    if (passing != passes_unknown)
      terms.push_back(formatted("id{}{}", passing ? "==" : "!=", number));
  }
  const std::string filter = join(terms, passes_unknown ? "&&" : "||");
  return filter.size() <= kLongestFilter ? filter : "";
}

}  // namespace reperf
