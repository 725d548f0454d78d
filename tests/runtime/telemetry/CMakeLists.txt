find_library(TESSERA_SECCOMP seccomp REQUIRED)
find_package(nlohmann_json REQUIRED)
tessera_add_tests(telemetry_tests SOURCES *_test.cpp
                  LIBRARIES tessera nlohmann_json::nlohmann_json ${TESSERA_SECCOMP})
