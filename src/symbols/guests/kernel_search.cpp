#include "symbols/guests/kernel_search.h"

#include <zstd.h>

#include <algorithm>
#include <cerrno>

#include "base/bytes.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/guests/kernel_tables.h"
#include "symbols/tables/elf/expansion.h"

// VMCOREINFO starts a page, so a search reads a few bytes of each. It gives the physical address of
// the kernel's image, but not where that lies in a bank: RAM starts at 1 or 2 GiB on arm64, and on
// x86 goes on at 4 GiB after a hole whose size each monitor chooses. All of those are multiples of
// 256 MiB, which leaves few places to try.

namespace reperf {
namespace {

constexpr u64 kUsualLayoutStep = 256 * kMiB;
/// For NUMA nodes of any size, each with a bank of its own.
constexpr u64 kFinestLayoutStep = kMiB;
constexpr size_t kPagesPerLook = 4096;
/// Each boot allocates the page early, and so near to where the one before did.
constexpr u64 kSearchedBeyondFirst = 1024 * kMiB;

constexpr size_t kMostInfoPages = 64;
constexpr size_t kMostDecodings = 8;
constexpr size_t kMostKernels = 3;

constexpr std::string_view kKernelComment = "# Linux ";

class KernelSearch {
 public:
  KernelSearch(const GuestMemory& memory, const std::function<bool()>& gives_up)
      : memory_(memory), gives_up_(gives_up) {}

  std::vector<FoundKernel> run() && {
    for (const MemoryBank& bank : memory_.banks()) search(bank);
    if (!kernels_.empty()) return std::move(kernels_);
    throw Error(gave_up() ? "it was not searched to its end in time" : obstacle_,
                "Save /proc/kallsyms inside the guest, and name it with --guestkallsyms=VM=FILE.");
  }

 private:
  [[nodiscard]] bool gave_up() const { return gives_up_ && gives_up_(); }
  [[nodiscard]] bool is_over() const {
    return searched_beyond_first_ >= kSearchedBeyondFirst || kernels_.size() >= kMostKernels ||
           decodings_ >= kMostDecodings || gave_up();
  }

  void search(const MemoryBank& bank) {
    const u64 pages = bank.size / kGuestPageSize;
    for (u64 done = 0; done < pages && info_pages_ < kMostInfoPages && !is_over();) {
      const size_t count = std::min<u64>(kPagesPerLook, pages - done);
      for (const u64 page :
           memory_.find_pages(bank.start + done * kGuestPageSize, count, kVmcoreInfoStart)) {
        if (++info_pages_ <= kMostInfoPages) follow(page);
      }
      done += count;
      if (!kernels_.empty()) searched_beyond_first_ += count * kGuestPageSize;
    }
  }

  void follow(u64 page) {
    try {
      const VmcoreInfo info = parse_vmcore_info(memory_.read(page, kGuestPageSize));
      obstacle_ = formatted("it lacks the symbol tables of its Linux {}", info.release);
      // Without a base, the tables of a later boot would pass for those of a stale page.
      if (!find_image(info, kUsualLayoutStep) && info.relative_base)
        find_image(info, kFinestLayoutStep);
    } catch (const Malformed& error) {
      obstacle_ = error.what();
    }
  }

  bool find_image(const VmcoreInfo& info, u64 step) {
    const u64 physical = raw(info.token_index) - info.virtual_less_physical;
    for (const MemoryBank& bank : memory_.banks()) {
      for (u64 at = (physical - bank.physical) % step; at < bank.size && !is_over(); at += step) {
        if (decode(info, bank, at)) return true;
      }
    }
    return false;
  }

  /// On the guess that the index of tokens is `index_at` bytes into the bank.
  bool decode(const VmcoreInfo& info, const MemoryBank& bank, u64 index_at) {
    const KernelImageReader read = [&](Address address, size_t size) {
      const u64 at = index_at + (address - info.token_index);
      std::string bytes =
          at < bank.size ? memory_.read(bank.start + at, std::min<u64>(size, bank.size - at)) : "";
      bytes.resize(size);
      return bytes;
    };
    if (!has_token_index(info, read)) return false;
    ++decodings_;
    try {
      FoundKernel kernel{info.release, info.build_id, decode_kernel_tables(info, read)};
      if (std::ranges::find(kernels_, kernel) == kernels_.end())
        kernels_.push_back(std::move(kernel));
      return true;
    } catch (const Malformed& error) {
      obstacle_ = formatted("it holds a damaged Linux {}: {}", info.release, error.what());
      return false;
    }
  }

  const GuestMemory& memory_;
  const std::function<bool()>& gives_up_;
  std::vector<FoundKernel> kernels_;
  std::string obstacle_ =
      "it holds no VMCOREINFO, as that of a Linux guest does once it has booted, unless it is "
      "encrypted or built without support for crash dumps";
  size_t info_pages_ = 0;
  size_t decodings_ = 0;
  u64 searched_beyond_first_ = 0;
};

}  // namespace

std::vector<FoundKernel> find_guest_kernels(const GuestMemory& memory,
                                            const std::function<bool()>& gives_up) {
  return KernelSearch(memory, gives_up).run();
}

std::vector<FoundKernel> find_kernels_in_dump(const std::string& path) {
  UniqueFd file = open_regular_file(path);
  if (!file) {
    throw system_error(formatted("cannot open '{}'", printable(path)), errno,
                       "Dump the guest's RAM with: virsh dump --memory-only VM FILE");
  }
  try {
    return find_guest_kernels(*open_memory_dump(std::move(file)));
  } catch (const Error& error) {
    throw Error(formatted("found no kernel's symbols in '{}': {}", printable(path), error.what()),
                error.fix());
  }
}

std::string pack_kernels(const std::vector<FoundKernel>& kernels) {
  std::string text;
  for (const FoundKernel& kernel : kernels) {
    text += formatted("{}{} {}\n", kKernelComment, kernel.release, kernel.build_id);
    text += kernel.kallsyms;
  }
  std::string packed(::ZSTD_compressBound(text.size()), '\0');
  const size_t size = ::ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1);
  if (::ZSTD_isError(size) != 0) throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

std::vector<FoundKernel> unpack_kernels(Bytes packed) {
  const std::string text = expand_file(packed);
  std::vector<FoundKernel> kernels;
  for (std::string_view rest = text;
       rest.starts_with(kKernelComment) && kernels.size() < kMostKernels;) {
    std::string_view comment = take_until(rest, '\n').substr(kKernelComment.size());
    const size_t last_end = rest.find(formatted("\n{}", kKernelComment));
    const size_t size = last_end == std::string_view::npos ? rest.size() : last_end + 1;
    const std::string_view release = take_until(comment, ' ');
    kernels.push_back({printable(release), printable(comment), std::string(rest.substr(0, size))});
    rest.remove_prefix(size);
  }
  return kernels;
}

}  // namespace reperf
