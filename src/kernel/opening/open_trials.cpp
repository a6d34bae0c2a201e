#include "kernel/opening/open_trials.h"

#include "base/strings/formatted.h"
#include "kernel/machine/cpu_id.h"

namespace reperf {
namespace {

/// Longer than any PMU's shortest period.
constexpr u64 kSafePeriod = 1'000'000;

class SettingTrials {
 public:
  SettingTrials(const EventGrid& grid, Cell cell)
      : grid_(grid), cell_(cell), event_(grid.events()[cell.event]), attr_(attr_to_open(event_)) {
    attr_.set(AttrFlag::disabled);
    attr_.set(AttrFlag::enable_on_exec, false);
    if (!event_.guests_chosen) attr_.set(AttrFlag::exclude_guest, false);
    // Alone, it can give no data source.
    if (event_.role == EventRole::loads) attr_.sample_type &= ~u64{PERF_SAMPLE_DATA_SRC};
  }

  [[nodiscard]] std::optional<Error> find() const {
    if (opens_with([](EventAttr&) {})) return group_fault();
    for (const auto trial :
         {&SettingTrials::period, &SettingTrials::exclusions, &SettingTrials::precision,
          &SettingTrials::branches, &SettingTrials::sampling}) {
      if (auto fault = (this->*trial)()) return fault;
    }
    return std::nullopt;
  }

 private:
  template <class Change>
  [[nodiscard]] bool opens_with(Change change) const {
    EventAttr attr = attr_;
    change(attr);
    return static_cast<bool>(UniqueFd(open_kernel_event(grid_.request_for(cell_, attr, -1))));
  }

  [[nodiscard]] std::optional<Error> group_fault() const {
    if (grid_.leader_of(cell_.event) == cell_.event) return std::nullopt;
    return misfit_in_group();
  }

  [[nodiscard]] std::optional<Error> period() const {
    if (attr_.period == 0 || attr_.has(AttrFlag::freq) ||
        !opens_with([](EventAttr& attr) { attr.period = kSafePeriod; }))
      return std::nullopt;
    return Error(formatted("its PMU cannot take a sample every {} events", attr_.period),
                 "Use a longer period, or -F.");
  }

  [[nodiscard]] std::optional<Error> precision() const {
    for (u32 level = attr_.precise_ip; level-- > 0;) {
      if (!opens_with([&](EventAttr& attr) { attr.precise_ip = level; })) continue;
      if (attr_.period == 0)
        return Error("precision is for sampling, and this only counts", "Leave out the p's.");
      const std::string_view beside =
          attr_.samples(PERF_SAMPLE_BRANCH_STACK) ? " while it records branches" : "";
      if (level > 0) {
        return Error(
            formatted("its PMU cannot sample it that precisely{}", beside),
            formatted("Write :{}, or :P for the best that works.", std::string(level, 'p')));
      }
      return Error(formatted("its PMU cannot sample it precisely{}{}", beside,
                             runs_in_virtual_machine() ? ", and virtual machines seldom can" : ""),
                   "Leave out the p's, or write :P for the best that works.");
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Error> branches() const {
    const auto without = [](EventAttr& attr) {
      attr.sample_type &= ~u64{PERF_SAMPLE_BRANCH_STACK};
      attr.precise_ip = 0;
    };
    return attr_.samples(PERF_SAMPLE_BRANCH_STACK) && opens_with(without)
               ? std::optional(missing_branches())
               : std::nullopt;
  }

  [[nodiscard]] std::optional<Error> exclusions() const {
    using enum AttrFlag;
    const auto opens_without = [&](std::initializer_list<AttrFlag> flags) {
      return std::ranges::any_of(flags, [&](AttrFlag flag) { return attr_.has(flag); }) &&
             opens_with([&](EventAttr& attr) {
               for (const AttrFlag flag : flags) attr.set(flag, false);
             });
    };
    if (opens_without({exclude_idle}))
      return Error("its PMU cannot leave out idle time", "Leave out :I.");
    if (opens_without({exclude_guest, exclude_host}))
      return Error("its PMU cannot tell guests from the host", "Leave out :G and :H.");
    if (opens_without({exclude_user, exclude_kernel, exclude_hv})) {
      return Error("its PMU cannot tell user code from the kernel for it",
                   "Leave out :u, :k, --all-user and --all-kernel.");
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Error> sampling() const {
    const auto as_counter = [](EventAttr& attr) {
      attr.period = attr.sample_type = 0;
      attr.precise_ip = 0;
      attr.set(AttrFlag::freq, false);
    };
    if (attr_.period != 0 && opens_with(as_counter)) {
      return Error("its PMU can count it, but cannot sample it",
                   "Use 'reperf stat', or sample on another event such as cpu-clock.");
    }
    const auto as_sampler = [](EventAttr& attr) { attr.period = kSafePeriod; };
    if (attr_.period == 0 && opens_with(as_sampler))
      return Error("its PMU can sample it, but cannot count it", "Use 'reperf record'.");
    return std::nullopt;
  }

  const EventGrid& grid_;
  Cell cell_;
  const EventSpec& event_;
  EventAttr attr_;
};

}  // namespace

std::optional<Error> find_refused_setting(const EventGrid& grid, Cell cell) {
  return SettingTrials(grid, cell).find();
}

Error misfit_in_group() {
  return Error("it does not fit into its group",
               "Make the group smaller, or add :W so that it may be broken up.");
}

Error missing_branches() {
  return Error("its PMU cannot record these branches, and virtual machines seldom can",
               "Leave out -b and -j; for call chains, use --call-graph fp or dwarf.");
}

}  // namespace reperf
