// `tessera` with only its `stress` command, which is quicker to build in many ways.
#include <cstddef>
#include <vector>

#include "tools/cli/program.hpp"
#include "tools/stress/command.hpp"

int main(int argc, char** argv) {
  const std::vector commands{tessera::stress::command()};
  return static_cast<int>(
      tessera::cli::run_program(commands, {argv, static_cast<std::size_t>(argc)}));
}
