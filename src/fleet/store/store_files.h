#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/types.h"
#include "fleet/store/store_address.h"

namespace reperf {

/// Changes the files of a store. Names are below its address, as "day=2026-01-31/x.parquet".
/// Failures are thrown as Error, or as PassingError if the same call may work later.
class StoreFiles {
 public:
  static std::unique_ptr<StoreFiles> open(const StoreAddress& address, std::stop_token stop = {});
  virtual ~StoreFiles() = default;

  /// Throws if the address or the credentials are wrong, or do not allow writing. Only this
  /// makes a directory that is missing.
  virtual void check_writable() = 0;
  /// Copies all of an open regular file. The copy appears whole and durable, or not at all. If the
  /// name is taken, that file stays, and this succeeds.
  virtual void put(const std::string& name, int fd) = 0;
  /// Succeeds if there is no such file.
  virtual void remove(const std::string& name) = 0;

 protected:
  /// The file that `check_writable` writes and removes. Query engines skip such a name.
  static constexpr const char* kWriteProbe = ".reperf-write-check";
};

}  // namespace reperf
