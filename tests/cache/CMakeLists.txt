find_library(TESSERA_SECCOMP seccomp REQUIRED)
set(sources server_test.cpp transactions_test.cpp)
# These have no threads that share anything.
if(NOT TESSERA_SANITIZE STREQUAL thread)
  list(APPEND sources commands_test.cpp)
endif()
# Nor do sanitizers see more in these.
if(NOT TESSERA_SANITIZE)
  list(APPEND sources clients_test.cpp comparison_test.cpp program_test.cpp proportion_test.cpp)
endif()
tessera_add_tests(cache_tests
  SOURCES ${sources}
  LIBRARIES tessera_cache tessera_commands ${TESSERA_SECCOMP}
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_CACHE="$<TARGET_FILE:tessera-cache>")

if(NOT TESSERA_SANITIZE)
  find_library(TESSERA_HIREDIS hiredis REQUIRED)
  add_executable(hiredis_client clients/hiredis_client.c)
  target_link_libraries(hiredis_client PRIVATE ${TESSERA_HIREDIS})
  target_compile_definitions(cache_tests PRIVATE
    TESSERA_CLIENTS="${CMAKE_CURRENT_SOURCE_DIR}/clients" TESSERA_HIREDIS_CLIENT="$<TARGET_FILE:hiredis_client>")
  add_dependencies(cache_tests tessera_cli hiredis_client)

  # libFuzzer comes with Clang, whatever builds the rest. This has its own sanitizers.
  find_program(TESSERA_CLANG clang++ REQUIRED)
  set(fuzzer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/parser_fuzzer)
  set(fuzzed ${CMAKE_CURRENT_SOURCE_DIR}/parser_fuzzer.cpp ${PROJECT_SOURCE_DIR}/bench/cache/parser.cpp)
  add_custom_command(OUTPUT ${fuzzer}
    COMMAND ${TESSERA_CLANG} -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined
            -fno-sanitize-recover=all -I${PROJECT_SOURCE_DIR} ${fuzzed} -o ${fuzzer}
    DEPENDS ${fuzzed} ${PROJECT_SOURCE_DIR}/bench/cache/parser.hpp VERBATIM)
  add_custom_target(fuzzers ALL DEPENDS ${fuzzer})
  # As in tools/test, these sanitizers may not start where addresses are very random.
  execute_process(COMMAND setarch -R true RESULT_VARIABLE refused ERROR_QUIET)
  if(NOT refused)
    set(launcher setarch -R)
  endif()
  add_test(NAME Cache.FuzzTheParser
           COMMAND ${launcher} ${fuzzer} -seed=1 -runs=50000 -max_len=128 -verbosity=0
                   -dict=${CMAKE_CURRENT_SOURCE_DIR}/parser.dict)
endif()
