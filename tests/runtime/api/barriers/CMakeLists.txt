# These count page faults and written pages, to which a sanitizer adds its own.
if(TESSERA_SANITIZE)
  return()
endif()

find_library(TESSERA_SECCOMP seccomp REQUIRED)
tessera_add_tests(counter_tests SOURCES counters_test.cpp LIBRARIES tessera ${TESSERA_SECCOMP})
tessera_add_tests(no_barrier_tests OPTIMISED SOURCES kernel_test.cpp LIBRARIES tessera ${TESSERA_SECCOMP}
                  DEFINITIONS TESSERA_BARRIERS=none)
