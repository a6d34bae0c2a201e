# Unoptimised, so that every function keeps its frame and call graphs are whole.
add_executable(split split.cpp)
target_compile_options(split PRIVATE -O0 -g -fno-omit-frame-pointer)
