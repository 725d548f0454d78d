#include <cstddef>
#include <vector>

#include "tools/cli/program.hpp"

int main(int argc, char** argv) {
  using namespace tessera;
  std::vector<cli::Command> commands;
  return static_cast<int>(cli::run_program(commands, {argv, static_cast<std::size_t>(argc)}));
}
