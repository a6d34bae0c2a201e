// libFuzzer's entry point. The build makes one program from it for each REPERF_FUZZ_TARGET.
#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  reperf::REPERF_FUZZ_TARGET({data, size});
  return 0;
}

// libelf 0.188 loses its copy of the section names of some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }
