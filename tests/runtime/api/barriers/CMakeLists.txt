# These count page faults and written pages, to which a sanitizer adds its own.
if(TESSERA_SANITIZE)
  return()
endif()

find_library(TESSERA_SECCOMP seccomp REQUIRED)
tessera_add_tests(counter_tests SOURCES counters_test.cpp LIBRARIES tessera ${TESSERA_SECCOMP})
tessera_add_tests(no_barrier_tests OPTIMISED SOURCES kernel_test.cpp LIBRARIES tessera ${TESSERA_SECCOMP}
                  DEFINITIONS TESSERA_BARRIERS=none)

tessera_add_tests(inline_barrier_tests OPTIMISED SOURCES c_sets_test.cpp merging_test.cpp LIBRARIES tessera)
target_compile_options(inline_barrier_tests PRIVATE -O2)
foreach(set all store card satb load none)
  add_library(c_set_${set} OBJECT c_set.c)
  target_compile_definitions(c_set_${set} PRIVATE TESSERA_BARRIERS=${set} TESSERA_COUNT_PATHS C_SET=c_${set})
  target_include_directories(c_set_${set} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(c_set_${set} PRIVATE tessera)
  if(NOT set STREQUAL store)
    set_target_properties(c_set_${set} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Lint it once.
  endif()
  target_link_libraries(inline_barrier_tests PRIVATE c_set_${set})
endforeach()
