add_library(reperf_options INTERFACE)
target_compile_options(reperf_options INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  $<$<BOOL:${REPERF_WARNINGS_AS_ERRORS}>:-Werror>
  -ffunction-sections -fdata-sections
  # GCC otherwise spends a tenth of its time collecting its garbage.
  $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
target_link_options(reperf_options INTERFACE -Wl,--gc-sections,-z,now)
# A project that takes in the library chooses its own runtime.
if(REPERF_STATIC_DEPENDENCIES AND PROJECT_IS_TOP_LEVEL)
  target_link_options(reperf_options INTERFACE -static-libstdc++ -static-libgcc)
endif()
if(REPERF_SANITIZERS)
  target_compile_options(reperf_options INTERFACE
    -fsanitize=${REPERF_SANITIZERS} -fno-sanitize-recover=all)
  target_link_options(reperf_options INTERFACE -fsanitize=${REPERF_SANITIZERS})
endif()

# Parsing the standard headers once saves a third of the build's time.
function(reperf_precompile_headers target)
  if(CMAKE_UNITY_BUILD)
    return()
  elseif(target STREQUAL reperf_base)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <charconv> <chrono>
      <deque> <functional> <map> <memory> <mutex> <optional> <set> <span> <string> <thread>
      <variant> <vector> <fmt/core.h> <absl/container/flat_hash_map.h>)
  else()
    target_precompile_headers(${target} REUSE_FROM reperf_base)
  endif()
endfunction()

# Compiling several files as one takes half the time, but GCC then inlines less. It is for code that
# does not run once for each sample, which gains nothing from -O3 either.
function(reperf_compile_in_batches)
  set(batch_size 32)
  if(DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
    set(batch_size ${CMAKE_UNITY_BUILD_BATCH_SIZE})
  endif()
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${batch_size})
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
  endforeach()
endfunction()

# The same for a target that has such code too, in the files whose names, without the extension,
# match the expressions. Such code makes small structures and copies them at
# once; joined into vectors, those loads would wait for the stores.
function(reperf_compile_alone target)
  if(CMAKE_UNITY_BUILD)
    return()
  endif()
  reperf_compile_in_batches(${target})
  get_target_property(alone ${target} SOURCES)
  list(JOIN ARGN "|" expression)
  list(FILTER alone INCLUDE REGEX "/(${expression})\\.cpp$")
  set_source_files_properties(${alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3;-fno-tree-slp-vectorize>")
endfunction()

# Lets a target include the headers of these layers, and of no other.
function(reperf_use_layers target)
  list(TRANSFORM ARGN PREPEND reperf_)
  target_link_libraries(${target} PRIVATE reperf_options ${ARGN})
endfunction()

# Makes the library reperf_NAME from the folder NAME. Its include directory holds nothing but a
# link to that folder, and links are private, so a header of a layer that USES does not name is
# not found.
function(reperf_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(include_dir ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_dir})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${include_dir}/${name} SYMBOLIC)
  add_library(reperf_${name} STATIC ${sources})
  target_include_directories(reperf_${name} PUBLIC ${include_dir})
  reperf_use_layers(reperf_${name} ${layer_USES})
  target_link_libraries(reperf_${name} PRIVATE ${layer_LIBRARIES})
  reperf_precompile_headers(reperf_${name})
endfunction()
