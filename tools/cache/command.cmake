add_executable(tessera-cache cache/main.cpp)
target_link_libraries(tessera-cache PRIVATE tessera_commands tessera_cache)
add_dependencies(tessera_cli tessera-cache)  # For `tessera compare --server`.
