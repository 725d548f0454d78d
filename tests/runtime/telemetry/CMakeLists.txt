find_library(TESSERA_SECCOMP seccomp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
tessera_add_tests(telemetry_tests SOURCES *_test.cpp
                  LIBRARIES tessera nlohmann_json::nlohmann_json ZLIB::ZLIB ${TESSERA_SECCOMP})
