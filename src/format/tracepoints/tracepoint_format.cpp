#include "format/tracepoints/tracepoint_format.h"

#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

constexpr size_t kMaxFields = 1024;

/// Stands for the size of a long on the recorded machine.
constexpr u32 kSizeOfLong = 0;
/// The words that settle a type's size. "int" and "unsigned" do not, as in "unsigned char".
constexpr auto kTypeSizes = word_table<u32>("type", {{"char", 1},
                                                     {"bool", 1},
                                                     {"u8", 1},
                                                     {"s8", 1},
                                                     {"uint8_t", 1},
                                                     {"int8_t", 1},
                                                     {"short", 2},
                                                     {"u16", 2},
                                                     {"s16", 2},
                                                     {"be16", 2},
                                                     {"le16", 2},
                                                     {"uint16_t", 2},
                                                     {"int16_t", 2},
                                                     {"u32", 4},
                                                     {"s32", 4},
                                                     {"be32", 4},
                                                     {"le32", 4},
                                                     {"uint32_t", 4},
                                                     {"int32_t", 4},
                                                     {"pid_t", 4},
                                                     {"u64", 8},
                                                     {"s64", 8},
                                                     {"be64", 8},
                                                     {"le64", 8},
                                                     {"uint64_t", 8},
                                                     {"int64_t", 8},
                                                     {"long", kSizeOfLong},
                                                     {"size_t", kSizeOfLong},
                                                     {"ssize_t", kSizeOfLong}});

/// "field:char comm[16];  offset:8;  size:16;  signed:0;"
std::optional<TraceField> parse_field(std::string_view line, u32 long_size) {
  take_until(line, ':');
  std::string_view declaration = trim(take_until(line, ';'));
  TraceField field;
  for (std::string_view item : split(line, ";")) {
    const std::string_view key = trim(take_until(item, ':'));
    const u32 value = parse_integer<u16>(trim(item)).value_or(0);
    if (key == "offset") field.offset = value;
    if (key == "size") field.size = value;
    if (key == "signed") field.is_signed = value != 0;
  }
  std::optional<u32> length;
  if (declaration.ends_with(']')) {
    const size_t bracket = std::min(declaration.rfind('['), declaration.size() - 1);
    length = parse_integer<u32>(declaration.substr(bracket + 1, declaration.size() - bracket - 2));
    declaration = declaration.substr(0, bracket);
    field.storage = TraceField::Storage::array;
  }
  const size_t name_start = declaration.find_last_of(" *") + 1;
  field.name = declaration.substr(name_start);
  std::string_view type = trim(declaration.substr(0, name_start));
  if (type.starts_with("__data_loc") || type.starts_with("__rel_loc")) {
    field.storage = take_word(type) == "__data_loc" ? TraceField::Storage::data_loc
                                                    : TraceField::Storage::rel_loc;
    type = trim(type.substr(0, type.find('[')));
  }
  field.type = type;
  field.element_size =
      length.value_or(0) > 0 ? field.size / *length : size_of_type(type, long_size);
  // Old kernels declare a trailing string as a char of size 0.
  if (field.size == 0) field.storage = TraceField::Storage::array;
  if (field.storage == TraceField::Storage::scalar) field.element_size = field.size;
  return field.name.empty() ? std::nullopt : std::optional(field);
}

Bytes slice(Bytes data, size_t offset, size_t size) {
  const Bytes rest = data.subspan(std::min(offset, data.size()));
  return rest.first(std::min(size, rest.size()));
}

}  // namespace

u64 load_unsigned(Bytes bytes, size_t size, ByteOrder order) {
  if (bytes.size() < size) return 0;
  switch (size) {
    case 1: return load<u8>(bytes.data(), order);
    case 2: return load<u16>(bytes.data(), order);
    case 4: return load<u32>(bytes.data(), order);
    case 8: return load<u64>(bytes.data(), order);
    default: return 0;
  }
}

u32 size_of_type(std::string_view type, u32 long_size) {
  if (type.find('*') != std::string_view::npos) return long_size;
  if (type.find("long long") != std::string_view::npos) return 8;
  u32 size = 0;
  for (std::string_view word : split(type, " ")) {
    strip_start(word, "__");
    if (const auto known = kTypeSizes.find(word)) return *known == kSizeOfLong ? long_size : *known;
    if (word == "int" || word == "unsigned") size = 4;
  }
  return size;
}

Bytes TraceField::bytes_in(Bytes data, ByteOrder order) const {
  if (storage == Storage::scalar || storage == Storage::array)
    return slice(data, offset, size == 0 ? data.size() : size);
  const u64 location = number_in(data, order);
  return slice(data, (location & 0xffff) + (storage == Storage::rel_loc ? offset + size : 0),
               (location >> 16) & 0xffff);
}

u64 TraceField::number_in(Bytes data, ByteOrder order) const {
  return load_unsigned(slice(data, offset, size), size, order);
}

const TraceField* TracepointFormat::find(std::string_view field_name) const {
  const auto field = std::find_if(fields.begin(), fields.end(),
                                  [&](const TraceField& f) { return f.name == field_name; });
  return field != fields.end() ? &*field : nullptr;
}

std::optional<TracepointFormat> parse_tracepoint_format(std::string_view text, u32 long_size) {
  constexpr std::string_view kPrintFormat = "print fmt:";
  TracepointFormat format;
  std::optional<u64> id;
  // The print format runs to the end, and its strings may hold line breaks.
  while (!text.empty() && !text.starts_with(kPrintFormat)) {
    std::string_view line = trim(take_until(text, '\n'));
    if (line.starts_with("field") && format.fields.size() < kMaxFields) {
      if (auto field = parse_field(line, long_size)) format.fields.push_back(std::move(*field));
    } else if (const std::string_view key = take_until(line, ':'); key == "name") {
      format.name = trim(line);
    } else if (key == "ID") {
      id = parse_integer<u64>(trim(line));
    }
  }
  if (!id) return std::nullopt;
  format.id = *id;
  format.print_format = trim(text.substr(std::min(text.size(), kPrintFormat.size())));
  return format;
}

}  // namespace reperf
