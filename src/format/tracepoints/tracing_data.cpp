#include "format/tracepoints/tracing_data.h"

#include <climits>

#include "base/strings/text.h"
#include "format/records/events/event_attr.h"

namespace reperf {
namespace {

constexpr std::string_view kTracingMagic = "\x17\x08\x44tracing";
/// The formats of this tracepoint system are stored in a section of their own.
constexpr std::string_view kFtrace = "ftrace";

template <class Length>
void write_text(ByteWriter& out, std::string_view text) {
  out.write(static_cast<Length>(text.size()));
  out.append(text);
}

void write_formats(ByteWriter& out, const std::vector<std::string>& formats) {
  out.write(static_cast<u32>(formats.size()));
  for (const std::string& format : formats) write_text<u64>(out, format);
}

template <class Length>
std::string read_sized_text(ByteCursor& in) {
  return std::string(as_text(in.take(in.read<Length>())));
}

void read_formats(ByteCursor& in, std::string_view system, TracingData& data) {
  // A system is a directory of tracefs. Each of its formats keeps a copy of the name.
  if (system.size() > NAME_MAX) throw Malformed("a tracepoint system's name is impossibly long");
  for (auto count = in.read<u32>(); count > 0; --count)
    data.formats[std::string(system)].push_back(read_sized_text<u64>(in));
}

void read_tracing_data(ByteCursor in, TracingData& data) {
  if (as_text(in.take(kTracingMagic.size())) != kTracingMagic) return;
  in.read_c_string();
  data.order = in.read<u8>() != 0 ? ByteOrder::big : ByteOrder::little;
  in = ByteCursor(in.take_rest(), data.order);
  data.long_size = in.read<u8>() == 4 ? 4 : 8;
  data.page_size = in.read<u32>();
  for (std::string* text : {&data.header_page, &data.header_event}) {
    in.read_c_string();
    *text = read_sized_text<u64>(in);
  }
  read_formats(in, kFtrace, data);
  for (auto count = in.read<u32>(); count > 0; --count) read_formats(in, in.read_c_string(), data);
  in.skip(in.read<u32>());
  data.printk_formats = read_sized_text<u32>(in);
}

}  // namespace

std::string encode_tracing_data(const TracingData& data) {
  ByteWriter out(data.order);
  out.append(kTracingMagic);
  out.write_padded("0.6", 1);
  out.write_all(static_cast<u8>(data.order == ByteOrder::big), data.long_size, data.page_size);
  out.write_padded("header_page", 1);
  write_text<u64>(out, data.header_page);
  out.write_padded("header_event", 1);
  write_text<u64>(out, data.header_event);

  auto systems = data.formats;
  write_formats(out, systems[std::string(kFtrace)]);
  systems.erase(std::string(kFtrace));
  out.write(static_cast<u32>(systems.size()));
  for (const auto& [system, formats] : systems) {
    out.write_padded(system, 1);
    write_formats(out, formats);
  }
  // No kernel symbols and no saved command names: readers have better sources for both.
  write_text<u32>(out, "");
  write_text<u32>(out, data.printk_formats);
  write_text<u64>(out, "");
  return out.bytes();
}

TracingData decode_tracing_data(Bytes bytes) {
  TracingData data;
  try {
    read_tracing_data(ByteCursor(bytes, ByteOrder::native), data);
  } catch (const Malformed&) {
    // Events whose formats were not reached are reported when they are shown.
  }
  return data;
}

TracepointCatalog::TracepointCatalog(Bytes tracing_data) {
  const TracingData data = decode_tracing_data(tracing_data);
  long_size_ = data.long_size;
  for (const auto& [system, texts] : data.formats) {
    for (const std::string& text : texts) {
      auto format = parse_tracepoint_format(text, long_size_);
      if (!format) continue;
      format->system = system;
      formats_.emplace(format->id, std::move(*format));
    }
  }
  // Lines read: 0xffffffff82a1b2c3 : "text"
  for (std::string_view rest = data.printk_formats; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const auto address = parse_number(trim(take_until(line, ':')));
    line = trim(line);
    if (!address || line.size() < 2) continue;
    line = line.substr(1, line.size() - 2);
    strings_.emplace(*address, line.substr(0, line.size() - (line.ends_with("\\n") ? 2 : 0)));
  }
}

const TracepointFormat* TracepointCatalog::find(u64 id) const {
  const auto found = formats_.find(id);
  return found != formats_.end() ? &found->second : nullptr;
}

const TracepointFormat* TracepointCatalog::of_event(const EventAttr& attr) const {
  return attr.type == PERF_TYPE_TRACEPOINT ? find(attr.config) : nullptr;
}

const TracepointFormat* TracepointCatalog::of_samples(const EventAttr& attr) const {
  return attr.samples(PERF_SAMPLE_RAW) ? of_event(attr) : nullptr;
}

const std::string* TracepointCatalog::constant_string(u64 address) const {
  const auto found = strings_.find(address);
  return found != strings_.end() ? &found->second : nullptr;
}

}  // namespace reperf
