find_package(benchmark REQUIRED)

# Benchmarks run in this order, and the first needs a process that has had no heap.
add_executable(tessera-micro footprint.cpp lifetime.cpp instructions.cpp roots.cpp arrays.cpp
                             stacks.cpp threads.cpp delays.cpp tracing.cpp snapshots.cpp
                             processes.cpp)
target_link_libraries(tessera-micro PRIVATE tessera_workloads benchmark::benchmark_main)

# What processes.cpp runs. It looks in small/, beside its own executable.
function(tessera_add_small_program name source)
  add_executable(small_${name} small/${source})
  target_link_libraries(small_${name} PRIVATE ${ARGN})
  set_target_properties(small_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/small)
  add_dependencies(tessera-micro small_${name})
endfunction()

tessera_add_small_program(plain plain.cpp)
foreach(library static shared)
  tessera_add_small_program(cpp_${library} heap.cpp tessera::${library})
  tessera_add_small_program(c_${library} heap.c tessera::${library})
endforeach()
