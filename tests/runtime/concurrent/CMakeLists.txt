tessera_add_tests(concurrent_tests SOURCES *_test.cpp LIBRARIES tessera)
