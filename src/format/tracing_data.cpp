#include "format/tracing_data.h"

namespace reperf {
namespace {

constexpr std::string_view kMagic = "\x17\x08\x44tracing";
/// This system has a section of its own.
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

}  // namespace

std::string encode_tracing_data(const TracingData& data) {
  ByteWriter out(data.order);
  out.append(kMagic);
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

}  // namespace reperf
