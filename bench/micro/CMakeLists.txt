find_package(benchmark REQUIRED)

# Benchmarks run in this order, and the first needs a process that has had no heap.
add_executable(tessera-micro footprint.cpp lifetime.cpp instructions.cpp roots.cpp arrays.cpp
                             stacks.cpp threads.cpp delays.cpp tracing.cpp snapshots.cpp)
target_link_libraries(tessera-micro PRIVATE tessera_workloads benchmark::benchmark_main)
