#include "output/records/dump_text.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/records/record_text.h"
#include "output/script/fields/sample_details.h"
#include "output/text/worker_buffers.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

constexpr size_t kBytesPerLine = 16;

void write_bytes(TextBuffer& out, Bytes bytes) {
  out.put(formatted(".\n. ... raw event: size {} bytes\n", bytes.size()));
  for (size_t offset = 0; offset < bytes.size(); offset += kBytesPerLine) {
    const Bytes line = bytes.subspan(offset, std::min(kBytesPerLine, bytes.size() - offset));
    out.put(".  ");
    out.hex(offset, 4, '0');
    out.put(": ");
    write_spaced_hex(out, line);
    out.repeat(' ', 2 + 3 * (kBytesPerLine - line.size()));
    for (const char byte : line) out.put(byte >= ' ' && byte <= '~' ? byte : '.');
    out.pad_from(out.size() - line.size(), kBytesPerLine);
    out.put('\n');
  }
  out.put('\n');
}

void write_arrays(TextBuffer& out, const EventAttr& attr, const Sample& sample, ByteOrder order) {
  if (attr.samples(PERF_SAMPLE_CALLCHAIN))
    out.put(formatted("... FP chain: nr:{}\n", sample.callchain.size()));
  for (size_t i = 0; i < sample.callchain.size(); ++i)
    out.put(formatted("..... {:2}: {:016x}\n", i, sample.callchain[i]));
  if (attr.samples(PERF_SAMPLE_BRANCH_STACK))
    out.put(formatted("... branch stack: nr:{}\n", sample.branches.size() / kWordsPerBranch));
  for (size_t i = 0; i < sample.branches.size(); i += kWordsPerBranch) {
    out.put(formatted("..... {:2}: {:016x} -> {:016x} ", i / kWordsPerBranch, sample.branches[i],
                      sample.branches[i + 1]));
    write_branch_flags(out, {sample.branches[i + 2], order});
    out.put('\n');
  }
  if (!sample.branch_counters.empty())
    out.put(formatted("... branch stack counters: nr:{}\n", sample.branch_counters.size()));
  for (size_t i = 0; i < sample.branch_counters.size(); ++i)
    out.put(formatted("..... {:2}: {:016x}\n", i, sample.branch_counters[i]));
  if (attr.samples(PERF_SAMPLE_READ)) out.put("... sample_read:\n");
  for (size_t i = 0; i < sample.counters.size(); ++i) {
    out.put(formatted("..... id {:016x}, value {:016x}\n", raw(sample.counters[i].id),
                      sample.counters[i].value));
  }
}

void write_scalars(TextBuffer& out, const EventAttr& attr, const Sample& sample) {
  const auto line = [&](u64 field, const std::string& text) {
    if (attr.samples(field)) out.put(text + '\n');
  };
  line(PERF_SAMPLE_STACK_USER, formatted("... ustack: size {}", sample.user_stack_used));
  line(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, formatted("... weight: {}", sample.weight));
  line(PERF_SAMPLE_DATA_SRC, formatted(" . data_src: {:#x}", sample.data_src));
  line(PERF_SAMPLE_PHYS_ADDR, formatted(" .. phys_addr: {:#x}", sample.phys_addr));
  line(PERF_SAMPLE_DATA_PAGE_SIZE, formatted(" .. data page size: {}", sample.data_page_size));
  line(PERF_SAMPLE_CODE_PAGE_SIZE, formatted(" .. code page size: {}", sample.code_page_size));
  line(PERF_SAMPLE_TRANSACTION, formatted("... transaction: {:x}", sample.transaction));
  line(PERF_SAMPLE_CGROUP, formatted(" .. cgroup: {}", sample.cgroup));
  line(PERF_SAMPLE_AUX, formatted("... aux: size {}", sample.aux.size()));
}

class Dumper {
 public:
  Dumper(SampleReader& reader, TextBuffer& out)
      : session_(reader.session()),
        reader_(reader),
        out_(out),
        registers_(register_names(session_.recording().features.arch)) {}

  void write(const TimedRecord& timed) {
    const Record record = session_.record(timed);
    out_.put(formatted("\n{:#x}@{} [{:#x}]: event: {}\n", raw(timed.moment.position),
                       session_.recording().name, record.size(), raw(record.type)));
    write_bytes(out_, record.bytes());
    Stamp stamp;
    const bool is_sample = record.type == RecordType::sample && timed.event != nullptr;
    if (is_sample) {
      reader_.seek(timed);
      stamp = reader_.head();
    } else if (timed.event != nullptr) {
      stamp = session_.recording().events.stamp_of(record);
    }
    if (stamp.cpu != Cpu::any) out_.put(formatted("{} ", raw(stamp.cpu)));
    out_.put(formatted("{} {:#x} [{:#x}]: ", raw(stamp.time), raw(timed.moment.position),
                       record.size()));
    is_sample ? write_sample(record) : out_.put(describe_record(record) + '\n');
  }

 private:
  void write_sample(const Record& record) {
    const EventAttr& attr = reader_.attr();
    const Sample& sample = reader_.whole();
    out_.put(formatted("PERF_RECORD_SAMPLE(IP, {:#x}): {}/{}: {} period: {} addr: {}\n",
                       record.misc, raw(sample.pid), raw(sample.tid), prefixed_hex(raw(sample.ip)),
                       sample.period, prefixed_hex(raw(sample.addr))));
    write_arrays(out_, attr, sample, record.order);
    write_register_line("user", sample.user_regs, attr.sample_regs_user);
    write_register_line("intr", sample.interrupt_regs, attr.sample_regs_intr);
    write_scalars(out_, attr, sample);

    out_.put(formatted(" ... thread: {}:{}\n ...... dso: {}\n", reader_.comm(), raw(sample.tid),
                       reader_.self().binary->long_name()));
  }

  void write_register_line(std::string_view kind, const Registers& registers, u64 mask) {
    if (registers.values.empty()) return;
    out_.put(formatted("... {} regs:", kind));
    write_registers(out_, registers, mask, registers_);
    out_.put('\n');
  }

  const Session& session_;
  SampleReader& reader_;
  TextBuffer& out_;
  std::vector<std::string> registers_;
};

}  // namespace

void write_dump(const Sink& sink, Session& session) {
  const SampleFilter everything;
  SampleReaders readers(session, everything, {});
  WorkerBuffers buffers(session.jobs());
  const auto visit = [&](std::span<const TimedRecord> records, unsigned worker) {
    readers[worker].start_run(Naming::none);
    Dumper dumper(readers[worker], buffers[worker]);
    for (const TimedRecord& timed : records) session.guarded(timed, [&] { dumper.write(timed); });
  };
  session.visit_in_file_order(
      {[] {}, visit, [&](unsigned worker) { buffers[worker].flush_to(sink); }});
}

}  // namespace reperf
