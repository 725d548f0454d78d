# For find_package(tessera).
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tessera-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/variants.cmake)

if(NOT TARGET tessera::tessera)
  include(${CMAKE_CURRENT_LIST_DIR}/checked.cmake)
  set_property(TARGET tessera::static tessera::shared APPEND PROPERTY
               INTERFACE_COMPILE_DEFINITIONS $<${tessera_is_checked}:TESSERA_CHECKED>)
  add_library(tessera::tessera INTERFACE IMPORTED)
  if(BUILD_SHARED_LIBS)
    target_link_libraries(tessera::tessera INTERFACE tessera::shared)
  else()
    target_link_libraries(tessera::tessera INTERFACE tessera::static)
  endif()
endif()
