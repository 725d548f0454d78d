# The interpreter with shared_ptr leaks its cycles, which a sanitizer would report.
if(TESSERA_SANITIZE)
  return()
endif()

add_test(NAME Examples.TheInterpretersAgree
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interpreters_test.sh ${PROJECT_SOURCE_DIR}/examples/interpreter
                 $<TARGET_FILE:interpreter_with_shared_ptr> $<TARGET_FILE:interpreter_with_tessera>)
set_tests_properties(Examples.TheInterpretersAgree PROPERTIES TIMEOUT 600)
