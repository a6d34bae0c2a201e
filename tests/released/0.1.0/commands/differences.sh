ln -s "$(command -v reperf)" perf
./perf --version
./perf version --build-options
