#include "cli/command_line.h"

int main(int argc, char** argv) {
  return argc > 0 ? reperf::run_command_line({argv, argv + argc}) : 1;
}
