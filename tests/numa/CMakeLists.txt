# policies_test.cpp runs twice: on simulated nodes, and in guest/ on a kernel's real ones.
tessera_add_tests(numa_tests SOURCES *_test.cpp LIBRARIES tessera)

# It needs several nodes and changes cgroups, so tools/test-numa runs it in a guest and CTest does not.
if(NOT TESSERA_SANITIZE)
  find_library(TESSERA_SECCOMP seccomp REQUIRED)
  find_library(TESSERA_NUMA numa REQUIRED)
  add_executable(numa_guest_tests guest/kernel_test.cpp policies_test.cpp)
  target_include_directories(numa_guest_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(numa_guest_tests PRIVATE -O1)
  set_target_properties(numa_guest_tests PROPERTIES UNITY_BUILD_MODE BATCH)
  target_link_libraries(numa_guest_tests PRIVATE tessera ${TESSERA_NUMA} ${TESSERA_SECCOMP}
                        GTest::gmock GTest::gtest_main)

  add_executable(numa_counts EXCLUDE_FROM_ALL counts.cpp)
  target_include_directories(numa_counts PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(numa_counts PRIVATE TESSERA_POLL_FLAG)
  target_link_libraries(numa_counts PRIVATE tessera)
endif()
