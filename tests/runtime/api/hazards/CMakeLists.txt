# ThreadSanitizer reaches every object through one view, which cannot be made to fault.
if(TESSERA_SANITIZE MATCHES thread)
  set(by_build race_test.cpp)
else()
  set(by_build stale_test.cpp)
endif()
tessera_add_tests(hazard_tests OPTIMISED SOURCES safe_test.cpp ${by_build} LIBRARIES tessera)
tessera_add_tests(checked_tests SOURCES checked_test.cpp LIBRARIES tessera DEFINITIONS TESSERA_CHECKED)

# Each of these must fail to compile with one error, which matches its first line, "// Error: REGEX".
# Sanitizers make no difference to that.
if(NOT TESSERA_SANITIZE)
  file(GLOB programs CONFIGURE_DEPENDS rejected/*.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${programs})
  foreach(program IN LISTS programs)
    cmake_path(GET program STEM name)
    file(STRINGS ${program} line LIMIT_COUNT 1)
    if(NOT line MATCHES "^// Error: (.+)")
      message(FATAL_ERROR "${program} does not begin with '// Error: REGEX'")
    endif()
    add_test(NAME Rejected.${name}
             COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}
                     "-I$<JOIN:$<TARGET_PROPERTY:tessera,INTERFACE_INCLUDE_DIRECTORIES>,;-I>" ${program}
             COMMAND_EXPAND_LISTS)
    set_tests_properties(Rejected.${name} PROPERTIES ENVIRONMENT LC_ALL=C
                         PASS_REGULAR_EXPRESSION "error: [^\n]*${CMAKE_MATCH_1}"
                         FAIL_REGULAR_EXPRESSION "error: .*error: ")
  endforeach()
endif()
