tessera_add_tests(containers_tests SOURCES *_test.cpp LIBRARIES tessera)
