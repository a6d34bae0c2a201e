// Programs whose behaviour is known by construction. `workload MODE [NUMBER]`; see kModes.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>
#include <vector>

extern "C" {

/// Tests watch it with a breakpoint.
volatile long watched_variable;

[[gnu::noinline]] void spin_steps(long steps) {
  for (long step = 0; step < steps; ++step) asm volatile("" : "+r"(step));
}

}  // extern "C"

namespace {

long thread_cpu_millis() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

template <class Step>
void repeat_for(long millis, Step step) {
  for (const long start = thread_cpu_millis(); thread_cpu_millis() - start < millis;) step();
}

void spin(long millis) {
  repeat_for(millis, [] { spin_steps(100'000); });
}

/// A system call that nothing else makes.
void call_getpgid(long times) {
  for (long call = 0; call < times; ++call) syscall(SYS_getpgid, call % 10 == 0 ? getpid() : 0);
}

void announce_ready() {
  std::puts("ready");
  std::fflush(stdout);
}

/// Returns at a byte on standard input, or at its end.
void await_input() {
  char byte = 0;
  if (read(STDIN_FILENO, &byte, 1) < 0) std::exit(1);
}

pthread_t start_thread(void* (*body)(void*), void* argument = nullptr) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{256} * 1024);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, body, argument) != 0) std::exit(1);
  pthread_attr_destroy(&attributes);
  return thread;
}

/// `base` plus its number of calls on each CPU that is allowed.
void calls_on_each_cpu(long base) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (CPU_ISSET(cpu, &allowed) && sched_setaffinity(0, sizeof one, &one) == 0)
      call_getpgid(base + cpu);
  }
}

void start_idle_threads(long count) {
  for (long thread = 0; thread < count; ++thread) {
    start_thread([](void*) -> void* {
      while (true) pause();
    });
  }
}

void idle_threads(long count) {
  start_idle_threads(count);
  announce_ready();
  await_input();
}

/// Threads that do nothing but start threads that end at once.
void churn(long starters) {
  for (long starter = 0; starter < starters; ++starter) {
    start_thread([](void*) -> void* {
      while (true) {
        std::array<pthread_t, 8> brief{};
        for (pthread_t& thread : brief) {
          thread = start_thread([](void*) -> void* {
            usleep(300);
            return nullptr;
          });
        }
        for (const pthread_t thread : brief) pthread_join(thread, nullptr);
      }
    });
  }
  idle_threads(20);
}

constexpr long kCallsPerThread = 10;

/// Starts a thread every half millisecond until told to go; then each makes its calls.
/// Prints how many there were.
void growing(long idle) {
  start_idle_threads(idle);
  struct Shared {
    pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
    volatile bool go = false;
  } shared;
  pthread_rwlock_wrlock(&shared.gate);
  // The starter has the highest thread id, so it is the last to be attached to.
  const pthread_t starter = start_thread(
      [](void* state) -> void* {
        std::vector<pthread_t> threads;
        while (!static_cast<Shared*>(state)->go && threads.size() < 3000) {
          threads.push_back(start_thread(
              [](void* same) -> void* {
                pthread_rwlock_rdlock(&static_cast<Shared*>(same)->gate);
                call_getpgid(kCallsPerThread);
                return nullptr;
              },
              state));
          usleep(500);
        }
        for (const pthread_t thread : threads) pthread_join(thread, nullptr);
        std::printf("%zu\n", threads.size());
        return nullptr;
      },
      &shared);
  announce_ready();
  await_input();
  shared.go = true;
  pthread_rwlock_unlock(&shared.gate);
  pthread_join(starter, nullptr);
}

/// After input arrives, the main thread makes `calls` calls and a second one twice as many.
void calls_on_cue(long calls) {
  struct Shared {
    pthread_barrier_t cue;
    long calls;
  } shared{{}, calls};
  pthread_barrier_init(&shared.cue, nullptr, 2);
  const pthread_t second = start_thread(
      [](void* state) -> void* {
        pthread_barrier_wait(&static_cast<Shared*>(state)->cue);
        calls_on_each_cpu(2 * static_cast<Shared*>(state)->calls);
        return nullptr;
      },
      &shared);
  announce_ready();
  await_input();
  pthread_barrier_wait(&shared.cue);
  calls_on_each_cpu(calls);
  pthread_join(second, nullptr);
}

/// Spins in a named thread and in a forked child that does not exec.
void family(long millis) {
  const pthread_t helper = start_thread(
      [](void* time) -> void* {
        pthread_setname_np(pthread_self(), "helper");
        spin(*static_cast<long*>(time));
        return nullptr;
      },
      &millis);
  if (fork() == 0) {
    spin(millis);
    _exit(0);
  }
  pthread_join(helper, nullptr);
  wait(nullptr);
}

void in_vdso(long millis) {
  repeat_for(millis, [] {
    for (int call = 0; call < 10'000; ++call) std::time(nullptr);
  });
}

void through_plt(long millis) {
  repeat_for(millis, [] {
    for (int call = 0; call < 10'000; ++call)
      watched_variable = static_cast<long>(pthread_self()) + sched_getcpu();
  });
}

/// Loads the maths library only after input arrives, and computes in it.
void late_library(long millis) {
  announce_ready();
  await_input();
  auto* const cube_root =
      reinterpret_cast<double (*)(double)>(dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt"));
  repeat_for(millis, [&] {
    for (int number = 0; number < 10'000; ++number) cube_root(number);
  });
}

void write_variable(long times) {
  for (long write = 0; write < times; ++write) watched_variable = write;
}

[[gnu::noinline]] void touch_pages(long pages) {
  const long page_size = ::sysconf(_SC_PAGESIZE);
  void* memory = ::mmap(nullptr, pages * page_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::abort();
  ::madvise(memory, pages * page_size, MADV_NOHUGEPAGE);
  for (long page = 0; page < pages; ++page)
    static_cast<volatile char*>(memory)[page * page_size] = 1;
}

struct Mode {
  std::string_view name;
  void (*run)(long);
};

constexpr auto kModes = std::to_array<Mode>({
    {"calls", call_getpgid},
    {"calls-on-cue", calls_on_cue},
    {"calls-on-each-cpu", calls_on_each_cpu},
    {"churn", churn},
    {"family", family},
    {"growing", growing},
    {"idle", idle_threads},
    {"late-library", late_library},
    {"plt", through_plt},
    {"spin", spin},
    {"steps", spin_steps},
    {"touch", touch_pages},
    {"vdso", in_vdso},
    {"write-variable", write_variable},
});

}  // namespace

int main(int argc, char** argv) {
  for (const Mode& mode : kModes) {
    if (argc != 3 || mode.name != argv[1]) continue;
    mode.run(std::strtol(argv[2], nullptr, 10));
    return 0;
  }
  std::fputs("Usage: workload MODE NUMBER\n", stderr);
  return 2;
}
