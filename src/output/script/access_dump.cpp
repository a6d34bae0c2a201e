#include "output/script/access_dump.h"

#include "base/strings/formatted.h"
#include "base/strings/spreadsheet.h"
#include "format/records/samples/data_source.h"
#include "output/text/worker_buffers.h"

namespace reperf {
namespace {

void write_dumped_access(TextBuffer& out, SampleReader& reader, const AccessDumpStyle& style) {
  const Sample& sample = reader.whole();
  const auto write_number = [&](auto number) {
    out.decimal(number);
    out.put(style.separator);
  };
  const auto write_hex = [&](u64 number, size_t digits) {
    out.put("0x");
    out.hex(number, digits, '0');
    out.put(style.separator);
  };
  write_number(raw(sample.pid));
  write_number(raw(sample.tid));
  write_hex(raw(sample.ip), 0);
  write_hex(raw(sample.addr), 0);
  if (style.physical_addresses) write_hex(sample.phys_addr, 16);
  if (style.page_sizes) out.put(page_size_name(sample.data_page_size) + style.separator);
  write_number(Latencies(reader.attr(), sample.weight).access);
  write_hex(sample.data_src, 0);
  const Frame& self = reader.named_self();
  const bool is_mapped = self.binary->identity().kind != BinaryKind::unknown;
  const std::string place = formatted("{}:{}", is_mapped ? self.binary->long_name() : "???",
                                      self.named() ? self.name() : "???");
  out.put(style.separator == " " ? place : unquoted_cell(place, style.separator));
  out.put('\n');
}

}  // namespace

void write_access_dump(const Sink& sink, Session& session, const SampleFilter& filter,
                       const AccessDumpStyle& style) {
  sink(formatted("# PID, TID, IP, ADDR, {}{}LOCAL WEIGHT, DSRC, SYMBOL\n",
                 style.physical_addresses ? "PHYS ADDR, " : "",
                 style.page_sizes ? "DATA PAGE SIZE, " : ""));
  WorkerBuffers buffers(session.jobs());
  read_in_time_order(
      session, filter, {},
      [&](SampleReader& reader, unsigned worker) {
        if (!filter.only_named || reader.named_self().named())
          write_dumped_access(buffers[worker], reader, style);
      },
      [&](unsigned worker) { buffers[worker].flush_to(sink); });
}

}  // namespace reperf
