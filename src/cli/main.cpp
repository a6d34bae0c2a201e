#include "cli/commands.h"

int main(int argc, char** argv) {
  return reperf::run_command_line({argv + std::min(argc, 1), argv + argc});
}
