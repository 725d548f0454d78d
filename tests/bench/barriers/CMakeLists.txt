add_executable(measured_program measured_program.cpp)
target_link_libraries(measured_program PRIVATE tessera::tessera)
tessera_add_variants(measured_program)

find_library(TESSERA_SECCOMP seccomp REQUIRED)
tessera_add_tests(cost_tests
  SOURCES *_test.cpp
  LIBRARIES tessera_commands ${TESSERA_SECCOMP}
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
              TESSERA_MEASURED="$<TARGET_FILE:measured_program>")
add_dependencies(cost_tests tessera_cli measured_program.variants)
