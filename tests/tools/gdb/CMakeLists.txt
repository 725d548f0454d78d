# Each host is run in gdb by check.py.
function(add_gdb_test name source)
  add_executable(gdb_${name} ${source})
  target_compile_options(gdb_${name} PRIVATE -O0 -g $<$<CXX_COMPILER_ID:Clang>:-fstandalone-debug>)
  target_include_directories(gdb_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(gdb_${name} PRIVATE ${ARGN})
  set_target_properties(gdb_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME Gdb.${name}
           COMMAND gdb -nx -batch -iex "set debuginfod enabled off"
                   -iex "add-auto-load-safe-path ${PROJECT_BINARY_DIR}"
                   -x ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:gdb_${name}>)
  set_tests_properties(Gdb.${name} PROPERTIES TIMEOUT 600 PASS_REGULAR_EXPRESSION "\nAll [0-9]+ are right")
endfunction()

add_gdb_test(fast types_host.cpp tessera)
add_gdb_test(checked types_host.cpp tessera)
target_compile_definitions(gdb_checked PRIVATE TESSERA_CHECKED)
add_gdb_test(c c_host.c tessera_shared)
add_gdb_test(stale stale_host.cpp tessera GTest::gtest)
