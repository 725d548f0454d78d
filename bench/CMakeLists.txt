find_package(fmt REQUIRED)

add_library(tessera_harness STATIC harness/measure.cpp harness/resident.cpp)
target_include_directories(tessera_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_harness PUBLIC Threads::Threads)

# What the ports in C++ share. It is outside the namespace `bench`, which barriers/ renames.
add_library(tessera_programs STATIC programs/json.cpp programs/script.cpp)
target_include_directories(tessera_programs PUBLIC ${PROJECT_SOURCE_DIR})

file(GLOB workload_sources CONFIGURE_DEPENDS workloads/*.cpp workloads/*.c)
add_library(tessera_workloads STATIC ${workload_sources})
target_link_libraries(tessera_workloads PUBLIC tessera tessera_harness PRIVATE tessera_programs)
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

# Each peer is a program of its own, since linking jemalloc or mimalloc replaces malloc.
function(tessera_add_peer name source)
  cmake_parse_arguments(PARSE_ARGV 2 peer "" "LIBRARY" "DEFINITIONS;LINK_OPTIONS")
  if(peer_LIBRARY)
    find_library(TESSERA_PEER_${name} ${peer_LIBRARY})
    if(NOT TESSERA_PEER_${name})
      return() # `tessera compare` then says that it is absent.
    endif()
  endif()
  add_executable(peer_${name} native/${source})
  set_target_properties(peer_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${peers})
  target_compile_definitions(peer_${name} PRIVATE ${peer_DEFINITIONS})
  target_compile_options(peer_${name} PRIVATE -fno-plt)
  target_link_options(peer_${name} PRIVATE ${peer_LINK_OPTIONS})
  target_link_libraries(peer_${name} PRIVATE tessera_harness tessera_programs fmt::fmt
                                             ${TESSERA_PEER_${name}} ${CMAKE_DL_LIBS} m)
  add_dependencies(tessera_peers peer_${name})
endfunction()

# The sanitizers bring their own malloc, and object to a conservative scan. No allocation pays for a
# call through the PLT: an allocator is linked statically, as Tessera is, or else called directly.
if(NOT TESSERA_SANITIZE)
  tessera_add_peer(boehm boehm.cpp LIBRARY libgc.a LINK_OPTIONS LINKER:--wrap=mmap)
  tessera_add_peer(jemalloc jemalloc.cpp LIBRARY libjemalloc_pic.a)
  tessera_add_peer(mimalloc mimalloc.cpp LIBRARY mimalloc)
  tessera_add_peer(glibc glibc.cpp DEFINITIONS TESSERA_RECLAIM=hand)
  tessera_add_peer(shared_ptr glibc.cpp DEFINITIONS TESSERA_RECLAIM=shared_ptr)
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
