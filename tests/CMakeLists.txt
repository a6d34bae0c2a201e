# Never sanitized, and at a fixed address, where the example is position-independent.
add_executable(workload workloads/workload.cpp)
target_compile_options(workload PRIVATE -O1 -g -fno-omit-frame-pointer -fno-pie -Wall -Wextra)
target_link_options(workload PRIVATE -no-pie -static-libstdc++ -static-libgcc -Wl,--as-needed)
target_link_libraries(workload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

find_package(GTest QUIET)
find_package(rapidcheck QUIET)
if(NOT GTest_FOUND OR NOT rapidcheck_FOUND)
  message(STATUS "No tests: they need GoogleTest and RapidCheck, which ./dev test installs.")
  return()
endif()

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE .)
# Optimising test code takes longer than running it.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE reperf_cli GTest::gmock_main rapidcheck)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

add_test(NAME cli COMMAND /usr/bin/python3 -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(cli PROPERTIES ENVIRONMENT "REPERF_BUILD=${PROJECT_BINARY_DIR}")
