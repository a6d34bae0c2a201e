#include "analysis/keys/address_labels.h"
#include "analysis/keys/keys.h"
#include "analysis/keys/vm_labels.h"
#include "analysis/profile/core_kinds.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/samples/wall_samples.h"
#include "reading/samples/sample_reader.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {
namespace {

constexpr size_t kIdWidth = 7;
constexpr size_t kAddressDigits = 16;

u64 pack_pair(auto high, auto low) {
  return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low);
}
u32 high_half(u64 packed) { return static_cast<u32>(packed >> 32); }
i32 low_half(u64 packed) { return static_cast<i32>(packed); }

/// A thread without a name is shown by its id.
u64 pack_comm(const TaskView& task) {
  return pack_pair(task.comm, task.comm == CommId::none ? task.tid : Tid::none);
}

Label describe_comm(const Session& session, u64 packed) {
  return {.text = session.history().label(CommId{high_half(packed)}, Tid{low_half(packed)})};
}

/// Marks a packed CommandLineId. No CommId reaches this bit.
constexpr u64 kKnownLine = u64{1} << 63;

/// A thread that changed its name is one row, under its last name.
Label id_and_last_name(const Session& session, u64 packed) {
  const Tid tid{low_half(packed)};
  const TaskHistory& history = session.history();
  return {raw(tid), history.label(history.view(Pid::none, tid, kEndOfTime).comm, tid)};
}

/// The kernel gives no process id for a thread that is far into its exit.
Pid process_of(const SampleReader& reader) {
  const Sample& sample = reader.head();
  return sample.pid != Pid::none ? sample.pid : reader.session().history().process_of(sample.tid);
}

std::strong_ordering by_number(const KeyValue& a, const KeyValue& b) {
  return a.number <=> b.number;
}

void print_id_and_name(const KeyCell& cell, const KeyValue& value) {
  cell.out.decimal(value.number, kIdWidth);
  cell.out.put(':');
  cell.name(value.text);
}

bool is_unnamed_part(const KeyValue& symbol) {
  return symbol.text.empty() && static_cast<u64>(symbol.number) == Place::kAnywhere;
}

std::string spell_symbol(const KeyValue& value) {
  if (is_unnamed_part(value)) return unnamed_part(*value.binary);
  return value.text.empty() ? prefixed_hex(value.number) : std::string(value.text);
}

/// A synthetic frame has no binary to tell its level, so the low bits of its number have its kind.
constexpr u64 kKindValues = 8;

KeyValue symbol_at(const Profile& profile, const Place& place) {
  const u64 identity = place.is_synthetic() ? place.offset * kKindValues + raw(profile.kind(place))
                       : place.named()      ? raw(place.symbol)
                                            : place.offset;
  return {static_cast<i64>(identity), profile.name(place), profile.binary(place)};
}

char symbol_letter(const KeyValue& symbol) {
  if (symbol.binary != nullptr) return mode_letter(symbol.binary);
  const auto kind = static_cast<CodeKind>(static_cast<u64>(symbol.number) % kKindValues);
  return kind == CodeKind::kernel ? 'k' : kind == CodeKind::guest ? 'g' : '.';
}

void print_symbol(const KeyCell& cell, const KeyValue& value) {
  cell.out.put('[');
  cell.out.put(symbol_letter(value));
  cell.out.put("] ");
  if (!value.text.empty()) return cell.name(value.text);
  if (is_unnamed_part(value)) return cell.name(spell_symbol(value));
  if (value.number != 0) cell.out.put("0x");
  cell.out.hex(value.number, kAddressDigits, '0');
}

std::string_view source_file(const Profile& profile, const Place& place) {
  const SourceDetail* source = profile.source(place);
  return source != nullptr && !source->file.empty()
             ? profile.binary(place)->shown_path(source->file)
             : "??";
}

std::string spell_line(const KeyValue& value) {
  return formatted("{}:{}", value.text, value.number);
}

