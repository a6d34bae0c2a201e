#include "symbols/tables/elf/elf_file.h"

#include <unistd.h>
#include <cerrno>
#include <climits>

#include <algorithm>
#include <array>
#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "symbols/tables/elf/elf_layout.h"
#include "symbols/tables/elf/expansion.h"

namespace reperf {
namespace {

void start_libelf() { [[maybe_unused]] static const unsigned kVersion = ::elf_version(EV_CURRENT); }

Elf_Type entry_type(u32 section_type) {
  switch (section_type) {
    case SHT_DYNSYM: return ELF_T_SYM;
    case SHT_RELA: return ELF_T_RELA;
    case SHT_REL: return ELF_T_REL;
    default: return ELF_T_BYTE;
  }
}

/// libelf fails alike for a malformed file and for one that it could not read. Only errno, which
/// the caller has cleared, tells them apart.
void throw_if_libelf_could_not_read(bool failed) {
  if (errno == EIO || (failed && errno == ENOMEM))
    throw_system_error("cannot read the file", errno);
}

}  // namespace

std::optional<ElfFile> ElfFile::open(UniqueFd fd) {
  if (!fd) return std::nullopt;
  start_libelf();
  ElfFile file;
  file.size_ = file_status(fd.get()).st_size;
  file.fd_ = std::move(fd);
  // Not mapped: a binary that is overwritten while we read it would raise SIGBUS.
  errno = 0;
  const bool is_valid = file.read_headers(::elf_begin(file.fd(), ELF_C_READ, nullptr));
  throw_if_libelf_could_not_read(!is_valid);
  if (!is_valid) return std::nullopt;
  return file;
}

std::optional<ElfFile> ElfFile::from_memory(Bytes image) {
  start_libelf();
  ElfFile file;
  file.image_.assign(image.begin(), image.end());
  file.size_ = image.size();
  if (!file.read_headers(::elf_memory(file.image_.data(), image.size()))) return std::nullopt;
  return file;
}

std::optional<ElfFile> ElfFile::open_member(UniqueFd container, FileOffset start, u64 size) {
  if (!container) return std::nullopt;
  // libelf reads a file only from its start.
  UniqueFd copy = memory_file();
  if (const int error = copy_bytes(container.get(), start, size, copy.get()))
    throw_system_error("cannot read the file", error);
  auto file = open(std::move(copy));
  if (file) file->container_ = std::move(container);
  return file;
}

std::string ElfFile::path() const {
  std::array<char, PATH_MAX> target{};
  const int descriptor = container_ ? container_.get() : fd();
  const ssize_t size =
      ::readlink(formatted("/proc/self/fd/{}", descriptor).c_str(), target.data(), target.size());
  const std::string_view path(target.data(), std::max<ssize_t>(size, 0));
  return std::string(path.starts_with("/memfd:") ? "" : path);
}

UniqueFd ElfFile::share() const {
  if (container_) return duplicate(container_.get());
  return fd_ ? duplicate(fd()) : memory_file(image_);
}

bool ElfFile::read_headers(Elf* elf) {
  elf_.reset(elf);
  size_t count = 0;
  if (::gelf_getehdr(elf, &header_) == nullptr || ::elf_getphdrnum(elf, &count) != 0) return false;
  GElf_Phdr segment{};
  for (size_t i = 0; i < count && ::gelf_getphdr(elf, static_cast<int>(i), &segment) != nullptr;
       ++i) {
    if (segment.p_type == PT_LOAD || segment.p_type == PT_NOTE || segment.p_type == PT_DYNAMIC)
      segments_.push_back(segment);
  }
  // objcopy empties the segments of a debug file, and eu-strip leaves them as they were.
  const auto is_emptied = [](const GElf_Phdr& load) {
    return load.p_type == PT_LOAD && (load.p_flags & PF_X) != 0 && load.p_filesz < load.p_memsz;
  };
  if (std::any_of(segments_.begin(), segments_.end(), is_emptied) && !has_code())
    restore_segment_offsets(segments_);
  return true;
}

bool ElfFile::has_code() const {
  // A supplement, as dwz makes it, has neither segments nor sections for code.
  bool lacks_code = segments_.empty();
  for (const ElfSection& section : sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0) continue;
    if (section.header.sh_type != SHT_NOBITS) return true;
    lacks_code = true;
  }
  return !lacks_code;
}

ByteOrder ElfFile::order() const {
  return header_.e_ident[EI_DATA] == ELFDATA2MSB ? ByteOrder::big : ByteOrder::little;
}

BuildId ElfFile::build_id() const {
  constexpr u64 kLargestNotes = 64 * kKiB;
  const auto in_notes = [&](u64 offset, u64 size) {
    return BuildId::from_notes(read(offset, std::min(size, kLargestNotes)), order());
  };
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    if (const BuildId id = in_notes(segment.p_offset, segment.p_filesz); !id.empty()) return id;
  }
  // Modules have no segments, and those of a separate debug file may point nowhere.
  for (const ElfSection& section : sections()) {
    if (section.header.sh_type != SHT_NOTE) continue;
    if (const BuildId id = in_notes(section.header.sh_offset, section.header.sh_size); !id.empty())
      return id;
  }
  return {};
}

