#include "output/script/script_fields.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/samples/branches.h"

namespace reperf {
namespace {

struct FieldInfo {
  ScriptField field;
  std::string_view name;
  /// What samples must hold for it, and the option of `record` that adds that.
  u64 needs = 0;
  std::string_view recorded_by;
};

constexpr auto kFields = std::to_array<FieldInfo>({
    {ScriptField::comm, "comm"},
    {ScriptField::pid, "pid", PERF_SAMPLE_TID},
    {ScriptField::tid, "tid", PERF_SAMPLE_TID},
    {ScriptField::cpu, "cpu", PERF_SAMPLE_CPU, "--sample-cpu"},
    {ScriptField::time, "time", PERF_SAMPLE_TIME, "-T"},
    {ScriptField::period, "period"},
    {ScriptField::event, "event"},
    {ScriptField::trace, "trace"},
    {ScriptField::addr, "addr", PERF_SAMPLE_ADDR, "-d"},
    {ScriptField::addr_sym, "addr_sym", PERF_SAMPLE_ADDR, "-d"},
    {ScriptField::data_src, "data_src", PERF_SAMPLE_DATA_SRC, "-d"},
    {ScriptField::weight, "weight", PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {ScriptField::ins_lat, "ins_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {ScriptField::retire_lat, "retire_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {ScriptField::phys_addr, "phys_addr", PERF_SAMPLE_PHYS_ADDR, "--phys-data"},
    {ScriptField::data_page_size, "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size"},
    {ScriptField::code_page_size, "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size"},
    {ScriptField::iregs, "iregs", PERF_SAMPLE_REGS_INTR, "--intr-regs"},
    {ScriptField::uregs, "uregs", PERF_SAMPLE_REGS_USER, "--user-regs"},
    {ScriptField::brstack, "brstack", PERF_SAMPLE_BRANCH_STACK, "-b"},
    {ScriptField::brstacksym, "brstacksym", PERF_SAMPLE_BRANCH_STACK, "-b"},
    {ScriptField::brstackoff, "brstackoff", PERF_SAMPLE_BRANCH_STACK, "-b"},
    {ScriptField::ip, "ip", PERF_SAMPLE_IP},
    {ScriptField::sym, "sym"},
    {ScriptField::symoff, "symoff"},
    {ScriptField::dso, "dso"},
    {ScriptField::dsoff, "dsoff"},
    {ScriptField::srcline, "srcline"},
    {ScriptField::srccode, "srccode", PERF_SAMPLE_IP},
    {ScriptField::insn, "insn", PERF_SAMPLE_IP},
    {ScriptField::insnlen, "insnlen", PERF_SAMPLE_IP},
    {ScriptField::disasm, "disasm", PERF_SAMPLE_IP},
    {ScriptField::brstackinsn, "brstackinsn", PERF_SAMPLE_BRANCH_STACK, "-b"},
    {ScriptField::brstackinsnlen, "brstackinsnlen", PERF_SAMPLE_BRANCH_STACK, "-b"},
    {ScriptField::brstackdisasm, "brstackdisasm", PERF_SAMPLE_BRANCH_STACK, "-b"},
    {ScriptField::brcntr, "brcntr", PERF_SAMPLE_BRANCH_STACK, "-j any,counter"},
    {ScriptField::misc, "misc"},
    {ScriptField::flags, "flags"},
    {ScriptField::tod, "tod", PERF_SAMPLE_TIME, "-T"},
    {ScriptField::cgroup, "cgroup", PERF_SAMPLE_CGROUP, "--all-cgroups"},
    {ScriptField::machine_pid, "machine_pid"},
    {ScriptField::vcpu, "vcpu"},
    {ScriptField::metric, "metric", PERF_SAMPLE_READ, "-e '{cycles,instructions}:S'"},
    {ScriptField::bpf_output, "bpf-output"},
});

constexpr std::string_view kHardwareTraceFields = "callindent synth ipc";

constexpr auto kKindNames = std::to_array<std::string_view>({"hw", "sw", "trace", "raw", "break"});

size_t kind_of(const EventAttr& attr) {
  switch (attr.type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE: return 0;
    case PERF_TYPE_SOFTWARE: return 1;
    case PERF_TYPE_TRACEPOINT: return 2;
    case PERF_TYPE_BREAKPOINT: return 4;
    default: return 3;
  }
}

ScriptField parse_field(std::string_view name) {
  std::vector<std::string> names;
  for (const FieldInfo& info : kFields) {
    if (info.name == name) return info.field;
    names.emplace_back(info.name);
  }
  const std::string choices = formatted("The fields are {}.", join(names, ", "));
  if (is_one_of(name, kHardwareTraceFields)) {
    throw Error(
        formatted("reperf does not have perf's field '{}', which needs hardware trace", name),
        choices);
  }
  throw Error(formatted("unknown field '{}'", printable(name)), suggest(name, names) + choices);
}

FieldSet default_fields(const EventAttr& attr) {
  using enum ScriptField;
  FieldSet fields{comm, tid, cpu, time, event, bpf_output};
  const bool tracepoint = attr.type == PERF_TYPE_TRACEPOINT;
  fields.set(period, !tracepoint);
  fields.set(trace, tracepoint);
  for (const ScriptField field :
       {addr, data_src, weight, ins_lat, phys_addr, data_page_size, code_page_size})
    fields.set(field, attr.type == PERF_TYPE_RAW);
  for (const ScriptField field : {ip, sym, symoff, dso}) {
    fields.set(field, !tracepoint || attr.samples(PERF_SAMPLE_CALLCHAIN));
  }
  return fields;
}

/// The code between two branches ran straight through only if none was left out.
void check_path_is_whole(const RecordedEvent& event) {
  if ((event.attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY) != 0) return;
  throw Error(formatted("samples of '{}' hold only some kinds of branch, so the instructions "
                        "between them are not known",
                        event.name),
              "Use -F brstacksym, or record again with -b.");
}

}  // namespace

bool has_bpf_output(const RecordedEvent& event) {
  return event.attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT) &&
         event.attr.samples(PERF_SAMPLE_RAW) && !event.embeds_sample;
}

void FieldSelection::apply(std::string_view argument) {
  std::span<Choice> affected = choices_;
  if (argument.find(':') != std::string_view::npos) {
    const std::string_view kind = take_until(argument, ':');
    const auto* const known = std::find(kKindNames.begin(), kKindNames.end(), kind);
    if (known == kKindNames.end()) {
      throw Error(formatted("unknown kind of event '{}' in -F", printable(kind)),
                  formatted("The kinds are {}.", join(kKindNames, ", ")));
    }
    affected = affected.subspan(known - kKindNames.begin(), 1);
  } else if (argument.empty()) {
    throw Error("-F names no field",
                "Give a list, as in -F comm,tid,ip,sym, or changes, as in -F +pid.");
  }

  const auto is_change = [](std::string_view word) { return word[0] == '+' || word[0] == '-'; };
  const auto words = split(argument, ", ");
  const bool adjusts = std::any_of(words.begin(), words.end(), is_change);
  if (adjusts && !std::all_of(words.begin(), words.end(), is_change)) {
    throw Error("one -F cannot both list fields and change them with + or -", "Give -F twice.");
  }
  for (Choice& choice : affected) {
    if (!adjusts) choice = {.replaced = true};
    for (const std::string_view word : words) {
      const ScriptField field = parse_field(word.substr(adjusts ? 1 : 0));
      choice.wanted.set(field, word[0] != '-');
      choice.unwanted.set(field, word[0] == '-');
    }
  }
}

FieldSet FieldSelection::fields_for(const RecordedEvent& event) const {
  const Choice& choice = choices_[kind_of(event.attr)];
  FieldSet fields = choice.replaced ? FieldSet{} : default_fields(event.attr);
  for (const FieldInfo& info : kFields) {
    const bool recorded = info.needs == 0 || event.attr.samples(info.needs);
    const bool has_no_samples = event.attr.is_dummy() || (info.needs == PERF_SAMPLE_BRANCH_STACK &&
                                                          may_be_hardware_trace(event.attr));
    if (choice.wanted.has(info.field) && !recorded && !has_no_samples) {
      throw Error(
          formatted("samples of '{}' do not hold the field '{}'", event.name, info.name),
          formatted("Leave it out of -F{}{}.",
                    info.recorded_by.empty() ? "" : ", or record again with ", info.recorded_by));
    }
    const bool wanted = fields.has(info.field) || choice.wanted.has(info.field);
    fields.set(info.field, wanted && recorded && !choice.unwanted.has(info.field));
  }
  if (!has_bpf_output(event)) fields.set(ScriptField::bpf_output, false);
  if (fields.has_any(kPathFields) && !event.attr.is_dummy()) check_path_is_whole(event);
  return fields;
}

}  // namespace reperf
