# Optimised, since what a stack holds, and whether a destructor is empty, depend on the compiler.
tessera_add_tests(ordinary_tests OPTIMISED SOURCES *_test.cpp LIBRARIES tessera)
