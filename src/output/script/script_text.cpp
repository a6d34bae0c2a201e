#include "output/script/script_text.h"

#include "analysis/counts/sampled_metrics.h"
#include "base/strings/formatted.h"
#include "format/records/samples/data_source.h"
#include "output/records/record_text.h"
#include "output/script/fields/branch_text.h"
#include "output/script/fields/code_text.h"
#include "output/script/fields/line_start.h"
#include "output/script/fields/sample_details.h"
#include "reading/samples/kernel_namer.h"

namespace reperf {
namespace {

using enum ScriptField;

constexpr size_t kAddressWidth = 16;
/// The column says what kind of branch a sample is, which only hardware trace knows.
constexpr size_t kFlagsWidth = 24;
/// What most listings lack, so that one test passes them all by.
constexpr FieldSet kFieldsAfterLocation{iregs,      uregs,       brstack,        brstacksym,
                                        brstackoff, bpf_output,  insn,           insnlen,
                                        disasm,     brstackinsn, brstackinsnlen, brstackdisasm,
                                        brcntr,     phys_addr,   data_page_size, code_page_size};

constexpr FieldSet kAccessFields{addr, addr_sym, data_src, weight, ins_lat, retire_lat};

/// Of these, the `addr` field is an address whose name is worth showing.
bool is_page_fault(const EventAttr& attr) {
  return attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) ||
         attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
         attr.is(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/// The thread that a record is about, if it names one.
std::optional<Task> task_of(const Record& record) {
  const auto ids = [](const auto& decoded) { return Task{decoded.pid, decoded.tid}; };
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2: return ids(decode_mmap(record));
    case RecordType::comm: return ids(decode_comm(record));
    case RecordType::fork:
    case RecordType::exit: return ids(decode_task(record));
    default: return std::nullopt;
  }
}

/// Writes one worker's runs of records. It is aligned so that no two share a cache line.
class alignas(64) ScriptWriter {
 public:
  ScriptWriter(SampleReader& reader, const ScriptOptions& options, const ScriptFormats& formats,
               CodeCatalog& code, bool by_event)
      : session_(reader.session()),
        reader_(reader),
        options_(options),
        formats_(formats),
        by_event_(by_event),
        cuts_chains_(!options.last_functions.empty() || !options.merges_chains),
        start_(out_, session_, options),
        frames_(out_, options.show_kernel_path),
        branches_(out_, frames_, session_.recording().header.order),
        code_(out_, reader, frames_, code) {}

  MarkedText& text() { return out_; }

  void write(std::span<const TimedRecord> records, Naming naming) {
    reader_.start_run(naming);
    naming_ = naming;
    if (std::exchange(batch_, session_.batch_number()) != session_.batch_number())
      frames_.forget_lines();
    addresses_.reset();
    run_ = records;
    for (const TimedRecord& timed : records) {
      const auto index = static_cast<size_t>(&timed - records.data());
      if (index % SampleReader::kMostPrefetched == 0 && naming == Naming::at_once)
        reader_.prefetch_names(records.subspan(index));
      const Record record = session_.record(timed);
      if (record.type == RecordType::sample && timed.event != nullptr) [[likely]] {
        if (reader_.seek(timed) && reader_.is_wanted() && options_.addresses.accepts(reader_))
          write_sample(timed);
      } else if (options_.shows(record.type)) {
        if (by_event_) out_.mark_record();
        session_.guarded(timed, [&] { write_record(timed, record); });
      }
    }
  }

 private:
  /// Unlike the reader's, this resolver names only on request, and serves any record.
  Resolver& addresses_at(const TimedRecord& timed, const Stamp& stamp) {
    if (!addresses_) {
      addresses_.emplace(session_.history(), session_.binaries(),
                         naming_ == Naming::none ? Naming::none : Naming::on_request);
    }
    addresses_->enter(stamp.pid, stamp.tid, timed.moment);
    return *addresses_;
  }

