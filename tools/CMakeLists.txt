find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# Everything but main(), so that tests can link the commands.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

# These only start other code and print, and optimising them would triple their compile time.
set(light_sources ${sources})
list(FILTER light_sources INCLUDE REGEX "/(barriers|bench|cli|compare|doctor|html|launch|libgc|numa)/[^/]*$|/heap/(command|render)\\.cpp$")
list(REMOVE_ITEM sources ${light_sources})
add_library(tessera_light_commands OBJECT ${light_sources})
tessera_batch_by_folder(tessera_light_commands)
target_compile_options(tessera_light_commands PRIVATE -O0)
if(TESSERA_SANITIZE)
  target_compile_options(tessera_light_commands PRIVATE -fno-sanitize=undefined)
endif()
target_compile_definitions(tessera_light_commands PRIVATE TESSERA_VERSION="${PROJECT_VERSION}"
                           $<TARGET_PROPERTY:tessera_commands,COMPILE_DEFINITIONS>)
target_include_directories(tessera_light_commands PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_light_commands PRIVATE tessera fmt::fmt CLI11::CLI11)

add_library(tessera_commands STATIC ${sources} $<TARGET_OBJECTS:tessera_light_commands>)
tessera_batch_by_folder(tessera_commands)
target_include_directories(tessera_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tessera_commands PUBLIC tessera fmt::fmt nlohmann_json::nlohmann_json)

add_executable(tessera_cli cli/main.cpp)
set_target_properties(tessera_cli PROPERTIES OUTPUT_NAME tessera)
target_link_libraries(tessera_cli PRIVATE tessera_commands)

# A command that needs more than its sources says so in its own folder's command.cmake.
file(GLOB extras CONFIGURE_DEPENDS */command.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