Label describe_comm_without_digits(const Session& session, u64 packed) {
  Label label;
  bool in_number = false;
  for (const char c : describe_comm(session, packed).text) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit) label.text += c;
    if (!std::exchange(in_number, is_digit) && is_digit) label.text += "<N>";
  }
  return label;
}

u64 read_socket(SampleReader& reader, const SortKeys&) {
  const std::vector<CpuPlace>& places = reader.session().recording().features.cpu_places;
  const auto cpu = static_cast<size_t>(raw(reader.head().cpu));
  return static_cast<u64>(cpu < places.size() ? places[cpu].socket : -1);
}

u64 read_mapping_size(SampleReader& reader, const SortKeys&) {
  const Sample& sample = reader.head();
  if (sample.mode != CpuMode::user) return reader.self().binary->identity().length;
  const Region* region =
      find_region(reader.task().user_regions, sample.ip, {sample.time, kEndOfTime.position});
  return region != nullptr ? region->end - region->start : 0;
}

void print_size(const KeyCell& cell, const KeyValue& value) {
  value.number == 0 ? cell.out.right("unknown", cell.width)
                    : cell.out.decimal(value.number, cell.width);
}

/// Microseconds, unless all digits are asked for or two values would look alike.
template <bool AllDigits>
void print_time(const KeyCell& cell, const KeyValue& value) {
  const auto time = static_cast<u64>(value.number);
  const u64 nanos = time % kNanosPerSecond;
  cell.out.decimal(time / kNanosPerSecond);
  cell.out.put('.');
  !AllDigits&& nanos % 1000 == 0 ? cell.out.decimal(nanos / 1000, 6, '0')
                                 : cell.out.decimal(nanos, 9, '0');
}

