#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "symbols/guests/guest_memory.h"
#include "symbols/tables/elf/elf_file.h"

namespace reperf {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMostDumpBanks = 256;
constexpr std::string_view kDumpAgain =
    "Write an ELF core with 'virsh dump --memory-only --format elf' or QEMU's dump-guest-memory.";

struct OtherFormat {
  std::string_view magic;
  std::string_view what;
  std::string_view fix;
};

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {"\3757zXZ", "compressed with xz", "Unpack it with xz -d."},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "Unpack it with zstd -d."},
    {"\x1f\x8b\x08", "compressed with gzip", "Unpack it with gzip -d."},
    {"BZh", "compressed with bzip2", "Unpack it with bzip2 -d."},
    {"\x04\x22\x4d\x18", "compressed with lz4", "Unpack it with lz4 -d."},
    {"KDUMP   ", "in kdump's compressed format", kDumpAgain},
    {"makedumpfile\0"sv, "in kdump's compressed format", kDumpAgain},
    {"QEVM", "a migration stream of QEMU", kDumpAgain},
    {"LibvirtQemud", "a VM that libvirt saved", kDumpAgain},
    {"PAGEDU", "a crash dump for Windows", kDumpAgain},
});

std::vector<MemoryBank> banks_of_core(UniqueFd file) {
  const auto core = ElfFile::open(std::move(file));
  if (!core || core->header().e_type != ET_CORE)
    throw Error("it is an ELF file, but no core dump", std::string(kDumpAgain));
  std::vector<GElf_Phdr> segments = core->segments();
  std::ranges::stable_sort(segments, {}, &GElf_Phdr::p_offset);
  std::vector<MemoryBank> banks;
  u64 end = 0;
  for (const GElf_Phdr& segment : segments) {
    // A dump with paging lists the same bytes once for each virtual address.
    if (segment.p_type != PT_LOAD || segment.p_offset < end || segment.p_offset >= core->size())
      continue;
    const u64 size = std::min(segment.p_filesz, core->size() - segment.p_offset);
    banks.push_back({segment.p_offset, size, segment.p_paddr});
    end = segment.p_offset + size;
  }
  std::ranges::stable_sort(banks, std::greater(), &MemoryBank::size);
  banks.resize(std::min(banks.size(), kMostDumpBanks));
  return banks;
}

class MemoryDump final : public GuestMemory {
 public:
  explicit MemoryDump(UniqueFd file) : file_(std::move(file)) {
    const std::string start = read(0, 16);
    for (const OtherFormat& format : kOtherFormats) {
      if (start.starts_with(format.magic))
        throw Error(formatted("it is {}", format.what), std::string(format.fix));
    }
    if (is_elf(file_.get())) {
      banks_ = banks_of_core(duplicate(file_.get()));
    } else {
      banks_.push_back({.size = static_cast<u64>(file_status(file_.get()).st_size)});
    }
  }

  [[nodiscard]] const std::vector<MemoryBank>& banks() const override { return banks_; }

  [[nodiscard]] std::string read(u64 start, size_t size) const override {
    std::string bytes(size, '\0');
    read_at(file_.get(), FileOffset{start}, bytes);
    return bytes;
  }

  [[nodiscard]] std::vector<u64> find_pages(u64 start, size_t count,
                                            std::string_view prefix) const override {
    std::vector<u64> found;
    // Dumps are often sparse, and a read of a hole would fill the page cache with zeros.
    const off_t data = ::lseek(file_.get(), static_cast<off_t>(start), SEEK_DATA);
    if (data < 0 && errno == ENXIO) return found;
    for (u64 page = start; count > 0; --count, page += kGuestPageSize) {
      if (static_cast<off_t>(page) < data) continue;
      if (read(page, prefix.size()) == prefix) found.push_back(page);
    }
    return found;
  }

 private:
  UniqueFd file_;
  std::vector<MemoryBank> banks_;
};

}  // namespace

std::unique_ptr<GuestMemory> open_memory_dump(UniqueFd file) {
  return std::make_unique<MemoryDump>(std::move(file));
}

}  // namespace reperf
