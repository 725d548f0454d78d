# The library: os, numa, barriers and runtime.
include(${CMAKE_CURRENT_LIST_DIR}/private_jemalloc.cmake)
find_library(TESSERA_URING uring REQUIRED)
find_library(TESSERA_NUMA numa REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS os/*.cpp numa/*.cpp runtime/*.cpp)
add_library(tessera ${sources})
add_library(tessera::tessera ALIAS tessera)
tessera_batch_by_folder(tessera)
set_target_properties(tessera PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(tessera PUBLIC cxx_std_20)
target_compile_options(tessera PRIVATE -fno-semantic-interposition -mpopcnt)
target_compile_definitions(tessera PUBLIC $<$<BOOL:${TESSERA_CHECKED}>:TESSERA_CHECKED>)
target_compile_definitions(tessera PRIVATE TESSERA_VERSION="${PROJECT_VERSION}")
target_include_directories(tessera PUBLIC barriers/include runtime/include PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera PUBLIC Threads::Threads
                      PRIVATE ${TESSERA_PRIVATE_JEMALLOC} ${TESSERA_URING} ${TESSERA_NUMA} ${CMAKE_DL_LIBS} m)
