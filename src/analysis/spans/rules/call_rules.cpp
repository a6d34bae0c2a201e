#include "analysis/spans/rules/call_rules.h"

#include <absl/hash/hash.h>
#include <algorithm>
#include "base/strings/formatted.h"
#include "unwind/machine_registers.h"

namespace reperf {
namespace {

/// Reads the hits of one of the two tracepoints.
class CallHits {
 public:
  enum class Ending : u8 { none, whole, at_tail_call };

  CallHits(const SpanRuleBuilder& rules, const std::string& tracepoint, const CallProbes& probes)
      : probes_(&probes),
        ip_(rules.field(tracepoint, "__probe_ip")),
        site_(rules.field(tracepoint, "site")),
        sp_(rules.field(tracepoint, "sp")),
        back_(rules.field(tracepoint, "back")),
        to_(rules.field(tracepoint, "to")),
        goroutine_(rules.field(tracepoint, "g")),
        top_(rules.field(tracepoint, "top")) {}

  [[nodiscard]] const CallProbes::Site& site(Bytes data) const {
    return probes_->sites[std::min<u64>(site_(data), probes_->sites.size() - 1)];
  }
  [[nodiscard]] const CallProbes::Function& function(Bytes data) const {
    return probes_->functions[site(data).function];
  }

  [[nodiscard]] u64 identity(Bytes data) const {
    // Go moves stacks, but a frame keeps its distance from the top.
    const u64 frame = sp_(data) - site(data).popped - top_(data);
    return absl::Hash<std::tuple<u32, u64, u64, u64>>()(
        {site(data).function, frame, return_address(data), goroutine_(data)});
  }

  [[nodiscard]] Ending ending(Bytes data) const {
    const CallProbes::Site& here = site(data);
    if (here.exit != CallProbes::Exit::jumps)
      return here.exit == CallProbes::Exit::returns ? Ending::whole : Ending::none;
    if (!here.address) return Ending::at_tail_call;
    const auto linked = [&](u64 address) { return *here.address + (address - ip_(data)); };
    const CallProbes::Function& own = function(data);
    const bool ends_later =
        std::ranges::binary_search(own.return_sites, linked(return_address(data))) ||
        std::ranges::any_of(own.code,
                            [&](const CodeRange& code) { return code.holds(linked(to_(data))); });
    return ends_later ? Ending::none : Ending::at_tail_call;
  }

 private:
  /// Without arm64's pointer authentication code.
  [[nodiscard]] u64 return_address(Bytes data) const { return back_(data) & kArm64AddressMask; }

  const CallProbes* probes_;
  NumberField ip_;
  NumberField site_;
  NumberField sp_;
  NumberField back_;
  NumberField to_;
  NumberField goroutine_;
  NumberField top_;
};

/// The end gives a call its key, since only then is it known whether all of it was timed.
StepRule call_ending_step(const CallHits& hits, u8 whole, u8 cut) {
  return {.action = SpanAction::end,
          .read_key =
              [=](Bytes data) {
                return SpanKey{hits.ending(data) == CallHits::Ending::at_tail_call ? cut : whole,
                               hits.site(data).function};
              },
          .read_action =
              [=](Bytes data) {
                return hits.ending(data) == CallHits::Ending::none ? SpanAction::none
                                                                   : SpanAction::end;
              },
          .read_identity = [=](Bytes data) { return hits.identity(data); }};
}

}  // namespace

SpanRules call_rules(const Recording& recording, const CallProbes& probes) {
  SpanRuleBuilder rules(recording);
  const u8 whole = rules.add_namer([&probes](u64 index) { return probes.functions[index].name; });
  const u8 cut = rules.add_namer([&probes](u64 index) {
    return formatted("{} (until a tail call)", probes.functions[index].name);
  });

  const CallHits entries(rules, probes.entries, probes);
  // An open span has no key, so `claim_or_restart` lets it go on, and opens one only if there is
  // none.
  rules.on(probes.entries, {.action = SpanAction::begin,
                            .read_action =
                                [=](Bytes data) {
                                  return entries.function(data).loops_to_entry
                                             ? SpanAction::claim_or_restart
                                             : SpanAction::begin;
                                },
                            .read_identity = [=](Bytes data) { return entries.identity(data); }});
  rules.also_on(probes.entries, call_ending_step(entries, whole, cut));
  rules.on(probes.exits, call_ending_step(CallHits(rules, probes.exits, probes), whole, cut));

  SpanRules result = rules.finish("Function");
  result.paired_by = PairedBy::value;
  result.values_per_process = true;
  return result;
}

}  // namespace reperf
