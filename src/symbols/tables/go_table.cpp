#include "symbols/tables/go_table.h"

#include <algorithm>
#include <map>
#include <utility>

namespace reperf {
namespace {

constexpr size_t kGoHeaderSize = 8;
/// Fields of a function's record.
constexpr size_t kGoNameField = 0;
constexpr size_t kGoFileProgramField = 4;
constexpr size_t kGoLineProgramField = 5;
constexpr size_t kGoUnitField = 7;

u32 read_go_varint(ByteCursor& in) {
  u32 number = 0;
  for (unsigned shift = 0; shift < 32; shift += 7) {
    const u32 byte = in.read<u8>();
    number |= (byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

/// Runs a "pc-value" program up to an instruction of its function. The program is a list of pairs:
/// a change of the value, and the length of the code for which the new value holds.
std::optional<u32> go_value_at(ByteCursor program, u64 instruction) {
  constexpr unsigned kMostSteps = 1 << 20;
  u32 value = ~u32{0};
  u64 end = 0;
  for (unsigned step = 0; step < kMostSteps; ++step) {
    const u32 change = read_go_varint(program);
    if (change == 0 && step > 0) break;
    value += change % 2 != 0 ? ~(change / 2) : change / 2;
    end += read_go_varint(program);
    if (instruction < end) return value;
  }
  return std::nullopt;
}

/// What the dynamic linker will store, by address. Some linkers leave zeros in those places.
std::map<ElfAddress, u64> relative_relocations(const ElfFile& binary) {
  std::map<ElfAddress, u64> values;
  const ElfSection* section = binary.find_section(".rela.dyn");
  if (section == nullptr) section = binary.find_section(".rela");
  Elf_Data* entries = section != nullptr ? binary.entries(*section) : nullptr;
  GElf_Rela entry{};
  for (int index = 0; ::gelf_getrela(entries, index, &entry) != nullptr; ++index) {
    if (GELF_R_SYM(entry.r_info) == 0) values[ElfAddress{entry.r_offset}] = entry.r_addend;
  }
  return values;
}

/// For a table whose header does not say where the code starts. The runtime's `moduledata` does,
/// and is known by its first word, which points to the table.
std::optional<ElfAddress> find_go_text(const ElfFile& binary, ElfAddress table,
                                       u64 first_function) {
  constexpr u64 kLowestPcWord = 20;
  constexpr u64 kTextWord = 22;
  constexpr unsigned kMostTried = 64;
  const auto relocated = relative_relocations(binary);
  const size_t word = binary.word_size();
  const auto pointer_at = [&](ElfAddress address) {
    const auto found = relocated.find(address);
    return found != relocated.end() ? found->second : binary.word_at(address);
  };
  std::vector<ElfAddress> modules;
  for (const auto& [address, value] : relocated) {
    if (value == raw(table)) modules.push_back(address);
  }
  u64 room = binary.size();
  for (const GElf_Phdr& segment : binary.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0 || segment.p_filesz > room)
      continue;
    room -= segment.p_filesz;
    const std::string data = binary.read(segment.p_offset, segment.p_filesz);
    for (size_t at = -segment.p_vaddr % word; at + word <= data.size(); at += word) {
      if (binary.load_word(&data[at]) == raw(table))
        modules.push_back(ElfAddress{segment.p_vaddr} + at);
    }
  }
  modules.resize(std::min<size_t>(modules.size(), kMostTried));
  for (const ElfAddress module : modules) {
    const u64 text = pointer_at(module + kTextWord * word);
    if (text != 0 && pointer_at(module + kLowestPcWord * word) == text + first_function)
      return ElfAddress{text};
  }
  return std::nullopt;
}

/// External linkers merge the table into another section, and give it no mark but its header.
bool may_hide_go_table(const ElfFile& binary, const ElfSection& section) {
  return binary.has_section_headers() ? section.name == ".data.rel.ro" || section.name == ".rodata"
                                      : (section.header.sh_flags & SHF_ALLOC) != 0;
}

}  // namespace

std::optional<GoTable> GoTable::read(const ElfFile& binary) {
  for (const std::string_view name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    if (const ElfSection* section = binary.find_section(name))
      return parse(binary, binary.contents(*section), ElfAddress{section->header.sh_addr});
  }
  if (binary.has_section_headers() && binary.find_section(".go.buildinfo") == nullptr &&
      binary.find_section(".note.go.buildid") == nullptr &&
      binary.find_section(".noptrdata") == nullptr)
    return std::nullopt;
  // The magic number's three bytes that all formats share, and the two zeros after it.
  const bool little = binary.order() == ByteOrder::little;
  const std::string_view mark = little ? std::string_view("\xff\xff\xff\0\0", 5) : "\xff\xff\xff";
  u64 room = binary.size();
  constexpr unsigned kMostFalseHeaders = 16;
  unsigned false_headers = 0;
  for (const ElfSection& section : binary.sections()) {
    if (!may_hide_go_table(binary, section) || section.header.sh_size > room) continue;
    room -= section.header.sh_size;
    const std::string bytes = binary.contents(section);
    const size_t before = little ? 1 : 0;
    for (size_t at = bytes.find(mark, before); at != std::string::npos;
         at = bytes.find(mark, at + 1)) {
      if (!format_of(binary, Bytes(bytes).subspan(at - before))) continue;
      if (auto table = parse(binary, Bytes(bytes).subspan(at - before),
                             ElfAddress{section.header.sh_addr} + (at - before)))
        return table;
      if (++false_headers == kMostFalseHeaders) return std::nullopt;
    }
  }
  return std::nullopt;
}

std::optional<GoTable::Format> GoTable::format_of(const ElfFile& binary, Bytes bytes) {
  if (bytes.size() < kGoHeaderSize || bytes[4] != 0 || bytes[5] != 0 ||
      (bytes[6] != 1 && bytes[6] != 2 && bytes[6] != 4) ||
      static_cast<u8>(bytes[7]) != binary.word_size())
    return std::nullopt;
  switch (load<u32>(bytes.data(), binary.order())) {
    case 0xfffffffb: return Format::go_1_2;
    case 0xfffffffa: return Format::go_1_16;
    // Go 1.20 added a field after those that we read.
    case 0xfffffff0:
    case 0xfffffff1: return Format::go_1_18;
    default: return std::nullopt;
  }
}

std::optional<GoTable> GoTable::parse(const ElfFile& binary, Bytes bytes, ElfAddress address) {
  const auto format = format_of(binary, bytes);
  if (!format) return std::nullopt;
  GoTable table;
  table.bytes_ = as_text(bytes);
  table.order_ = binary.order();
  table.format_ = *format;
  table.quantum_ = bytes[6];
  table.word_size_ = bytes[7];
  try {
    table.read_header();
    if (table.count_ == 0 || table.count_ > bytes.size() || table.names_ >= bytes.size())
      return std::nullopt;
    if (*format == Format::go_1_18 && table.text_ == ElfAddress{})
      table.text_ = find_go_text(binary, address, raw(table.start_of(0))).value_or(ElfAddress{});
    if (*format == Format::go_1_18 && table.text_ == ElfAddress{}) return std::nullopt;
    if (*format != Format::go_1_18 && table.start_of(0) == ElfAddress{})
      table.relocate(relative_relocations(binary), address);
    if (table.start_of(0) >= table.start_of(table.count_) || !binary.offset_of(table.start_of(0)))
      return std::nullopt;
  } catch (const Malformed&) {
    return std::nullopt;
  }
  return table;
}

void GoTable::read_header() {
  u64 next = kGoHeaderSize;
  const auto read_word = [&] {
    return number_at(std::exchange(next, next + word_size_), word_size_);
  };
  count_ = read_word();
  if (format_ == Format::go_1_2) {
    list_ = next;
    files_ = number_at(list_ + (2 * count_ + 1) * word_size_, sizeof(u32));
    return;
  }
  next += word_size_;  // the number of files
  if (format_ == Format::go_1_18) text_ = ElfAddress{read_word()};
  for (u64* part : {&names_, &units_, &files_, &programs_, &records_}) *part = read_word();
  list_ = records_;
}

void GoTable::relocate(const std::map<ElfAddress, u64>& values, ElfAddress address) {
  for (const auto& [place, value] : values) {
    if (place - address > bytes_.size() - word_size_) continue;
    ByteWriter word(order_);
    word_size_ == sizeof(u64) ? word.write(value) : word.write(static_cast<u32>(value));
    bytes_.replace(place - address, word_size_, word.bytes());
  }
}

ByteCursor GoTable::at(u64 offset) const {
  ByteCursor in(bytes_, order_);
  in.skip(offset);
  return in;
}

u64 GoTable::number_at(u64 offset, size_t size) const {
  return size == sizeof(u64) ? at(offset).read<u64>() : at(offset).read<u32>();
}

ElfAddress GoTable::start_of(u64 function) const {
  return text_ + number_at(list_ + 2 * function * field_size(), field_size());
}

u32 GoTable::field_of(u64 function, size_t field) const {
  const u64 record = records_ + number_at(list_ + (2 * function + 1) * field_size(), field_size());
  return at(record + field_size() + field * sizeof(u32)).read<u32>();
}

std::string_view GoTable::names() const {
  const u64 end = format_ == Format::go_1_2 ? bytes_.size() : units_;
  return std::string_view(bytes_).substr(names_, end - names_);
}

std::vector<GoTable::Function> GoTable::functions() const {
  std::vector<Function> functions;
  try {
    for (u64 function = 0; function < count_ && start_of(function) <= start_of(function + 1);
         ++function) {
      const Function found{start_of(function), start_of(function + 1) - start_of(function),
                           field_of(function, kGoNameField)};
      if (found.size > 0 && found.name < names().size()) functions.push_back(found);
    }
  } catch (const Malformed&) {
    // The functions before the damage are still good.
  }
  return functions;
}

std::string_view GoTable::file_name(u64 function, u32 file) const {
  constexpr size_t kLongestPath = 4096;
  const u64 offset =
      format_ == Format::go_1_2
          ? number_at(files_ + u64{file} * sizeof(u32), sizeof(u32))
          : files_ +
                number_at(units_ + (u64{field_of(function, kGoUnitField)} + file) * sizeof(u32),
                          sizeof(u32));
  return offset < bytes_.size() ? until_nul(std::string_view(bytes_).substr(offset, kLongestPath))
                                : "";
}

std::optional<GoTable::Line> GoTable::line_at(ElfAddress address) const {
  try {
    if (address < start_of(0) || address >= start_of(count_)) return std::nullopt;
    u64 function = 0;
    for (u64 end = count_; end - function > 1;) {
      const u64 middle = function + (end - function) / 2;
      (start_of(middle) <= address ? function : end) = middle;
    }
    const auto value_in = [&](size_t field) {
      const u32 program = field_of(function, field);
      return program != 0
                 ? go_value_at(at(programs_ + program), (address - start_of(function)) / quantum_)
                 : std::nullopt;
    };
    const auto file = value_in(kGoFileProgramField);
    const auto number = value_in(kGoLineProgramField);
    if (!file || !number) return std::nullopt;
    return Line{file_name(function, *file), *number};
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace reperf
