find_package(rapidcheck REQUIRED)
tessera_add_tests(parts_tests
  SOURCES *_test.cpp
  LIBRARIES tessera rapidcheck
  DEFINITIONS TESSERA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
