find_library(TESSERA_SECCOMP seccomp REQUIRED)
tessera_add_tests(os_tests SOURCES *_test.cpp LIBRARIES tessera ${TESSERA_SECCOMP})
