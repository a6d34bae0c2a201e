# Defines deps::NAME for a C library, preferring its static archive if so configured.
function(reperf_find_library name header package)
  set(candidates ${name})
  if(REPERF_STATIC_DEPENDENCIES)
    list(PREPEND candidates lib${name}.a)
  endif()
  find_library(REPERF_${name}_LIBRARY NAMES ${candidates})
  find_path(REPERF_${name}_INCLUDE ${header})
  if(NOT REPERF_${name}_LIBRARY OR NOT REPERF_${name}_INCLUDE)
    message(FATAL_ERROR "lib${name} is missing. Install ${package}, or run ./dev build.")
  endif()
  add_library(deps::${name} UNKNOWN IMPORTED)
  set_target_properties(deps::${name} PROPERTIES
    IMPORTED_LOCATION ${REPERF_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${REPERF_${name}_INCLUDE}
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

reperf_find_library(z zlib.h zlib1g-dev)
reperf_find_library(zstd zstd.h libzstd-dev)
reperf_find_library(elf gelf.h libelf-dev deps::z)
reperf_find_library(lzma lzma.h liblzma-dev)
reperf_find_library(dw elfutils/libdw.h libdw-dev deps::elf)
reperf_find_library(tinfo term.h libncurses-dev)
reperf_find_library(ncursesw curses.h libncurses-dev deps::tinfo)
reperf_find_library(iberty libiberty/demangle.h libiberty-dev)

# Abseil's CMake package describes only its shared libraries, so the parts of its strings and
# hash tables are found one by one. Each stands before those that it uses.
add_library(reperf_abseil INTERFACE)
set(REPERF_ABSL_PARTS
  strings strings_internal raw_hash_set hash city low_level_hash throw_delegate raw_logging_internal)
list(TRANSFORM REPERF_ABSL_PARTS PREPEND absl_)
foreach(part ${REPERF_ABSL_PARTS})
  reperf_find_library(${part} absl/container/flat_hash_map.h libabsl-dev)
  target_link_libraries(reperf_abseil INTERFACE deps::${part})
endforeach()

function(reperf_require_header header package)
  find_path(REPERF_${package}_INCLUDE ${header})
  if(NOT REPERF_${package}_INCLUDE)
    message(FATAL_ERROR "${header} is missing. Install ${package}, or run ./dev build.")
  endif()
  include_directories(SYSTEM ${REPERF_${package}_INCLUDE})
endfunction()

# The last is all headers, and the others are loaded on first use.
reperf_require_header(perfmon/pfmlib_perf_event.h libpfm4-dev)
reperf_require_header(capstone/capstone.h libcapstone-dev)
if(PROJECT_IS_TOP_LEVEL)
  reperf_require_header(curl/curl.h libcurl4-openssl-dev)
  reperf_require_header(microhttpd.h libmicrohttpd-dev)
endif()
reperf_require_header(protozero/pbf_writer.hpp libprotozero-dev)

# Optional, since the package is large and only this header of it is used.
find_path(REPERF_LLVM_DEMANGLER llvm/Demangle/ItaniumDemangle.h
  PATHS /usr/include/llvm-19 NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(NOT REPERF_LLVM_DEMANGLER)
  message(STATUS "Names with C++20 constraints stay mangled: install llvm-19-dev to read them.")
endif()
