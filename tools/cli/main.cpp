#include <cstddef>
#include <vector>

#include "tools/barriers/command.hpp"
#include "tools/bench/command.hpp"
#include "tools/cli/program.hpp"
#include "tools/compare/command.hpp"
#include "tools/doctor/command.hpp"
#include "tools/heap/command.hpp"
#include "tools/launch/command.hpp"
#include "tools/numa/command.hpp"
#include "tools/report/command.hpp"
#include "tools/stress/command.hpp"

int main(int argc, char** argv) {
  using namespace tessera;
  std::vector<cli::Command> commands;
  commands.push_back(bench::command());
  commands.push_back(compare::command());
  commands.push_back(costs::command());
  commands.push_back(doctor::command());
  commands.push_back(leaks::command());
  commands.push_back(scaling::command());
  commands.push_back(report::command());
  commands.push_back(launch::command());
  commands.push_back(stress::command());
  return static_cast<int>(cli::run_program(commands, {argv, static_cast<std::size_t>(argc)}));
}
