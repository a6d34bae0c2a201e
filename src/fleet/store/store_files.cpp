#include "fleet/store/store_files.h"

#include <unistd.h>

#include <random>

#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/folder.h"
#include "fleet/store/s3_files.h"

namespace reperf {
namespace {

/// The directory is opened anew each time, since it may have been mounted or replaced. One that has
/// vanished is not made again: files would be hidden when its file system is mounted over them.
class DirectoryFiles : public StoreFiles {
 public:
  explicit DirectoryFiles(std::string path) : path_(std::move(path)) {}

  void check_writable() override {
    // Stacks are as private as recordings. Whoever wants to share them makes the directory.
    const Folder store = Folder::make(path_, S_IRWXU);
    const std::string name = formatted("{}-{:x}", kWriteProbe, std::random_device()());
    store.add(name, kPrivateMode, [](int fd) { return write_all(fd, std::string_view("\n")); });
    store.remove(name);
  }

  void put(const std::string& name, int fd) override {
    const u64 size = file_status(fd).st_size;
    folder_of(name).add(std::string(base_name(name)), kPublicMode,
                        [&](int copy) { return copy_bytes(fd, FileOffset{0}, size, copy); });
  }

  void remove(const std::string& name) override {
    if (::access((path_ + "/" + name).c_str(), F_OK) != 0 && errno == ENOENT) return;
    folder_of(name).remove(std::string(base_name(name)));
  }

 private:
  [[nodiscard]] Folder folder_of(const std::string& name) const {
    const std::vector<std::string_view> parts = split(name, "/");
    Folder folder = Folder::open(path_);
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
      if (parts[i] == "..") throw Error(formatted("'{}' is outside the store", printable(name)));
      folder = folder.subfolder(std::string(parts[i]), ACCESSPERMS);
    }
    return folder;
  }

  std::string path_;
};

}  // namespace

std::unique_ptr<StoreFiles> StoreFiles::open(const StoreAddress& address, std::stop_token stop) {
  if (address.is_s3()) return std::make_unique<S3Files>(address, std::move(stop));
  return std::make_unique<DirectoryFiles>(address.path);
}

}  // namespace reperf
