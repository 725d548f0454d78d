find_library(TESSERA_SECCOMP seccomp REQUIRED)
tessera_add_tests(tools_tests
  SOURCES *_test.cpp */*_test.cpp
  LIBRARIES tessera_commands ${TESSERA_SECCOMP}
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(tools_tests tessera_cli)
