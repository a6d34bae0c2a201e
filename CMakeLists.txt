cmake_minimum_required(VERSION 3.22)
project(reperf VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "A fast replacement for Linux perf")

option(REPERF_STATIC_DEPENDENCIES "Link libraries statically, which halves start-up time" ON)
option(REPERF_BUILD_TESTS "Build the tests, if GoogleTest is installed" ${PROJECT_IS_TOP_LEVEL})
option(REPERF_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
set(REPERF_SANITIZERS "" CACHE STRING "Value for -fsanitize=")

# CMake's own default would install an unoptimised program.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(src)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  include(cmake/packaging.cmake)
endif()
if(REPERF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT REPERF_SANITIZERS)
    add_subdirectory(bench)
  endif()
endif()
