#include "base/files/file_map.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files/file.h"

namespace reperf {

struct FileMap::Guard {
  std::atomic<char*> start = nullptr;
  std::atomic<size_t> size = 0;
  std::atomic<bool> has_failed = false;
};

namespace {

/// What one page table covers, so that a fault in one block maps no page of another.
constexpr u64 kMapBlockSize = 2 * kMiB;
constexpr int kZeroPages = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// A signal's handler has no other way to find them.
std::span<FileMap::Guard> map_guards() {
  static constinit std::array<FileMap::Guard, 16> guards{};
  return guards;
}

void replace_failed_map(int signal, siginfo_t* fault, void* /*context*/) {
  const int saved_errno = errno;
  for (FileMap::Guard& guard : map_guards()) {
    char* const start = guard.start;
    const size_t size = guard.size;
    if (fault->si_code <= 0 ||
        reinterpret_cast<uintptr_t>(fault->si_addr) - reinterpret_cast<uintptr_t>(start) >= size)
      continue;
    guard.has_failed = true;
    if (::mmap(start, size, PROT_READ, kZeroPages | MAP_FIXED, -1, 0) == MAP_FAILED) break;
    errno = saved_errno;
    return;
  }
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

/// Null if all are taken.
FileMap::Guard* guard_range(std::span<char> range) {
  for (FileMap::Guard& guard : map_guards()) {
    if (char* none = nullptr; !guard.start.compare_exchange_strong(none, range.data())) continue;
    guard.has_failed = false;
    guard.size = range.size();
    struct sigaction action {};
    action.sa_sigaction = replace_failed_map;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGBUS, &action, nullptr);
    return &guard;
  }
  return nullptr;
}

u64 room_for(const FileMap::File& file) {
  return round_up(file.size + FileMap::kMargin, kMapBlockSize);
}

}  // namespace

std::unique_ptr<FileMap> FileMap::create(std::span<const File> files) {
  u64 room = 0;
  for (const File& file : files) room += room_for(file);
  std::unique_ptr<FileMap> map(new FileMap);
  map->space_ = Mapping::create(-1, room + kMapBlockSize, PROT_READ, kZeroPages);
  if (!map->space_) return nullptr;
  char* next = map->space_.bytes().data();
  next += -reinterpret_cast<uintptr_t>(next) % kMapBlockSize;
  for (const File& file : files) {
    if (file.size > 0 &&
        ::mmap(next, file.size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.fd, 0) == MAP_FAILED)
      return nullptr;
    // The kernel then reads from the disk in large steps, and maps them at a stroke: a third of the
    // time.
    ::madvise(next, file.size, MADV_HUGEPAGE);
    map->starts_.push_back(std::exchange(next, next + room_for(file)));
  }
  map->files_.assign(files.begin(), files.end());
  map->holders_ = decltype(holders_)(room / kMapBlockSize);
  map->guard_ = guard_range(map->space_.bytes());
  return map->guard_ != nullptr ? std::move(map) : nullptr;
}

FileMap::~FileMap() {
  if (guard_ == nullptr) return;
  guard_->size = 0;
  guard_->start = nullptr;
}

void FileMap::hold(Bytes bytes) {
  const u64 start = bytes.data() - starts_[0];
  for (u64 block = start / kMapBlockSize; block * kMapBlockSize < start + bytes.size(); ++block)
    holders_[block].fetch_add(1, std::memory_order_relaxed);
}

void FileMap::release(Bytes bytes) {
  const u64 start = bytes.data() - starts_[0];
  for (u64 block = start / kMapBlockSize; block * kMapBlockSize < start + bytes.size(); ++block) {
    if (holders_[block].fetch_sub(1, std::memory_order_relaxed) == 1)
      ::madvise(starts_[0] + block * kMapBlockSize, kMapBlockSize, MADV_DONTNEED);
  }
}

bool FileMap::is_intact() const { return !guard_->has_failed; }

bool FileMap::has_shrunk() const {
  return std::ranges::any_of(files_, [](const File& file) {
    return static_cast<u64>(file_status(file.fd).st_size) < file.size;
  });
}

}  // namespace reperf
