#include "agent/delivery/spool_queue.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {

std::string trouble_note(const Error& error, std::string_view consequence) {
  std::string_view cause = error.what();
  if (cause.ends_with('.')) cause.remove_suffix(1);
  return formatted("{}. {}{}{}", cause, consequence, error.fix().empty() ? "" : "\n  ",
                   error.fix());
}

SpoolQueue::SpoolQueue(SpoolPlace place, std::string address, std::string identity, Notify notify)
    : place_(std::move(place)),
      address_(std::move(address)),
      identity_(std::move(identity)),
      notify_(std::move(notify)) {
  try {
    write_out();
  } catch (const PassingError& error) {
    say_unwritable(error);
  } catch (const Error& error) {
    throw Error(formatted("the spool is unusable: {}", error.what()),
                "Name a directory of your own with --spool.");
  }
}

void SpoolQueue::push(std::string name, std::string bytes) {
  bytes_ += bytes.size();
  bytes_in_memory_ += bytes.size();
  in_memory_.push_back({{}, std::move(name), std::move(bytes)});
  write_out_or_say();
  keep_bounds();
}

std::optional<SpoolQueue::Taken> SpoolQueue::take() {
  while (size() > 0) {
    const Waiting& oldest = sending_.emplace(pop_oldest());
    if (!oldest.is_on_disk()) return Taken{oldest.name, memory_file(oldest.bytes)};
    if (UniqueFd fd = folder_ ? folder_->open_checked(oldest.file) : UniqueFd())
      return Taken{oldest.file.name(), std::move(fd)};
    const std::string& entry = oldest.file.entry;
    notify_(formatted("The spool's file '{}' is damaged or gone, so it is not sent to {}.",
                      printable(folder_ ? folder_->slot().path_of(entry) : entry), address_));
    ++dropped_;
    settle();
  }
  return std::nullopt;
}

void SpoolQueue::settle() {
  if (sending_) discard(*sending_);
  sending_.reset();
  if (size() == 0) said_full_ = false;
}

void SpoolQueue::put_back() {
  if (!sending_) return;
  bytes_ += sending_->size();
  bytes_in_memory_ += sending_->bytes.size();
  (sending_->is_on_disk() ? on_disk_ : in_memory_).push_front(std::move(*sending_));
  sending_.reset();
  keep_bounds();
}

void SpoolQueue::set_worked() {
  has_worked_ = true;
  write_out_or_say();
}

void SpoolQueue::close() {
  write_out_or_say();
  for (; !in_memory_.empty(); ++dropped_) pop(in_memory_);
}

void SpoolQueue::write_out() {
  if (folder_ && folder_->is_gone()) folder_.reset();
  if (!folder_) folder_.emplace(place_.directory, identity_);
  for (SpoolFile& file : folder_->take_over()) {
    bytes_ += file.size;
    on_disk_.push_back({std::move(file), {}, {}});
  }
  while (!in_memory_.empty()) {
    Waiting& oldest = in_memory_.front();
    on_disk_.push_back({folder_->add(oldest.name, oldest.bytes), {}, {}});
    bytes_in_memory_ -= oldest.bytes.size();
    in_memory_.pop_front();
    said_unwritable_ = false;
  }
  if (has_worked_ && !folder_->has_worked()) folder_->set_worked();
}

void SpoolQueue::write_out_or_say() {
  try {
    write_out();
  } catch (const Error& error) {
    say_unwritable(error);
  }
}

void SpoolQueue::say_unwritable(const Error& error) {
  if (std::exchange(said_unwritable_, true)) return;
  notify_(trouble_note(
      error,
      formatted("Meanwhile, profiles for {} wait in memory, and are still sent.", address_)));
}

void SpoolQueue::keep_bounds() {
  const u64 before = dropped_;
  for (; bytes_ > place_.most_bytes && on_disk_.size() + in_memory_.size() > 1; ++dropped_)
    discard(pop_oldest());
  // Room made on a full disk would go to whoever filled it, so the files there stay.
  for (; bytes_in_memory_ > place_.most_bytes_in_memory && in_memory_.size() > 1; ++dropped_)
    pop(in_memory_);
  if (dropped_ == before || std::exchange(said_full_, true)) return;
  notify_(formatted("The spool is full, so the oldest profiles for {} are being dropped.\n  {}",
                    address_,
                    in_memory_.empty() ? "Raise --spool-size to outlast a longer outage."
                                       : "Free some space on its disk."));
}

SpoolQueue::Waiting SpoolQueue::pop(std::deque<Waiting>& from) {
  Waiting oldest = std::move(from.front());
  from.pop_front();
  bytes_ -= oldest.size();
  bytes_in_memory_ -= oldest.bytes.size();
  return oldest;
}

void SpoolQueue::discard(const Waiting& profile) const {
  if (profile.is_on_disk() && folder_) folder_->remove(profile.file);
}

}  // namespace reperf
