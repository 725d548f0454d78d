# The folders mirror runtime/. The layers below the collectors are tested by one program.
find_package(rapidcheck REQUIRED)
tessera_add_tests(parts_tests ONE_BATCH
  SOURCES memory/*_test.cpp workers/*_test.cpp threads/*_test.cpp trace/*_test.cpp
          policy/*_test.cpp api/options/*_test.cpp
  LIBRARIES tessera rapidcheck
  DEFINITIONS TESSERA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
