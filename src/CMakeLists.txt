set(samples base format symbols history unwind reading)
reperf_layer(base)
target_link_libraries(reperf_base PUBLIC reperf_abseil Threads::Threads)
reperf_layer(format USES base LIBRARIES deps::zstd)
reperf_layer(kernel USES base format
  LIBRARIES ${CMAKE_DL_LIBS} deps::lzma nlohmann_json::nlohmann_json)
reperf_layer(symbols USES base format kernel LIBRARIES deps::dw deps::iberty deps::lzma deps::zstd)
reperf_layer(history USES base format kernel symbols)
reperf_layer(unwind USES base format symbols history)
reperf_layer(capture USES base format kernel symbols history unwind
  LIBRARIES nlohmann_json::nlohmann_json)
reperf_layer(reading USES base format symbols history unwind)
reperf_layer(analysis USES ${samples})
reperf_layer(output USES ${samples} analysis
  LIBRARIES nlohmann_json::nlohmann_json deps::ncursesw deps::z)
reperf_layer(live USES ${samples} kernel capture analysis)
reperf_layer(fleet USES ${samples} analysis output
  LIBRARIES ${CMAKE_DL_LIBS} deps::zstd nlohmann_json::nlohmann_json)
reperf_layer(agent USES ${samples} kernel capture analysis output live fleet LIBRARIES deps::z)
reperf_layer(api USES ${samples} kernel capture live)
reperf_layer(selftest USES base format kernel symbols capture api)
reperf_layer(cli USES ${samples} kernel capture analysis output live fleet agent selftest)
reperf_compile_in_batches(reperf_kernel reperf_capture reperf_live reperf_fleet reperf_agent
  reperf_api reperf_selftest reperf_cli)
reperf_compile_alone(reperf_base bytes formatted parallel text)
reperf_compile_alone(reperf_format event_list record sample task_records printf_pattern
  tracepoint_text)
reperf_compile_alone(reperf_symbols functions demangle dwarf_reader elf_symbols frame_rules
  frame_table function_map jit_map kallsyms source_map symbol_table unwind_table)
reperf_compile_alone(reperf_history address_space resolver task_history task_tables)
reperf_compile_alone(reperf_unwind chain_tail code_sites stack_state unwinder x86_instruction)
reperf_compile_alone(reperf_reading chain_checker sample_filter sample_reader record_gatherer
  sample_runs session timed_record)
reperf_compile_alone(reperf_analysis "sched/.*" address_labels branch_keys key_table labeler
  profile_builder profiler stack_table tidying call_tree page_profile row_order row_tally
  phase_clock span_inside span_pairer span_sums step_reader call_events call_summary descriptors
  task_cache)
reperf_compile_alone(reperf_output profile_page call_graph_text report_columns table_text
  branch_text script_json script_text time_history_text call_text trace_lines trace_parts)

include(${PROJECT_SOURCE_DIR}/cmake/page.cmake)
target_include_directories(reperf_output SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

# Those who link the library see its public headers, and nothing else of ours.
target_include_directories(reperf_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(reperf_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(reperf_api PUBLIC cxx_std_20)
add_library(reperf::reperf ALIAS reperf_api)

# Debian has no static fmt. One file compiles it; the rest see only its light core header.
target_include_directories(reperf_base SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(base/strings/formatted.cpp PROPERTIES
  COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# Their libraries' headers clash with the kernel's and with ours, or are slow to compile.
set_source_files_properties(kernel/events/vendor/vendor_events.cpp output/terminal/screen.cpp
  kernel/events/vendor/json_tree.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(REPERF_LLVM_DEMANGLER)
  set_source_files_properties(symbols/tables/constrained_names.cpp PROPERTIES
    COMPILE_OPTIONS "-DREPERF_HAS_LLVM_DEMANGLER;-isystem${REPERF_LLVM_DEMANGLER}"
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()
target_compile_definitions(reperf_cli PRIVATE REPERF_VERSION="${PROJECT_VERSION}")

add_executable(reperf cli/main.cpp)
reperf_use_layers(reperf base cli)
set_target_properties(reperf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(reperf reperf_cli reperf_selftest reperf_agent reperf_fleet reperf_output
    PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
