# Sanitizers see the same code at work in the stress and embedding tests.
if(TESSERA_SANITIZE)
  return()
endif()

set(sources harness_test.cpp peers_test.cpp ports_test.cpp)
set(programs tessera_cli tessera_peers)

# Instruction counts are promised for optimised, unchecked code.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT TESSERA_CHECKED)
  list(APPEND sources micro_test.cpp)
  list(APPEND programs tessera-micro)
endif()

tessera_add_tests(bench_tests
  SOURCES ${sources}
  LIBRARIES tessera_commands
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_MICRO="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tessera-micro"
              TESSERA_PEERS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/peers")
add_dependencies(bench_tests ${programs})

if(TARGET tessera-trial)
  add_subdirectory(barriers)
endif()
