tessera_add_tests(concurrent_tests OPTIMISED SOURCES *_test.cpp LIBRARIES tessera)
