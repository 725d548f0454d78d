find_library(TESSERA_SECCOMP seccomp REQUIRED)
tessera_add_tests(os_tests SOURCES *_test.cpp LIBRARIES tessera ${TESSERA_SECCOMP})
set_source_files_properties(threads_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # As os/futex.cpp is.
set_source_files_properties(assert_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # It sets a macro.
