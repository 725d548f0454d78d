target_link_libraries(tessera_commands PUBLIC tessera_workloads tessera_embedding)

# The linker keeps the first copy of an inline function, and that must not be an unoptimised one
# from the commands if the workloads call it.
target_sources(tessera_cli PRIVATE $<TARGET_OBJECTS:tessera_workloads>)
