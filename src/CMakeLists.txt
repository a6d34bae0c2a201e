reperf_layer(base reperf_options reperf_hash_tables Threads::Threads)
reperf_layer(format reperf_base deps::zstd)
reperf_layer(kernel reperf_format ${CMAKE_DL_LIBS})
reperf_layer(symbols reperf_kernel deps::dw deps::iberty deps::lzma)
reperf_layer(capture reperf_symbols)
reperf_layer(analysis reperf_capture)
reperf_layer(api)
reperf_layer(output reperf_analysis nlohmann_json::nlohmann_json)
reperf_layer(cli reperf_api reperf_output deps::ncursesw)
reperf_compile_in_batches(reperf_kernel reperf_capture reperf_api reperf_cli)

include(${PROJECT_SOURCE_DIR}/cmake/page.cmake)
target_include_directories(reperf_output SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

# Those who link the library see its public headers, and nothing else of ours.
target_include_directories(reperf_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(reperf_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(reperf_api PRIVATE reperf_analysis)
target_compile_features(reperf_api PUBLIC cxx_std_20)
add_library(reperf::reperf ALIAS reperf_api)

# Debian has no static fmt. One file compiles it; the rest see only its light core header.
target_include_directories(reperf_base SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(base/formatted.cpp PROPERTIES
  COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(cli/screen.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(reperf_cli PRIVATE REPERF_VERSION="${PROJECT_VERSION}")

add_executable(reperf cli/main.cpp)
target_link_libraries(reperf PRIVATE reperf_cli)
set_target_properties(reperf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(reperf reperf_cli reperf_output PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
