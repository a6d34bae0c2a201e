# Unoptimised, so that every function keeps its frame and call graphs are whole.
add_executable(split split.cpp)
target_compile_options(split PRIVATE -O0 -g -fno-omit-frame-pointer)

foreach(example count_region count_grid sample_stacks read_recording)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE reperf::reperf reperf_options)
endforeach()
