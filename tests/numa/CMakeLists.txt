tessera_add_tests(numa_tests SOURCES *_test.cpp LIBRARIES tessera)