  [[gnu::flatten]] void write_sample(const TimedRecord& timed) {
    const EventFormat& format = formats_[reader_.event().index];
    const FieldSet fields = format.fields;
    if (fields.empty()) return;
    if (by_event_) out_.mark_sample(reader_.event().index);
    const Sample& sample = reader_.whole();
    start_.write(format, timed, reader_.task(), sample);
    if (fields.has(period)) {
      out_.decimal(sample.period, 10);
      out_.put(' ');
    }
    if (fields.has(event)) out_.put(format.label);
    if (fields.has(flags)) out_.repeat(' ', kFlagsWidth);
    if (format.printer != nullptr && !sample.raw_data.empty())
      format.printer->write(out_, sample.raw_data, kernel_namer_);
    if (fields.has_any(kAccessFields)) write_memory_access(fields, reader_.attr(), sample);
    if (fields.has(cgroup)) write_cgroup(sample.cgroup);
    write_location(format, sample);
    if (fields.has_any(kFieldsAfterLocation)) write_after_location(format, timed, sample);
    out_.put('\n');
    if (fields.has(srccode)) code_.write_source_text(reader_.self());
    if (fields.has(metric)) write_metrics(format, timed);
  }

  [[gnu::noinline]] void write_after_location(const EventFormat& format, const TimedRecord& timed,
                                              const Sample& sample) {
    const FieldSet fields = format.fields;
    const EventAttr& attr = reader_.attr();
    if (fields.has(iregs))
      write_registers(out_, sample.interrupt_regs, attr.sample_regs_intr,
                      formats_.register_names());
    if (fields.has(uregs))
      write_registers(out_, sample.user_regs, attr.sample_regs_user, formats_.register_names());
    if (fields.has_any({brstack, brstacksym, brstackoff}) && !sample.branches.empty())
      branches_.write(fields, sample, addresses_at(timed, sample));
    if (fields.has(bpf_output)) write_bpf_output(out_, sample.raw_data);
    if (fields.has_any({insn, insnlen, disasm})) code_.write_sampled_instruction(fields);
    if (fields.has_any(kPathFields))
      code_.write_path(fields, format.counters, options_.most_blocks);
    if (fields.has(phys_addr)) out_.hex(sample.phys_addr, kAddressWidth);
    if (fields.has(data_page_size)) write_page_size(sample.data_page_size);
    if (fields.has(code_page_size)) write_page_size(sample.code_page_size);
  }

  /// One record comes once for each counter of its group that grew. Metrics follow the last.
  [[gnu::noinline]] void write_metrics(const EventFormat& format, const TimedRecord& timed) {
    const auto end = static_cast<size_t>(&timed - run_.data()) + 1;
    if (end < run_.size() && run_[end].start == timed.start) return;
    size_t first = end - 1;
    while (first > 0 && run_[first - 1].start == timed.start) --first;
    for (const RowMetric& figure : metrics_of_group(run_.subspan(first, end - first))) {
      start_.write(format, timed, reader_.task(), reader_.head());
      out_.put(formatted("\tmetric: {:>{}.{}f}{} {}\n", figure.value, figure.decimals != 2 ? 8 : 7,
                         figure.decimals, figure.is_percentage ? "%" : "", figure.unit));
    }
  }

  [[gnu::noinline]] void write_record(const TimedRecord& timed, const Record& record) {
    if (record.type == RecordType::finished_round) return out_.put(describe_record(record) + '\n');
    if (timed.event == nullptr) return;
    const Stamp stamp = session_.recording().events.stamp_of(record);
    const Task about = task_of(record).value_or(Task{stamp.pid, stamp.tid});
    const TaskView task = session_.history().view(about.pid, about.tid, timed.moment);
    if (!options_.filter.cpus.empty() && !contains(options_.filter.cpus, stamp.cpu)) return;
    if (record.type == RecordType::callchain_deferred)
      return write_deferred_chain(timed, task, stamp);
    const std::string text = describe_record(record, [&](Address address) {
      const Frame frame = addresses_at(timed, stamp).resolve(CpuMode::kernel, address);
      return frame.named() ? formatted("{}+{:#x}", frame.name(), frame.symbol_offset) : "";
    });
    start_.write(formats_[timed.event->index], timed, task, stamp);
    out_.put(text);
    out_.put('\n');
  }

