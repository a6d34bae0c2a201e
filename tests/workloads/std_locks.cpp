// Waits on a std::mutex and a std::condition_variable. Built as a shared library, whose variables
// they are.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace store {

std::mutex lock;
std::condition_variable filled;
bool is_filled = false;

[[gnu::noinline]] void consume() {
  std::unique_lock<std::mutex> held(lock);
  filled.wait(held, [] { return is_filled; });
}

}  // namespace store

extern "C" int main() {
  constexpr std::chrono::milliseconds kLongEnoughToBlock(60);
  store::lock.lock();
  std::thread consumer(store::consume);
  std::this_thread::sleep_for(kLongEnoughToBlock);
  store::lock.unlock();
  std::this_thread::sleep_for(kLongEnoughToBlock);
  {
    const std::lock_guard<std::mutex> held(store::lock);
    store::is_filled = true;
  }
  store::filled.notify_one();
  consumer.join();
}
