find_library(TESSERA_SECCOMP seccomp REQUIRED)
set(sources *_test.cpp */*_test.cpp)
# Of these, only the stress tests have threads that share anything.
if(TESSERA_SANITIZE STREQUAL thread)
  set(sources stress_test.cpp)
elseif(TESSERA_SANITIZE) # And only these handle memory, or input, that could be misread.
  set(sources stress_test.cpp report/*_test.cpp)
endif()

tessera_add_tests(tools_tests
  SOURCES ${sources}
  LIBRARIES tessera_commands ${TESSERA_SECCOMP}
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(tools_tests tessera_cli)
