# The library: os, numa, barriers and runtime.
if(NOT TESSERA_DLOPEN)
  include(${CMAKE_CURRENT_LIST_DIR}/private_jemalloc.cmake)
endif()
find_library(TESSERA_URING uring REQUIRED)
find_library(TESSERA_NUMA numa REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS os/*.cpp numa/*.cpp runtime/*.cpp)
add_library(tessera STATIC ${sources})
tessera_batch_by_folder(tessera)
set_target_properties(tessera PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(tessera PRIVATE -fno-semantic-interposition -mpopcnt)
target_compile_definitions(tessera PRIVATE TESSERA_VERSION="${PROJECT_VERSION}")
target_include_directories(tessera PRIVATE ${PROJECT_SOURCE_DIR})
if(TESSERA_DLOPEN)
  target_compile_definitions(tessera PRIVATE TESSERA_DLOPEN)
endif()

# The same objects, with all but the API hidden. It is never unloaded, since its signal handler and
# its threads' destructors outlive any heap.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(tessera_shared SHARED $<TARGET_OBJECTS:tessera>)
add_dependencies(tessera_shared tessera)
target_link_options(tessera_shared PRIVATE LINKER:--version-script=${exports},--exclude-libs,ALL
                    LINKER:-Bsymbolic-functions,-z,nodelete)
set_target_properties(tessera_shared PROPERTIES OUTPUT_NAME tessera LINKER_LANGUAGE CXX
                      VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports})

foreach(library tessera tessera_shared)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_compile_definitions(${library} PUBLIC $<$<BOOL:${TESSERA_CHECKED}>:TESSERA_CHECKED>)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/barriers/include>
                                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
  target_link_libraries(${library} PUBLIC Threads::Threads PRIVATE
    "$<BUILD_INTERFACE:${TESSERA_PRIVATE_JEMALLOC};${TESSERA_URING};${TESSERA_NUMA}>" ${CMAKE_DL_LIBS} m)
endforeach()

add_library(tessera::static ALIAS tessera)
add_library(tessera::shared ALIAS tessera_shared)
if(BUILD_SHARED_LIBS)
  add_library(tessera::tessera ALIAS tessera_shared)
else()
  add_library(tessera::tessera ALIAS tessera)
  if(NOT TESSERA_INSTALL)
    set_target_properties(tessera_shared PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()