constexpr std::array kKeys{
    Key{.name = "comm",
        .heading = "Command",
        .read = [](SampleReader& reader, const SortKeys&) { return pack_comm(reader.task()); },
        .describe = describe_comm,
        .text_field = "comm",
        .is_of_thread = true},
    Key{.name = "pid",
        .heading = "    Pid:Command",
        // Beside the key comm, each row has the name that the thread had then.
        .read =
            [](SampleReader& reader, const SortKeys& keys) {
              return pack_pair(keys.has(kCommKey) ? raw(reader.task().comm) + 1 : 0,
                               reader.head().tid);
            },
        .describe =
            [](const Session& session, u64 packed) {
              if (high_half(packed) == 0) return id_and_last_name(session, packed);
              return Label{low_half(packed), session.history().label(CommId{high_half(packed) - 1},
                                                                     Tid{low_half(packed)})};
            },
        .compare = by_number,
        .print = print_id_and_name,
        .text_field = "comm",
        .number_field = "tid",
        .is_of_thread = true},
    Key{.name = "dso",
        .heading = "Shared Object",
        .of_place = [](const Profile& profile,
                       const Place& place) { return KeyValue{.text = profile.module_name(place)}; },
        .text_field = "dso"},
    Key{.name = "symbol",
        .heading = "Symbol",
        .of_place = symbol_at,
        .grain = Grain::function,
        .compare =
            [](const KeyValue& a, const KeyValue& b) {
              return std::pair(a.text.empty(), a.text) <=> std::pair(b.text.empty(), b.text);
            },
        .print = print_symbol,
        .measure =
            [](const KeyValue& value) {
              if (is_unnamed_part(value)) return 4 + spell_symbol(value).size();
              return 4 + (value.text.empty() ? 2 + kAddressDigits : value.text.size());
            },
        .text_field = "symbol",
        .spell = spell_symbol},
    Key{.name = "cpu",
        .heading = "CPU",
        .read = [](SampleReader& reader,
                   const SortKeys&) { return static_cast<u64>(raw(reader.head().cpu)); },
        .describe = describe_number,
        .needs = PERF_SAMPLE_CPU,
        .print =
            [](const KeyCell& cell, const KeyValue& value) {
              value.number < 0
                  ? cell.out.put("-001")
                  : cell.out.decimal(value.number, cell.width == 0 ? 3 : cell.width, '0');
            },
        .measure = [](const KeyValue&) { return size_t{0}; },
        .number_field = "cpu"},
    Key{.name = "cgroup",
        .heading = "Cgroup",
        .read = [](SampleReader& reader, const SortKeys&) { return reader.whole().cgroup; },
        .describe =
            [](const Session& session, u64 id) {
              const TaskHistory& history = session.history();
              return Label{.text = std::string(history.name(history.cgroup(id)))};
            },
        .needs = PERF_SAMPLE_CGROUP,
        .tells = "which cgroup its samples are from",
        .recorded_by = "--all-cgroups",
        .print =
            [](const KeyCell& cell, const KeyValue& value) {
              cell.name(value.text.empty() ? "unknown" : value.text);
            },
        .text_field = "cgroup"},
    Key{.name = "srcline",
        .heading = "Source:Line",
        .of_place =
            [](const Profile& profile, const Place& place) {
              const SourceDetail* source = profile.source(place);
              return KeyValue{source != nullptr ? source->line : 0, source_file(profile, place)};
            },
        .grain = Grain::line,
        .compare = [](const KeyValue& a,
                      const KeyValue& b) { return spell_line(a) <=> spell_line(b); },
        .print = [](const KeyCell& cell, const KeyValue& value) { cell.name(spell_line(value)); },
        .text_field = "srcline",
        .spell = spell_line},
    Key{.name = "srcfile",
        .heading = "Source File",
        .of_place =
            [](const Profile& profile, const Place& place) {
              return KeyValue{.text = source_file(profile, place)};
            },
        .grain = Grain::file,
        .text_field = "srcfile"},
    Key{.name = "tgid",
        .heading = "   Tgid:Command",
        .read = [](SampleReader& reader,
                   const SortKeys&) { return pack_pair(0, process_of(reader)); },
        .describe = id_and_last_name,
        .compare = by_number,
        .print = print_id_and_name,
        .text_field = "process",
        .number_field = "pid"},
    Key{.name = "symbol_size",
        .heading = "Symbol size",
        .of_place =
            [](const Profile& profile, const Place& place) {
              if (!place.named() || place.is_synthetic()) return KeyValue{};
              return KeyValue{profile.function(place).extent().size};
            },
        .grain = Grain::function,
        .print = print_size,
        .number_field = "symbol_size"},
    Key{.name = "time",
        .heading = "Time        ",
        .read =
            [](SampleReader& reader, const SortKeys& keys) {
              return raw(reader.head().time) / keys.time_quantum * keys.time_quantum;
            },
        .describe = describe_number,
        .needs = PERF_SAMPLE_TIME,
        .tells = "when its samples were taken",
        .recorded_by = "-T",
        .print = print_time<false>,
        .number_field = "time_ns"},
    Key{.name = "cmdline",
        .heading = "Command Line",
        // Where it is unknown, the thread's name stands in for it.
        .read =
            [](SampleReader& reader, const SortKeys&) {
              const CommandLineId line = reader.task().command_line;
              return line != CommandLineId::none ? kKnownLine | raw(line)
                                                 : pack_comm(reader.task());
            },
        .describe =
            [](const Session& session, u64 packed) {
              if ((packed & kKnownLine) == 0) return describe_comm(session, packed);
              return Label{.text = session.history().name(CommandLineId{static_cast<u32>(packed)})};
            },
        .text_field = "cmdline"},
    Key{.name = "state",
        .heading = "State",
        .read =
            [](SampleReader& reader, const SortKeys&) {
              return u64{raw(state_of(reader.event(), reader.head().ip))};
            },
        .describe =
            [](const Session&, u64 state) {
              return Label{static_cast<i64>(state),
                           std::string(state_name(static_cast<ThreadState>(state)))};
            },
        .text_field = "state"},
    Key{.name = "vm",
        .heading = "VM",
        .read = [](SampleReader& reader,
                   const SortKeys&) { return pack_pair(0, process_of(reader)); },
        .describe = [](const Session& session,
                       u64 packed) { return vm_label(session.history(), Pid{low_half(packed)}); },
        .settles_late = true,
        .text_field = "vm",
        .number_field = "vm_pid",
        .spell = bare_vm_name},
    Key{.name = "vcpu",
        .heading = "vCPU",
        .read = [](SampleReader& reader,
                   const SortKeys&) { return pack_pair(process_of(reader), reader.head().tid); },
        .describe =
            [](const Session& session, u64 packed) {
              return vcpu_label(session.history(), Pid{low_half(packed >> 32)},
                                Tid{low_half(packed)});
            },
        .settles_late = true,
        .compare =
            [](const KeyValue& a, const KeyValue& b) {
              return std::tie(a.number, a.text) <=> std::tie(b.number, b.text);
            },
        .text_field = "vcpu"},
    Key{.name = "pmu",
        .heading = "PMU",
        .read = [](SampleReader& reader,
                   const SortKeys&) { return u64{raw(reader.event().index)}; },
        .describe =
            [](const Session& session, u64 event) {
              const std::string_view pmu =
                  pmu_in_name(session.recording().events[EventIndex{static_cast<u32>(event)}].name);
              return Label{.text = std::string(pmu.empty() ? "any" : pmu)};
            },
        .text_field = "pmu"},
    text_key(
        {.name = "comm_nodigit",
         .heading = "CommandNoDigit",
         .read = [](SampleReader& reader, const SortKeys&) { return pack_comm(reader.task()); },
         .describe = describe_comm_without_digits}),
    Key{.name = "socket",
        .heading = "Socket",
        .read = read_socket,
        .describe = describe_number,
        .needs = PERF_SAMPLE_CPU,
        .print =
            [](const KeyCell& cell, const KeyValue& value) {
              value.number < 0 ? cell.out.put("-001") : cell.out.decimal(value.number, 3, '0');
            },
        .aligns_right = true,
        .number_field = "socket"},
    Key{.name = "dso_size",
        .heading = "DSO size",
        .read = read_mapping_size,
        .describe = describe_number,
        .print = print_size,
        .number_field = "dso_size"},
};