const std::vector<ElfSection>& ElfFile::sections() const {
  if (!sections_.empty()) return sections_;
  errno = 0;
  size_t count = 0;
  size_t names = 0;
  const bool has_table =
      ::elf_getshdrnum(elf_.get(), &count) == 0 && ::elf_getshdrstrndx(elf_.get(), &names) == 0;
  // No tool compresses the names of sections, and libelf would expand them whatever their size.
  GElf_Shdr of_names{};
  if (has_table && ::gelf_getshdr(::elf_getscn(elf_.get(), names), &of_names) != nullptr &&
      (of_names.sh_flags & SHF_COMPRESSED) != 0)
    return sections_;
  std::vector<ElfSection> found;
  for (size_t index = 0; has_table && index < count; ++index) {
    ElfSection section{.handle = ::elf_getscn(elf_.get(), index)};
    if (::gelf_getshdr(section.handle, &section.header) == nullptr) break;
    const char* name = ::elf_strptr(elf_.get(), names, section.header.sh_name);
    section.name = name != nullptr ? name : "";
    found.push_back(section);
  }
  throw_if_libelf_could_not_read(!has_table || found.size() < count);
  // Some tools wipe the headers, or only the pointer to them.
  const bool is_wiped = header_.e_shoff == 0 ||
                        std::all_of(found.begin(), found.end(), [](const ElfSection& section) {
                          return section.header.sh_type == SHT_NULL;
                        });
  const bool is_loadable = !segments_.empty() && header_.e_type != ET_CORE;
  sections_ = is_wiped && is_loadable ? sections_from_segments(*this) : std::move(found);
  return sections_;
}

const ElfSection* ElfFile::find_section(std::string_view name) const {
  for (const ElfSection& section : sections()) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

const ElfSection* ElfFile::find_section_of_type(u32 type) const {
  for (const ElfSection& section : sections()) {
    if (section.header.sh_type == type) return &section;
  }
  return nullptr;
}

std::string ElfFile::contents(const ElfSection& section) const {
  if (section.header.sh_type == SHT_NOBITS) return {};
  return read(section.header.sh_offset, section.header.sh_size);
}

Elf_Data* ElfFile::entries(const ElfSection& section) const {
  if (section.header.sh_type == SHT_NOBITS ||
      !holds(section.header.sh_offset, section.header.sh_size)) {
    return nullptr;
  }
  errno = 0;
  const GElf_Shdr& header = section.header;
  Elf_Data* data = section.handle != nullptr
                       ? ::elf_getdata(section.handle, nullptr)
                       : ::elf_getdata_rawchunk(elf_.get(), static_cast<i64>(header.sh_offset),
                                                header.sh_size, entry_type(header.sh_type));
  throw_if_libelf_could_not_read(data == nullptr);
  return data;
}

std::optional<FileOffset> ElfFile::offset_of(ElfAddress address) const {
  for (const GElf_Phdr& segment : segments_) {
    const u64 distance = address - ElfAddress{segment.p_vaddr};
    if (segment.p_type == PT_LOAD && distance < segment.p_memsz) {
      return FileOffset{segment.p_offset} + distance;
    }
  }
  return std::nullopt;
}

std::optional<ElfAddress> ElfFile::address_of(FileOffset offset) const {
  for (const GElf_Phdr& segment : segments_) {
    const u64 distance = offset - FileOffset{segment.p_offset};
    if (segment.p_type == PT_LOAD && distance < segment.p_filesz)
      return ElfAddress{segment.p_vaddr} + distance;
  }
  return std::nullopt;
}

std::string ElfFile::read(u64 offset, u64 size) const {
  if (!holds(offset, size)) return {};
  if (!fd_) return {image_.data() + offset, size};
  std::string bytes(size, '\0');
  bytes.resize(read_at(fd(), FileOffset{offset}, bytes));
  return bytes;
}

std::string ElfFile::read_loaded(ElfAddress address, u64 size) const {
  const auto offset = offset_of(address);
  return offset ? read(raw(*offset), size) : "";
}

u64 ElfFile::word_at(ElfAddress address) const {
  const std::string bytes = read_loaded(address, word_size());
  return bytes.size() == word_size() ? load_word(bytes.data()) : 0;
}

bool is_elf(int fd, FileOffset start) {
  std::array<char, SELFMAG> magic{};
  read_at(fd, start, magic);
  return as_text(magic) == ELFMAG;
}

ElfSymbols::ElfSymbols(const ElfFile& file, u32 type) {
  const ElfSection* table = file.find_section_of_type(type);
  if (table == nullptr || table->header.sh_link >= file.sections().size()) return;
  entries_ = file.entries(*table);
  strings_ = expanded_contents(file, file.sections()[table->header.sh_link]);
  if (entries_ == nullptr || (table->header.sh_flags & SHF_COMPRESSED) == 0) return;
  // libelf's accessors take only its own descriptors, so this one is pointed at the expanded table.
  expanded_ = expanded_contents(file, *table);
  entries_->d_buf = expanded_.data();
  entries_->d_size = expanded_.size();
  entries_->d_type = ELF_T_SYM;
  if (::gelf_xlatetom(file.handle(), entries_, entries_, file.header().e_ident[EI_DATA]) == nullptr)
    entries_ = nullptr;
}

}  // namespace reperf
