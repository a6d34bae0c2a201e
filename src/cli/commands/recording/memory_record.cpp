#include "cli/commands/recording/memory_record.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/recording/record.h"
#include "cli/shared/console/console.h"
#include "cli/shared/running/sampling_options.h"

namespace reperf {
namespace {

/// What -e has said, apart from the events that it passed on to `record`.
struct TaggedEvents {
  bool loads = false;
  bool stores = false;
  bool lists = false;

  /// False if the word is no tag.
  bool add(std::string_view word) {
    loads = loads || is_one_of(word, "ldlat-loads mem-ldst");
    stores = stores || is_one_of(word, "ldlat-stores mem-ldst");
    lists = lists || word == "list";
    return is_one_of(word, "ldlat-loads ldlat-stores mem-ldst list");
  }
};

std::string name_memory_events(const PmuCatalog& pmus, AccessChoice choice,
                               const TaggedEvents& tagged, bool has_others) {
  if (tagged.loads || tagged.stores) {
    choice.loads = tagged.loads;
    choice.stores = tagged.stores;
  } else if (has_others) {
    if (!choice.least_latency && choice.loads && choice.stores) return {};
    throw Error("--ldlat and --type choose among memory events, and -e names only others",
                "Leave them out, or add -e ldlat-loads or -e ldlat-stores.");
  }
  std::vector<std::string> names;
  for (MemoryEvent& event : choose_memory_events(pmus, choice))
    names.push_back(std::move(event.name));
  return join(names, ",");
}

int list_memory_events(const AccessChoice& choice) {
  for (const MemoryEvent& event : choose_memory_events(PmuCatalog(), choice))
    print(formatted("{:<13}: available as {}\n", event.tag, printable(event.name)));
  return 0;
}

Option spelt_as(Option option, std::string_view names) {
  option.names = names;
  return option;
}

}  // namespace

Command access_record_command(const AccessRecorder& recorder) {
  const std::shared_ptr<AccessRequest> request = recorder.request;
  const auto tagged = std::make_shared<TaggedEvents>();
  Command record = preset_record_command(
      {}, {.name = recorder.name,
           .description = recorder.description,
           .sampled_events =
               [=](const PmuCatalog& pmus, bool has_others) {
                 return name_memory_events(pmus, request->choice, *tagged, has_others);
               },
           .adjust =
               [=](RecordOptions& options) {
                 options.sampling.extra_fields |=
                     PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | weight_field() | request->fields;
               }});
  record.options = without(std::move(record.options), "wall off-cpu off-cpu-thresh");

  Command command = record;
  command.options =
      OptionTable{
          valued("e,event", "EVENT",
                 "list; or ldlat-loads, ldlat-stores, mem-ldst or any other event, such as "
                 "page-faults",
                 [tagged, other = option_named(record.options, "event")](std::string_view word) {
                   if (!tagged->add(word)) other.apply(word);
                 }),
          valued(recorder.latency_option, "CYCLES",
                 "Only loads that took this long (default on Intel: 30)",
                 [request](std::string_view text) {
                   request->choice.least_latency = static_cast<u32>(
                       parse_whole_number(text, 0, std::numeric_limits<u16>::max()));
                 }),
          spelt_as(option_named(record.options, "all-user"), recorder.user_option),
          spelt_as(option_named(record.options, "all-kernel"), recorder.kernel_option)} +
      recorder.options;
  OptionTable others = record.options;
  for (const Option& own : command.options) {
    const Spelling spelling(own.names);
    others = without(std::move(others), spelling.name);
    if (spelling.letter != '\0') others = without_letters(std::move(others), {&spelling.letter, 1});
  }
  command.options = command.options + others;
  command.run = [=, name = std::string(recorder.name)](const Invocation& call) {
    if (tagged->lists) return list_memory_events(request->choice);
    // perf documents "-- RECORD-OPTIONS COMMAND".
    if (!call.operands.empty() && call.operands[0].starts_with('-'))
      return run_command(name, record, call.operands, call.command_line);
    return record.run(call);
  };
  return command;
}

}  // namespace reperf
