# One program, built for the system's libgc in each way that a program may have it.
find_library(TESSERA_BOEHM_SHARED libgc.so REQUIRED)
find_library(TESSERA_BOEHM_STATIC libgc.a REQUIRED)
cmake_path(GET TESSERA_BOEHM_SHARED PARENT_PATH boehm_folder)

tessera_add_tests(launch_tests
  SOURCES *_test.cpp
  LIBRARIES tessera_commands
  DEFINITIONS TESSERA_COMMAND="$<TARGET_FILE:tessera_cli>" TESSERA_LIBGC="$<TARGET_SONAME_FILE:tessera_gc>"
              TESSERA_HOSTS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(launch_tests tessera_cli)

function(add_libgc_host name)
  add_executable(launch_${name} host.c)
  set_target_properties(launch_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(launch_${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(launch_${name} PRIVATE ${ARGN} Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(launch_tests launch_${name})
endfunction()

add_libgc_host(shared ${TESSERA_BOEHM_SHARED})
add_libgc_host(static ${TESSERA_BOEHM_STATIC})
add_libgc_host(rpath ${TESSERA_BOEHM_SHARED})
target_link_options(launch_rpath PRIVATE LINKER:--disable-new-dtags,-rpath,${boehm_folder})
