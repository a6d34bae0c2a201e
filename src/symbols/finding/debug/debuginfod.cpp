#include "symbols/finding/debug/debuginfod.h"

#include <cerrno>
#include "base/shared_library.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

bool has_time_limit() {
  return parse_integer<u32>(environment("DEBUGINFOD_MAXTIME")).value_or(0) > 0;
}

}  // namespace

Debuginfod::Debuginfod(Progress progress)
    : progress_(std::move(progress)),
      stall_timeout_(parse_integer<u32>(environment("DEBUGINFOD_TIMEOUT")).value_or(10)) {}

UniqueFd Debuginfod::find_executable(const BuildId& id, std::string_view name) {
  return fetch("debuginfod_find_executable", id, name);
}

UniqueFd Debuginfod::find_debug_file(const BuildId& id, std::string_view name) {
  return fetch("debuginfod_find_debuginfo", id, name);
}

std::string Debuginfod::problem() const {
  const std::scoped_lock lock(mutex_);
  if (!problem_.empty() || too_large_ == 0) return problem_;
  return formatted(
      "{} from debuginfod would have exceeded DEBUGINFOD_MAXSIZE or DEBUGINFOD_MAXTIME. Raise "
      "those for more names.",
      counted(too_large_, "download"));
}

bool Debuginfod::note_progress(long done, long total) {
  const auto now = std::chrono::steady_clock::now();
  // Until the size is known, the first number only counts the calls.
  if (total > 0 && std::exchange(done_, done) != done) last_progress_ = now;
  if (progress_)
    progress_(activity_, total > 0 ? static_cast<double>(done) / static_cast<double>(total) : 0);
  if (stall_timeout_.count() == 0 || now - last_progress_ < stall_timeout_) return true;
  problem_ = formatted(
      "debuginfod gave nothing for {} s, and was not asked again. Set DEBUGINFOD_TIMEOUT to wait "
      "longer, or unset DEBUGINFOD_URLS.",
      stall_timeout_.count());
  return false;
}

UniqueFd Debuginfod::fetch(const char* function, const BuildId& id, std::string_view name) {
  using Callback = int(void* client, long done, long total);
  const std::scoped_lock lock(mutex_);
  if (id.empty() || !problem_.empty()) return {};
  const SharedLibrary library("libdebuginfod.so.1");
  auto* const begin = library.find<void*()>("debuginfod_begin");
  const std::unique_ptr<void, void (*)(void*)> client(begin != nullptr ? begin() : nullptr,
                                                      library.find<void(void*)>("debuginfod_end"));
  if (!client) {
    problem_ = "DEBUGINFOD_URLS is set, but its client library is missing. Install libdebuginfod1.";
    return {};
  }
  library.find<void(void*, void*)>("debuginfod_set_user_data")(client.get(), this);
  library.find<void(void*, Callback*)>("debuginfod_set_progressfn")(
      client.get(), [](void* own, long done, long total) {
        void* self =
            SharedLibrary("libdebuginfod.so.1").find<void*(void*)>("debuginfod_get_user_data")(own);
        return static_cast<Debuginfod*>(self)->note_progress(done, total) ? 0 : 1;
      });
  activity_ = formatted("Downloading for {}", printable(base_name(name)));
  last_progress_ = std::chrono::steady_clock::now();
  const int result = library.find<int(void*, const char*, int, char**)>(function)(
      client.get(), id.hex().c_str(), 0, nullptr);
  if (progress_) progress_({}, 1);
  const bool is_too_large = result == -EFBIG || (result == -ETIME && has_time_limit());
  too_large_ += is_too_large ? 1 : 0;
  if (result < 0 && result != -ENOENT && !is_too_large && problem_.empty())
    problem_ = formatted("debuginfod failed ({}), and was not asked again. Check DEBUGINFOD_URLS.",
                         errno_text(-result));
  return UniqueFd(std::max(result, -1));
}

}  // namespace reperf
