#include "format/records/build_id.h"

#include <elf.h>

#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr u16 kMiscHasLength = 1 << 15;
constexpr size_t kIdFieldSize = 24;

}  // namespace

BuildId BuildId::from_notes(Bytes notes, ByteOrder order) {
  ByteCursor in(notes, order);
  while (in.remaining() >= 3 * sizeof(u32)) {
    const auto name_size = in.read<u32>();
    const auto value_size = in.read<u32>();
    const auto type = in.read<u32>();
    if (round_up(name_size, 4) + value_size > in.remaining()) break;
    const std::string_view owner = until_nul(in.take(round_up(name_size, 4)));
    const Bytes value = in.take(value_size);
    if (type == NT_GNU_BUILD_ID && owner == "GNU") return BuildId(value);
    in.skip(std::min(round_up(value_size, 4) - value_size, u64{in.remaining()}));
  }
  return {};
}

std::string BuildId::hex() const { return to_hex(bytes()); }

BuildIdEntry decode_build_id_entry(const Record& record) {
  ByteCursor in = record.cursor();
  BuildIdEntry entry{.mode = record.mode(), .machine = in.read<Pid>()};
  const Bytes field = in.take(kIdFieldSize);
  size_t size = BuildId::kMaxSize;
  if ((record.misc & kMiscHasLength) != 0)
    size = std::min<size_t>(size, static_cast<u8>(field[size]));
  entry.id = BuildId(field.first(size));
  entry.path = until_nul(in.take_rest());
  return entry;
}

void encode_build_id_entry(ByteWriter& out, const BuildIdEntry& entry) {
  encode_record(out, RecordType{}, raw(entry.mode) | kMiscHasLength, [&] {
    out.write(entry.machine);
    out.append(entry.id.padded_bytes());
    out.write(static_cast<u8>(entry.id.bytes().size()));
    out.pad(kIdFieldSize - BuildId::kMaxSize - 1);
    out.write_padded(entry.path, 64);
  });
}

}  // namespace reperf
