#include "capture/recording/kcore_copy.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/recording/output_directory.h"
#include "kernel/machine/permissions.h"
#include "kernel/opening/ring.h"
#include "symbols/code/kernel_code.h"
#include "symbols/tables/elf/elf_file.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {
namespace {

/// kallsyms gives no sizes, so the last function of a run is taken to be at most this long.
constexpr u64 kLongestLastFunction = 16 * kKiB;
/// Functions closer than this are in one run of code.
constexpr u64 kWidestGapInCode = 256 * kKiB;
constexpr u64 kMostKernelCode = 1024 * kMiB;
constexpr const char* kRunningKcore = "/proc/kcore";

/// Pairs of start and end, in order.
std::vector<std::pair<u64, u64>> find_code_runs(std::string_view kallsyms) {
  std::vector<u64> starts;
  for_each_kallsyms_line(kallsyms, [&](const KallsymsLine& line) {
    if (std::string_view("tTwW").find(line.type) != std::string_view::npos)
      starts.push_back(raw(line.address) / page_size() * page_size());
  });
  std::sort(starts.begin(), starts.end());
  std::vector<std::pair<u64, u64>> runs;
  for (const u64 start : starts) {
    if (runs.empty() || start - std::min(start, runs.back().second) > kWidestGapInCode)
      runs.emplace_back(start, start);
    runs.back().second = start + std::min(kLongestLastFunction, ~start);
  }
  return runs;
}

/// Their offsets are those in `kcore`.
std::vector<GElf_Phdr> find_code_segments(const ElfFile& kcore, std::string_view kallsyms) {
  std::vector<GElf_Phdr> parts;
  for (const auto& [run_start, run_end] : find_code_runs(kallsyms)) {
    for (const GElf_Phdr& whole : kcore.segments()) {
      const u64 start = std::max<u64>(run_start, whole.p_vaddr);
      const u64 end = std::min<u64>(run_end, whole.p_vaddr + whole.p_filesz);
      if (whole.p_type != PT_LOAD || start >= end) continue;
      parts.push_back({PT_LOAD, PF_R | PF_W | PF_X, whole.p_offset + (start - whole.p_vaddr), start,
                       0, end - start, end - start, page_size()});
    }
  }
  return parts;
}

void write_core(const ElfFile& kcore, const std::vector<GElf_Phdr>& parts,
                const std::string& path) {
  const GElf_Ehdr& original = kcore.header();
  ByteWriter head(kcore.order());
  head.append({reinterpret_cast<const char*>(original.e_ident), EI_NIDENT});
  head.write_all(u16{ET_CORE}, original.e_machine, u32{EV_CURRENT}, u64{0}, u64{sizeof(Elf64_Ehdr)},
                 u64{0}, original.e_flags, u16{sizeof(Elf64_Ehdr)}, u16{sizeof(Elf64_Phdr)},
                 static_cast<u16>(parts.size()), u16{0}, u16{0}, u16{0});
  const u64 head_size = round_up(head.size() + parts.size() * sizeof(Elf64_Phdr), page_size());
  u64 end = head_size;
  for (const GElf_Phdr& part : parts) {
    head.write_all(part.p_type, part.p_flags, end, part.p_vaddr, part.p_paddr, part.p_filesz,
                   part.p_memsz, part.p_align);
    end += part.p_filesz;
  }
  if (end > kMostKernelCode || parts.size() >= PN_XNUM)
    throw Error("kallsyms lists more code than any kernel has", "Take it from the same boot.");
  head.pad(head_size - head.size());

  ReplacingFile copy(path, kPrivateMode, Inherits::nothing);
  copy.write(head.bytes());
  for (const GElf_Phdr& part : parts) {
    const std::string code = kcore.read(part.p_offset, part.p_filesz);
    if (code.empty()) throw Error("the kernel's core is cut short", "Copy it again.");
    copy.write(code);
  }
  copy.publish();
}

void remove_kcore_copy(const std::string& directory) {
  if (struct stat status{}; ::lstat(directory.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    return;
  for (const char* name : {"kcore", "kallsyms", "modules"})
    ::unlink(formatted("{}/{}", directory, name).c_str());
  ::rmdir(directory.c_str());
}

struct KernelCode {
  ElfFile core;
  std::vector<GElf_Phdr> parts;
  std::string kallsyms;
  std::string modules;
};

KernelCode open_kernel_code(const std::string& kcore) {
  UniqueFd fd = open_regular_file(kcore);
  if (!fd) {
    const int error = errno;
    throw system_error(formatted("cannot read '{}'", printable(kcore)), error,
                       error == ENOENT ? "Only a kernel with CONFIG_PROC_KCORE has /proc/kcore."
                                       : "That takes root, and a kernel that is not locked down.");
  }
  auto core = ElfFile::open(std::move(fd));
  if (!core || core->header().e_type != ET_CORE || !core->is_64_bit())
    throw Error(formatted("'{}' is not the core of a 64-bit kernel", printable(kcore)),
                "Name /proc/kcore, or a copy of it.");
  const std::string beside = parent_directory(kcore);
  std::string kallsyms = read_file(beside + "kallsyms").value_or("");
  std::vector<GElf_Phdr> parts = find_code_segments(*core, kallsyms);
  if (parts.empty())
    throw Error(
        formatted("'{}kallsyms' gives no address in '{}'", printable(beside), printable(kcore)),
        formatted("It must be there, and from the same boot. {}", fix_for_hidden_addresses()));
  return {std::move(*core), std::move(parts), std::move(kallsyms),
          read_file(beside + "modules").value_or("")};
}

void make_private_directory(const std::string& path) {
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw cannot_write(path, errno);
}

void copy_kcore(const KernelCode& code, const std::string& directory) {
  make_private_directory(directory);
  const auto keep = [&](std::string_view name, const std::string& text) {
    ReplacingFile file(formatted("{}/{}", directory, name), kPrivateMode, Inherits::nothing);
    file.write(text);
    file.publish();
  };
  try {
    keep("kallsyms", code.kallsyms);
    keep("modules", code.modules);
    write_core(code.core, code.parts, directory + "/kcore");
  } catch (const Error&) {
    remove_kcore_copy(directory);
    throw;
  }
}

/// Only what a recorder writes is removed, so that anything else there keeps the name taken.
void remove_recording(const std::string& path) {
  if (::unlink(path.c_str()) == 0 || errno == ENOENT) return;
  if (struct stat status{}; ::lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return;
  remove_kcore_copy(path + "/kcore_dir");
  for (const std::string& name : list_directory(path)) {
    if (name == "data" || (name.starts_with("data.") && parse_integer<u32>(name.substr(5))))
      ::unlink(formatted("{}/{}", path, name).c_str());
  }
  ::rmdir(path.c_str());
}

/// The path without slashes at its end. Throws unless it is free, or names a recording.
std::string name_for_directory(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  struct stat status {};
  const bool is_free = path != "-" && ::lstat(path.c_str(), &status) != 0;
  if (!is_free && !S_ISREG(status.st_mode) &&
      !(S_ISDIR(status.st_mode) && open_regular_file(path + "/data")))
    throw Error(formatted("--kcore makes a directory, which cannot replace '{}'", printable(path)),
                "Give -o a new name, or that of an earlier recording.");
  return path;
}

}  // namespace

std::optional<std::string> cache_kcore(const std::string& kcore, const BuildIdCache& cache,
                                       bool always) {
  const KernelCode code = open_kernel_code(kcore);
  const std::string notes = parent_directory(kcore) + "../sys/kernel/notes";
  const BuildId id = BuildId::from_notes(read_file(notes).value_or(""), ByteOrder::native);
  if (id.empty())
    throw Error(
        formatted("'{}' gives no build id", printable(notes)),
        "Name /proc/kcore, or ROOT/proc/kcore with the kernel's /sys/kernel/notes below ROOT.");
  const std::string copies = formatted("{}/{}", kcore_cache(cache.root()), id.hex());
  for (const std::string& name : always ? std::vector<std::string>() : list_directory(copies)) {
    if (read_file(formatted("{}/{}/kallsyms", copies, name)) == code.kallsyms) return std::nullopt;
  }
  const std::string directory = formatted("{}/{}", copies, format_file_stamp(file_stamp_now()));
  cache.add(id, "[kernel.kallsyms]", "kallsyms", memory_file(code.kallsyms).get(), false);
  for (const std::string& above : {kcore_cache(cache.root()), copies})
    make_private_directory(above);
  copy_kcore(code, directory);
  return directory;
}

void remove_cached_kcores(const BuildIdCache& cache) {
  for (const std::string& id : list_directory(kcore_cache(cache.root()))) {
    const std::string copies = formatted("{}/{}", kcore_cache(cache.root()), id);
    for (const std::string& name : list_directory(copies))
      remove_kcore_copy(formatted("{}/{}", copies, name));
    ::rmdir(copies.c_str());
  }
  ::rmdir(kcore_cache(cache.root()).c_str());
}

void KcoreDirectory::check(const std::string& path) {
  if (::access(parent_directory(name_for_directory(path)).c_str(), W_OK | X_OK) != 0)
    throw cannot_write(path, errno);
  open_kernel_code(kRunningKcore);
}

KcoreDirectory::KcoreDirectory(std::string path) : path_(name_for_directory(std::move(path))) {
  temporary_ = path_ + ".XXXXXX";
  if (::mkdtemp(temporary_.data()) == nullptr) throw cannot_write(path_, errno);
  try {
    copy_kcore(open_kernel_code(kRunningKcore), temporary_ + "/kcore_dir");
  } catch (const Error&) {
    remove_recording(temporary_);
    throw;
  }
}

KcoreDirectory::~KcoreDirectory() {
  if (!temporary_.empty()) remove_recording(temporary_);
}

void KcoreDirectory::publish() {
  const std::string old = path_ + ".old";
  if (::access(path_.c_str(), F_OK) == 0) {
    remove_recording(old);
    if (std::rename(path_.c_str(), old.c_str()) != 0)
      throw system_error(formatted("cannot keep the earlier recording as '{}'", printable(old)),
                         errno, "Move it away, or name another place with -o.");
  }
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) throw cannot_write(path_, errno);
  temporary_.clear();
}

}  // namespace reperf
