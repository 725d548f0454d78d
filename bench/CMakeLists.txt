find_package(fmt REQUIRED)

add_library(tessera_harness STATIC harness/measure.cpp harness/resident.cpp)
target_include_directories(tessera_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_harness PUBLIC Threads::Threads)

file(GLOB workload_sources CONFIGURE_DEPENDS workloads/*.cpp)
add_library(tessera_workloads STATIC ${workload_sources})
target_link_libraries(tessera_workloads PUBLIC tessera tessera_harness)
# Apart, so that what is inlined in one does not depend on the others.
set_target_properties(tessera_workloads PROPERTIES UNITY_BUILD OFF)

# `trees` in C, and as generated code.
find_library(TESSERA_ASMJIT asmjit REQUIRED)
add_library(tessera_embedding STATIC embedding/c_trees.c embedding/compiler.cpp embedding/ports.cpp)
target_link_libraries(tessera_embedding PUBLIC tessera tessera_harness PRIVATE ${TESSERA_ASMJIT})
target_compile_definitions(tessera_embedding PRIVATE ASMJIT_STATIC)
set_source_files_properties(embedding/compiler.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_subdirectory(cache)

# What `tessera compare` runs. It looks in peers/, beside its own executable.
set(peers ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/peers)
add_custom_target(tessera_peers)

file(GLOB port_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} java/*.java go/*.go)
foreach(source IN LISTS port_sources)
  configure_file(${source} ${peers}/${source} COPYONLY)
endforeach()

# Each peer is a program of its own, since linking jemalloc replaces malloc.
function(tessera_add_peer name library)
  find_library(TESSERA_PEER_${name} ${library})
  if(NOT TESSERA_PEER_${name})
    return() # `tessera compare` then says that it is absent.
  endif()
  add_executable(peer_${name} native/${name}.cpp)
  set_target_properties(peer_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${peers})
  target_link_libraries(peer_${name} PRIVATE tessera_harness fmt::fmt ${TESSERA_PEER_${name}}
                                             ${CMAKE_DL_LIBS} m)
  add_dependencies(tessera_peers peer_${name})
endfunction()

# The sanitizers bring their own malloc, and object to a conservative scan. The peers are linked
# statically, as Tessera is, so that no allocation pays for a call through the PLT.
if(NOT TESSERA_SANITIZE)
  tessera_add_peer(boehm libgc.a)
  tessera_add_peer(jemalloc libjemalloc_pic.a)
  add_subdirectory(libgc)
endif()

# A sanitizer's instructions would drown those of any barrier.
if(NOT TESSERA_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_subdirectory(barriers)
endif()

# Google Benchmark is installed with the tests' packages.
if(TESSERA_BUILD_TESTS AND NOT TESSERA_SANITIZE)
  add_subdirectory(micro)
endif()
