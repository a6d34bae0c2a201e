#include "capture/guests/guest_file_keeper.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/start_thread.h"
#include "format/files/name_notes.h"
#include "kernel/kvm/vm_search.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

constexpr std::chrono::milliseconds kMakerTick{100};
constexpr std::chrono::milliseconds kFirstMakerPause{200};
constexpr std::chrono::seconds kLongestMakerPause{30};
/// A maker that fails slowly, as on a guest that is no Linux, gets one part in this many of a core.
constexpr int kMakerShare = 20;
/// The end of the recording does not wait for the repeat of an attempt that took longer.
constexpr std::chrono::milliseconds kSlowAttempt{500};
/// Bounds the notes for a host whose VMs come and go.
constexpr size_t kMostMakerProblems = 100;

std::string describe_maker_problem(Pid monitor, std::string_view kind, const Error& error) {
  const std::string name = read_guest_name(monitor);
  return std::string(trim(formatted("No {} of VM {}{} were kept: {}. {}", kind, raw(monitor),
                                    name.empty() ? "" : formatted(" ({})", printable(name)),
                                    error.what(), error.fix())));
}

}  // namespace

GuestFileKeeper::GuestFileKeeper(std::vector<GuestFileMaker> makers,
                                 std::function<void(Pid)> announce)
    : makers_(std::move(makers)), announce_(std::move(announce)) {
  if (makers_.empty()) return;
  thread_ = start_thread([this](const std::stop_token& stop) { work(stop); });
}

void GuestFileKeeper::add_monitor(Pid monitor) {
  const std::scoped_lock lock(mutex_);
  for (size_t maker = 0; maker < makers_.size(); ++maker) {
    if (!makers_[maker].find_monitors && jobs_.try_emplace({monitor, maker}).second)
      has_new_job_ = true;
  }
  changed_.notify_all();
}

void GuestFileKeeper::forget(Pid monitor) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_, [&](const auto& entry) { return entry.first.first == monitor; });
}

void GuestFileKeeper::work(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    ask_for_monitors();
    run_due_jobs(false);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, kMakerTick, [&] { return has_new_job_; });
    has_new_job_ = false;
  }
}

void GuestFileKeeper::ask_for_monitors() {
  for (size_t maker = 0; maker < makers_.size(); ++maker) {
    if (!makers_[maker].find_monitors) continue;
    for (const Pid monitor : makers_[maker].find_monitors()) {
      std::unique_lock lock(mutex_);
      if (!jobs_.try_emplace({monitor, maker}).second) continue;
      lock.unlock();
      announce_(monitor);
    }
  }
}

void GuestFileKeeper::run_due_jobs(bool is_last_turn) {
  std::vector<JobKey> due;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [key, job] : jobs_) {
      if (job.due == Steady::time_point::max()) continue;
      if (is_last_turn ? job.cost < kSlowAttempt : job.due <= Steady::now()) due.push_back(key);
    }
  }
  for (const JobKey& key : due) attempt(key);
}

void GuestFileKeeper::attempt(JobKey key) {
  const GuestFileMaker& maker = makers_[key.second];
  const auto is_running = [&] { return !read_arguments(key.first).empty(); };
  const Steady::time_point start = Steady::now();
  std::optional<std::string> made;
  std::string problem;
  try {
    if (is_running()) made = maker.make(key.first);
  } catch (const Error& error) {
    problem = describe_maker_problem(key.first, maker.kind, error);
  } catch (const std::exception& error) {
    problem = describe_maker_problem(key.first, maker.kind, Error(error.what(), ""));
  }
  const bool has_ended = !made && !is_running();

  const std::scoped_lock lock(mutex_);
  const auto found = jobs_.find(key);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  job.cost = Steady::now() - start;
  job.pause = std::clamp<Steady::duration>(2 * job.pause, kFirstMakerPause, kLongestMakerPause);
  job.due = has_ended || (made && !maker.refreshes)
                ? Steady::time_point::max()
                : Steady::now() + std::max(job.pause, job.cost * kMakerShare);
  if (made && !made->empty() && (!job.contents || *job.contents != *made)) {
    job.contents = std::make_shared<const std::string>(std::move(*made));
    job.edition = ++editions_;
    job.is_news = true;
  }
  if (job.contents) {
    problems_.erase(key);
  } else if (problems_.size() < kMostMakerProblems) {
    if (has_ended) {
      problems_.try_emplace(key, formatted("No {} of VM {} were kept: it ended too soon.",
                                           maker.kind, raw(key.first)));
    } else if (!problem.empty()) {
      problems_[key] = std::move(problem);
    }
  }
}

bool GuestFileKeeper::has_news() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(jobs_, [](const auto& entry) { return entry.second.is_news; });
}

void GuestFileKeeper::take_news(const TakeFile& take) {
  std::vector<std::pair<std::string, std::shared_ptr<const std::string>>> files;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [key, job] : jobs_) {
      if (!std::exchange(job.is_news, false)) continue;
      files.emplace_back(GuestFileName{key.first, job.edition, makers_[key.second].kind}.text(),
                         job.contents);
    }
  }
  for (const auto& [name, contents] : files) take(name, *contents);
}

void GuestFileKeeper::start_file() {
  const std::scoped_lock lock(mutex_);
  for (auto& [key, job] : jobs_) job.is_news = job.contents != nullptr;
}

std::vector<std::string> GuestFileKeeper::finish() {
  if (!thread_.joinable()) return {};
  thread_.request_stop();
  thread_.join();
  ask_for_monitors();
  run_due_jobs(true);
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> sentences;
  sentences.reserve(problems_.size());
  for (const auto& [key, problem] : problems_) sentences.push_back(problem);
  return sentences;
}

}  // namespace reperf
