# What `tessera barriers` runs: one program that holds the workloads in every variant.
add_executable(tessera-trial main.cpp rig.cpp)
tessera_batch_by_folder(tessera-trial)
target_include_directories(tessera-trial PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera-trial PRIVATE tessera tessera_programs fmt::fmt)

tessera_list_variants(variants)
foreach(variant IN LISTS variants)
  string(MAKE_C_IDENTIFIER ${variant} name)
  add_library(trial_${name} OBJECT code.cpp ../workloads/vm.c)
  set_target_properties(trial_${name} PROPERTIES UNITY_BUILD OFF)
  if(NOT variant STREQUAL all)
    set_target_properties(trial_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Lint it once.
  endif()
  tessera_compile_as(trial_${name} ${variant})
  # All the workloads in one unit would pass GCC's limit on inlining, at a different place in each
  # variant. Clang, which lints this, has no use for the option.
  target_compile_options(trial_${name} PRIVATE --param=inline-unit-growth=1000
                                               -Wno-unused-command-line-argument)
  # Renaming the workloads' namespace keeps the linker from merging the variants' inline functions.
  target_compile_definitions(trial_${name} PRIVATE bench=bench_${name} TESSERA_CODE=${name}_code
                                                   vm_load=vm_load_${name} vm_call=vm_call_${name})
  target_include_directories(trial_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(trial_${name} PRIVATE tessera)
  target_link_libraries(tessera-trial PRIVATE trial_${name})
endforeach()
