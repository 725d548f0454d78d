find_package(rapidcheck REQUIRED)
tessera_add_tests(regional_tests
  SOURCES *.cpp
  LIBRARIES tessera rapidcheck)