  void write_deferred_chain(const TimedRecord& timed, const TaskView& task, const Stamp& stamp) {
    const EventFormat& format = formats_[timed.event->index];
    const DeferredCallchain chain = decode_deferred_callchain(session_.record(timed));
    if (!format.chained || !options_.filter.covers(stamp) ||
        !FilterMatcher(options_.filter, session_.history()).accepts(task))
      return;
    start_.write(format, timed, task, stamp);
    out_.put(formatted("DEFERRED CALLCHAIN [cookie: {:x}]\n", chain.cookie));
    Resolver& addresses = addresses_at(timed, stamp);
    const size_t count = std::min<size_t>(chain.addresses.size(),
                                          options_.chains.max_stack.value_or(kDefaultMaxStack));
    for (size_t index = 0; index < count; ++index) {
      const Address address{chain.addresses[index]};
      Frame frame = index == 0 ? addresses.resolve(CpuMode::user, address)
                               : addresses.resolve_caller(CpuMode::user, address,
                                                          Address{chain.addresses[index - 1]});
      addresses.name(frame);
      write_frame(format.fields, frame);
      if (ends_chain(frame)) break;
    }
    out_.put('\n');
  }

  [[gnu::noinline]] void write_memory_access(FieldSet fields, const EventAttr& attr,
                                             const Sample& sample) {
    if (fields.has(addr)) out_.hex(raw(sample.addr), kAddressWidth);
    if (fields.has(addr_sym)) {
      frames_.write_names({sym, symoff, dso}, reader_.data());
    } else if (fields.has(addr) && fields.has_any({sym, dso, dsoff}) && is_page_fault(attr)) {
      frames_.write_names(fields, reader_.data());
    }
    if (fields.has(data_src)) {
      out_.hex(sample.data_src, kAddressWidth);
      out_.put(' ');
      std::string& text = source_texts_[sample.data_src];
      if (text.empty()) text = describe_data_source(sample.data_src);
      out_.put(text);
    }
    if (!attr.samples(kWeightFields)) return;
    const Latencies latencies(attr, sample.weight);
    if (fields.has(weight)) out_.decimal(latencies.access, kAddressWidth);
    if (fields.has(ins_lat)) out_.decimal(latencies.instruction, kAddressWidth);
    if (fields.has(retire_lat)) out_.decimal(latencies.retirement, kAddressWidth);
  }

  [[gnu::noinline]] void write_cgroup(u64 id) {
    const CgroupId path = session_.history().cgroup(id);
    out_.put(' ');
    out_.put(path != CgroupId::none ? session_.history().name(path) : "unknown");
  }

  void write_page_size(u64 bytes) {
    out_.put(' ');
    out_.put(page_size_name(bytes));
  }

  void write_location(const EventFormat& format, const Sample& sample) {
    if (format.chained) {
      out_.put('\n');
      // The kernel leaves a guest's chain empty, without even the sampled address.
      if (is_guest(sample.mode) && sample.callchain.empty())
        write_frame(format.fields, reader_.named_self());
      if (cuts_chains_) [[unlikely]]
        return write_cut_chain(format.fields, sample);
      reader_.for_each_frame([&](const Frame& frame) { write_frame(format.fields, frame); });
    } else if (format.fields.has(ip)) {
      const Frame& frame = reader_.self();
      out_.put(' ');
      out_.hex(raw(sample.ip), kAddressWidth);
      frames_.write_names(format.fields, frame);
      if (format.fields.has(srcline))
        frames_.write_source_line("\n  ", frame, reader_.sources_of(frame));
    }
  }

  [[nodiscard]] bool ends_chain(const Frame& frame) const {
    return frame.named() && options_.last_functions.contains(frame.name());
  }

