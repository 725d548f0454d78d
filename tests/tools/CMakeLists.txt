find_library(TESSERA_SECCOMP seccomp REQUIRED)
set(sources *_test.cpp heap/*_test.cpp report/*_test.cpp)
# Of these, only the stress tests have threads that share anything.
if(TESSERA_SANITIZE STREQUAL thread)
  set(sources *stress_test.cpp)
elseif(TESSERA_SANITIZE) # And only these handle memory, or input, that could be misread.
  set(sources *stress_test.cpp heap/*_test.cpp report/*_test.cpp)
endif()

tessera_add_tests(tools_tests
  SOURCES ${sources}
  LIBRARIES tessera_commands ${TESSERA_SECCOMP}
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(tools_tests tessera_cli)
if(NOT TESSERA_SANITIZE)
  target_compile_definitions(tools_tests PRIVATE TESSERA_LEAKING_EXAMPLE="$<TARGET_FILE:example_leaks_1>")
  add_dependencies(tools_tests example_leaks_1)
endif()

# The entry points at which weak_stress_test.cpp plants faults.
set(names ADD_WEAK LOAD_WEAK LOAD_EPHEMERON ADD_CLEANUP PIN)
set(symbols 8add_weakENS1_8StrengthEmmm 9load_weakERNS1_9WeakEntryE 14load_ephemeronERNS1_9WeakEntryE
            11add_cleanupENS1_6TimingEmSt10unique_ptrINS1_7CleanupESt14default_deleteIS4_EE
            3pinERNS0_8barriers11ThreadBlockEmmm)
foreach(name symbol IN ZIP_LISTS names symbols)
  target_compile_definitions(tools_tests PRIVATE TESSERA_${name}="_ZN7tessera2v13abi${symbol}")
  target_link_options(tools_tests PRIVATE LINKER:--wrap=_ZN7tessera2v13abi${symbol})
endforeach()

# For the figures in docs/performance.md.
add_executable(large_snapshot EXCLUDE_FROM_ALL heap/large_snapshot.cpp)
target_include_directories(large_snapshot PRIVATE ${PROJECT_SOURCE_DIR})

add_test(NAME Layers.AreKeptAndChecked COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.sh)

# A sanitizer would fight gdb for the process.
if(NOT TESSERA_SANITIZE)
  add_subdirectory(gdb)
endif()
if(TARGET tessera_gc)
  add_subdirectory(launch)
endif()
