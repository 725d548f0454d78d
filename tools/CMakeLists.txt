find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# Everything but main(), so that tests can link the commands.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/cli/main.cpp)
add_library(tessera_commands STATIC ${sources})
tessera_batch_by_folder(tessera_commands)
target_include_directories(tessera_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_commands PUBLIC tessera fmt::fmt nlohmann_json::nlohmann_json
                      PRIVATE CLI11::CLI11)
# Optimising CLI11 takes longer than compiling any command, and it runs once.
set_source_files_properties(cli/program.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS TESSERA_VERSION="${PROJECT_VERSION}")

add_executable(tessera_cli cli/main.cpp)
set_target_properties(tessera_cli PROPERTIES OUTPUT_NAME tessera)
target_link_libraries(tessera_cli PRIVATE tessera_commands)

# A command that needs more than its sources says so in its own folder's command.cmake.
file(GLOB extras CONFIGURE_DEPENDS */command.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
