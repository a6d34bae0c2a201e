#include "cli/commands/views/top_view.h"

#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "cli/shared/console/console.h"

namespace reperf {
namespace {

/// Afterwards the samples at that privilege level count towards nothing, not even totals.
void drop_samples_at_level(Profile& profile, CpuMode mode) {
  const auto is_dropped = [&](const StackOrigin& origin) {
    return is_code_at_level(profile, profile.place(origin.self), mode);
  };
  for (Stack& stack : profile.stacks) {
    if (!is_dropped(stack.origin)) continue;
    Weight& total = profile.events[raw(stack.origin.event)].total;
    const Weight weight = std::exchange(stack.weight, {});
    total = {total.samples - weight.samples, total.period - weight.period};
  }
  std::erase_if(profile.hits, [&](const Hit& hit) { return is_dropped(hit.origin); });
  drop_unused(profile);
}

}  // namespace

TopView::TopView(TopViewOptions options, bool has_terminal)
    : options_(std::move(options)), browser_(browser_options()) {
  if (has_terminal) screen_.emplace();
}

BrowserOptions TopView::browser_options() {
  BrowserOptions options = options_.browser;
  options.read_again = [this](const ProfileOptions& wanted) -> const Profile& {
    return start_over(wanted);
  };
  return options;
}

void TopView::start_profiler(ProfileOptions wanted) {
  wanted.chains = options_.chains;
  wanted.keeps_hits = screen_ || options_.annotated;
  auto options = std::make_unique<ProfileOptions>(std::move(wanted));
  profiler_ = std::make_unique<Profiler>(*session_, *options);
  profile_options_ = std::move(options);
}

void TopView::start(Session& session) {
  is_stale_ = std::exchange(session_, &session) != nullptr;
  start_profiler(browser_.profile_options());
  if (is_stale_) return;
  take_samples();
  browser_.show(profile_.profile());
  if (screen_) screen_->draw(browser_);
}

const Profile& TopView::start_over(const ProfileOptions& wanted) {
  const EventList& events = session_->recording().events;
  for (const Key* key : wanted.keys) {
    if ((key->needs != 0 && !events.samples(key->needs)) ||
        (key->follows && !events.tracks(*key->follows)))
      throw Error(formatted("the samples do not have what the key {} needs", key->name),
                  "Start top again, and name it in --sort.");
  }
  start_profiler(wanted);
  is_stale_ = true;
  take_samples();
  browser_.announce("Earlier samples lack these keys, so the table starts afresh.");
  return profile_.profile();
}

void TopView::take_samples() {
  if (std::exchange(is_stale_, false)) profile_.clear();
  Profile recent = profiler_->take();
  if (const auto hidden = options_.browser.table.hidden_level)
    drop_samples_at_level(recent, *hidden);
  for (const auto& binary : recent.binaries) {
    if (binary && options_.keeps_binaries) binaries_[binary->long_name()] = binary;
  }
  profile_.add(std::move(recent));
}

void TopView::show_samples() {
  if (is_stale_ && browser_.shows_code()) browser_.close_code();
  take_samples();
  browser_.show(profile_.profile());
  if (!options_.annotated || browser_.shows_code()) return;
  // In the browser, the user may close it for good.
  if (browser_.open_code(options_.annotated, false) && screen_) options_.annotated.reset();
}

void TopView::put_out() {
  screen_ ? screen_->draw(browser_) : print(browser_.plain_text(options_.rows) + '\n');
}

void TopView::refresh() {
  options_.forgets ? profile_.clear() : profile_.fade();
  show_samples();
  put_out();
}

void TopView::finish() {
  show_samples();
  if (!screen_) put_out();
  screen_.reset();
  if (options_.annotated && !browser_.shows_code())
    print_note(formatted("No sample was in a function '{}'.", *options_.annotated));
}

void TopView::announce(const std::string& note) {
  screen_ ? browser_.announce(note) : print_note(note);
}

std::string TopView::symbol_tables() const {
  std::string text;
  for (const auto& [name, binary] : binaries_) {
    const SymbolTable* table = binary->symbols().table.get();
    const size_t count = table != nullptr ? table->size() : 0;
    text += formatted("dso: {} ({})\n", name, counted(count, "symbol"));
    for (u32 index = 0; index < count; ++index) {
      const Symbol& symbol = (*table)[SymbolIndex{index}];
      text += formatted(" {:x}-{:x} {}\n", symbol.start, symbol.start + symbol.size,
                        table->name(SymbolIndex{index}));
    }
  }
  return text;
}

}  // namespace reperf