  [[gnu::noinline]] void write_cut_chain(FieldSet fields, const Sample& sample) {
    const auto cookie = options_.merges_chains ? std::nullopt : sample.deferral_cookie;
    bool ended = false;
    reader_.for_each_frame([&](const Frame& frame) {
      if (ended || (cookie && frame.binary->identity().mode == CpuMode::user)) return;
      write_frame(fields, frame);
      ended = ends_chain(frame);
    });
    if (!cookie || ended) return;
    out_.put(formatted("\t{:16x}{}{}\n", *cookie, fields.has(sym) ? " (cookie)" : "",
                       fields.has_any({dso, dsoff}) ? " ([unknown])" : ""));
  }

  [[gnu::always_inline]] void write_frame(FieldSet fields, const Frame& frame) {
    if (options_.chains.expands(frame) || fields.has(srcline)) [[unlikely]]
      return write_with_sources(fields, frame);
    frames_.write_chain_line(fields, frame);
  }

  [[gnu::noinline]] void write_with_sources(FieldSet fields, Frame frame) {
    std::span<const SourceFrame> sources = reader_.sources_of(frame);
    for (; sources.size() > 1 && options_.chains.expands(frame); sources = sources.subspan(1)) {
      frames_.write_chain_address(frame);
      if (fields.has(sym)) {
        out_.put(' ');
        write_function(out_, sources[0].function, frame, fields.has(symoff));
      }
      if (fields.has(srcline)) frames_.write_source_line("\n  ", frame, sources);
      out_.put(" (inlined)\n");
    }
    frames_.write_chain_address(frame);
    frames_.write_names(fields, frame);
    if (fields.has(srcline)) frames_.write_source_line("\n  ", frame, sources);
    out_.put('\n');
  }

  const Session& session_;
  SampleReader& reader_;
  const ScriptOptions& options_;
  const ScriptFormats& formats_;
  bool by_event_;
  bool cuts_chains_;

  MarkedText out_;
  LineStartWriter start_;
  FrameWriter frames_;
  BranchWriter branches_;
  CodeWriter code_;

  std::span<const TimedRecord> run_;
  Naming naming_ = Naming::none;
  u64 batch_ = 0;
  std::optional<Resolver> addresses_;
  /// A processor reports few distinct data sources.
  absl::flat_hash_map<u64, std::string> source_texts_;
  KernelNamer kernel_namer_ = kernel_namer_for(reader_);
};

}  // namespace

std::vector<std::string> write_script(const Sink& sink, Session& session,
                                      const ScriptOptions& options, const EventSink& by_event) {
  const Recording& recording = session.recording();
  SampleReaders readers(session, options.filter, options.chains);
  ScriptFormats formats;
  formats.update(recording, options.fields, options.call_chains);
  CodeCatalog code(options.shows_any({disasm, brstackdisasm}, recording.events));
  std::deque<ScriptWriter> writers;
  for (unsigned worker = 0; worker < session.jobs(); ++worker)
    writers.emplace_back(readers[worker], options, formats, code, static_cast<bool>(by_event));
  LineSequencer sequencer(sink, by_event, options.time_base, options.nanoseconds);
  if (options.shows_any({brcntr}, recording.events)) sink(describe_branch_counters(recording));

  Naming naming = Naming::none;
  const auto prepare = [&] {
    formats.update(recording, options.fields, options.call_chains);
    // A tracepoint's text may name kernel functions.
    if (options.needs_symbols(recording.events) || options.shows_any({trace}, recording.events))
      naming = Naming::at_once;
  };
  const OrderedVisit visit{
      .prepare = prepare,
      .visit = [&](std::span<const TimedRecord> records,
                   unsigned worker) { writers[worker].write(records, naming); },
      .finish = [&](unsigned worker) { sequencer.finish(writers[worker].text()); },
      .keeps_stamps_of_losses = true,
      .splits_counters = true};
  options.show_round_events ? session.visit_in_file_order(visit)
                            : session.visit_in_time_order(visit);
  return code.warnings();
}

}  // namespace reperf
