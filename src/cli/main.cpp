#include "cli/syntax/commands.h"

int main(int argc, char** argv) {
  return argc > 0 ? reperf::run_command_line(argv[0], {argv + 1, argv + argc}) : 1;
}
