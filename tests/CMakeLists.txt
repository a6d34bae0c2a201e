# Never sanitized, and at a fixed address, where the example is position-independent.
add_executable(workload workloads/workload.cpp)
target_compile_options(workload PRIVATE -O1 -g -fno-omit-frame-pointer -fno-pie -Wall -Wextra)
target_link_options(workload PRIVATE -no-pie -static-libstdc++ -static-libgcc -Wl,--as-needed)
target_link_libraries(workload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
  add_executable(vmm workloads/vmm.cpp)
  target_compile_options(vmm PRIVATE -O1 -Wall -Wextra -Wno-missing-field-initializers)
  target_link_options(vmm PRIVATE -static-libstdc++ -static-libgcc)
  target_link_libraries(vmm PRIVATE Threads::Threads)
endif()

add_executable(fail_call workloads/fail_call.cpp)
target_compile_options(fail_call PRIVATE -O1 -Wall -Wextra -Wno-missing-field-initializers)
target_link_options(fail_call PRIVATE -static-libstdc++ -static-libgcc -Wl,--as-needed)
target_link_libraries(fail_call PRIVATE Threads::Threads)

# It is preloaded into sanitized programs and perf alike, so it is never sanitized, and shows them
# nothing of its C++ runtime.
add_library(simulator MODULE simulator/drivers.cpp simulator/interpose.cpp simulator/kernel.cpp
  simulator/machine.cpp simulator/sample_ring.cpp simulator/scheduling.cpp)
target_compile_options(simulator PRIVATE -O1 -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  -fvisibility=hidden -U_FORTIFY_SOURCE)
target_link_options(simulator PRIVATE -static-libstdc++ -static-libgcc
  -Wl,--exclude-libs,ALL,-Bsymbolic,--as-needed
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/simulator/exports.map)
target_link_libraries(simulator PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(simulator PROPERTIES UNITY_BUILD ON)

add_executable(library_user workloads/library_user.cpp)
target_link_libraries(library_user PRIVATE reperf::reperf reperf_options)

add_library(fuzz_targets STATIC fuzz/targets.cpp fuzz/guest_ram.cpp fuzz/recording.cpp)
target_include_directories(fuzz_targets PUBLIC .)
set(tested_layers base format kernel symbols history unwind capture reading analysis output fleet
  agent)
reperf_use_layers(fuzz_targets ${tested_layers})
foreach(target recording tracepoint symbols dwarf jit guest_ram syntax)
  # Only Clang has libFuzzer, so these are built by name, under the sanitize or fuzz preset.
  add_executable(fuzz_${target} EXCLUDE_FROM_ALL fuzz/fuzzer.cpp)
  target_compile_definitions(fuzz_${target} PRIVATE REPERF_FUZZ_TARGET=exercise_${target})
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${target} PRIVATE fuzz_targets)
  reperf_use_layers(fuzz_${target} base)
endforeach()

# The first release's examples, against today's public headers.
foreach(example count_region count_grid sample_stacks read_recording)
  add_executable(released_${example} released/0.1.0/examples/${example}.cpp)
  target_link_libraries(released_${example} PRIVATE reperf::reperf reperf_options)
  set_target_properties(released_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY released)
endforeach()

add_library(planted_fault OBJECT EXCLUDE_FROM_ALL lint/planted_fault.cpp)

find_package(GTest QUIET)
find_package(rapidcheck QUIET)
if(NOT GTest_FOUND OR NOT rapidcheck_FOUND)
  message(STATUS "No tests: they need GoogleTest and RapidCheck, which ./dev test installs.")
  return()
endif()

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(unit_tests ${unit_sources})
reperf_compile_in_batches(unit_tests)
# Optimising test code takes longer than running it.
target_compile_options(unit_tests PRIVATE -O0)
target_compile_options(fuzz_targets PRIVATE $<$<CONFIG:Release>:-O0>)
target_link_libraries(unit_tests PRIVATE fuzz_targets GTest::gmock_main rapidcheck)
reperf_use_layers(unit_tests ${tested_layers})
# cli/allowed_skips.py reads the reports.
add_test(NAME unit COMMAND unit_tests --gtest_brief=1 --gtest_output=xml:unit.xml)
set(property_cases 100)
if(REPERF_SANITIZERS)
  set(property_cases 30)
endif()
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=${property_cases}")

add_test(NAME cli COMMAND /usr/bin/python3 -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/cli
  --junitxml=cli.xml)
set_tests_properties(cli PROPERTIES ENVIRONMENT "REPERF_BUILD=${PROJECT_BINARY_DIR}")
