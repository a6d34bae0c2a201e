#include "agent/receivers/receiver.h"
#include "base/strings/formatted.h"
#include "fleet/store/parquet_writer.h"
#include "fleet/store/store_files.h"

namespace reperf {
namespace {

class StoreReceiver : public Receiver {
 public:
  StoreReceiver(StoreAddress address, std::stop_token stop)
      : address_(std::move(address)), files_(StoreFiles::open(address_, std::move(stop))) {
    if (address_.is_s3()) endpoint_ = S3Settings::current().endpoint;
  }

  [[nodiscard]] std::string address() const override { return address_.text(); }

  [[nodiscard]] std::string identity() const override {
    return endpoint_.empty() ? address() : formatted("{} at {}", address(), endpoint_);
  }

  void check() override { files_->check_writable(); }

  std::vector<std::string> encode(const IntervalProfile& interval) override {
    // After a failure, a database may hold half of an interval.
    std::unique_ptr<DuckDb> database = database_ ? std::move(database_) : new_database();
    std::vector<std::string> files;
    files.push_back(encode_interval_file(*database, interval));
    database_ = std::move(database);
    return files;
  }

  void send(const std::string& name, int fd) override { files_->put(interval_file_name(name), fd); }

 private:
  static std::unique_ptr<DuckDb> new_database() {
    return std::make_unique<DuckDb>(DuckDbLimits{.threads = 1});
  }

  StoreAddress address_;
  std::string endpoint_;
  std::unique_ptr<StoreFiles> files_;
  std::unique_ptr<DuckDb> database_ = new_database();
};

}  // namespace

std::unique_ptr<Receiver> make_store_receiver(std::string_view address, std::stop_token stop) {
  return std::make_unique<StoreReceiver>(StoreAddress::parse(address), std::move(stop));
}

}  // namespace reperf
