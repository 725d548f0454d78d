# These are of single instructions, which a sanitizer does not see.
if(TESSERA_SANITIZE)
  return()
endif()

# Not linked to the library: the test supplies the slow paths, as another runtime could.
tessera_add_tests(barrier_tests OPTIMISED SOURCES *_test.cpp LIBRARIES Threads::Threads)
target_include_directories(barrier_tests PRIVATE ${PROJECT_SOURCE_DIR}/barriers/include)
