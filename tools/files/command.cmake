find_package(ZLIB REQUIRED)
target_link_libraries(tessera_commands PRIVATE ZLIB::ZLIB)