consteval const Key& key_named(const char* name) noexcept {
  return *std::ranges::find(kKeys, std::string_view(name), &Key::name);
}

}  // namespace

std::span<const Key> key_table() { return kKeys; }

constinit const Key& kCommKey = key_named("comm");
constinit const Key& kCommandLineKey = key_named("cmdline");
constinit const Key& kThreadKey = key_named("pid");
constinit const Key& kProcessKey = key_named("tgid");
constinit const Key& kBinaryKey = key_named("dso");
constinit const Key& kSymbolKey = key_named("symbol");
constinit const Key& kStateKey = key_named("state");
constinit const Key& kPmuKey = key_named("pmu");
constinit const Key& kVmKey = key_named("vm");
constinit const Key& kVcpuKey = key_named("vcpu");
constinit const Key& kTimeKey = key_named("time");
constinit const Key& kBinarySizeKey = key_named("dso_size");

constexpr Key kBinaryPathKey = [] {
  Key key = key_named("dso");
  key.of_place = [](const Profile& profile, const Place& place) {
    return KeyValue{.text = place.is_synthetic()
                                ? profile.module_name(place)
                                : std::string_view(profile.binary(place)->long_name())};
  };
  return key;
}();

constexpr Key kNanosecondTimeKey = [] {
  Key key = key_named("time");
  key.heading = "Time            ";
  key.print = print_time<true>;
  return key;
}();

}  // namespace reperf
