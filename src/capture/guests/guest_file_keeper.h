#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "capture/guests/guest_file_maker.h"

namespace reperf {

/// Runs GuestFileMakers on a thread of its own, and holds their files for the writer. Any thread
/// may use it.
class GuestFileKeeper {
 public:
  using TakeFile = std::function<void(const std::string& name, Bytes contents)>;

  /// `announce` is told of the processes that the makers find themselves.
  GuestFileKeeper(std::vector<GuestFileMaker> makers, std::function<void(Pid)> announce);

  void add_monitor(Pid monitor);
  void forget(Pid monitor);

  [[nodiscard]] bool has_news() const;
  /// Hands out the files that have been made since the last call.
  void take_news(const TakeFile& take);
  /// Makes all files news again.
  void start_file();

  /// Gives the makers a last turn and waits for them. Returns a sentence for each that has failed.
  std::vector<std::string> finish();

 private:
  using Steady = std::chrono::steady_clock;
  /// The monitor, and the index of the maker.
  using JobKey = std::pair<Pid, size_t>;

  struct Job {
    Steady::time_point due;
    Steady::duration pause{};
    /// Of the latest attempt.
    Steady::duration cost{};
    std::shared_ptr<const std::string> contents;
    u32 edition = 0;
    bool is_news = false;
  };

  void work(const std::stop_token& stop);
  void ask_for_monitors();
  void run_due_jobs(bool is_last_turn);
  void attempt(JobKey key);

  const std::vector<GuestFileMaker> makers_;
  const std::function<void(Pid)> announce_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<JobKey, Job> jobs_;
  std::map<JobKey, std::string> problems_;
  /// Editions count up across all files, so that a pid that is used again gets later ones.
  u32 editions_ = 0;
  bool has_new_job_ = false;
  std::jthread thread_;
};

}  // namespace reperf
