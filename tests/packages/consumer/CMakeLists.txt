# Uses the library as another project would: installed, or fetched from REPERF_REPOSITORY.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(REPERF_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(reperf GIT_REPOSITORY ${REPERF_REPOSITORY} GIT_TAG HEAD)
  FetchContent_MakeAvailable(reperf)
else()
  find_package(reperf 0.1 REQUIRED)
endif()

add_executable(consumer ../../../examples/count_region.cpp)
target_link_libraries(consumer PRIVATE reperf::reperf)
