#include "tools/launch/library.hpp"

#include <stdexcept>
#include <string>

namespace tessera::launch {
namespace {

std::string put_first(const std::string& entry, const std::string& list_variable) {
  const std::string list = cli::variable(list_variable);
  return list.empty() ? entry : entry + ':' + list;
}

}  // namespace

std::filesystem::path find_libgc() {
  const std::filesystem::path bin = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto under = [&](const char* libraries) {
    return (bin / libraries / "tessera/libgc.so.1").lexically_normal();
  };
  const std::filesystem::path installed = under(TESSERA_BIN_TO_LIB);
  for (const std::filesystem::path& library : {installed, under("../lib")}) {
    if (exists(library)) return library;
  }
  throw std::runtime_error("Tessera's libgc is missing: there is no " + installed.string());
}

cli::Environment selecting(const std::filesystem::path& library) {
  const std::string path = library;
  if (path.find_first_of(":;") != std::string::npos) {
    throw std::runtime_error("the dynamic loader takes no path with ':' or ';': " + path);
  }
  // A preloaded library wins over an RPATH, and the search path survives a wrapper that sets
  // LD_PRELOAD. The loader would split LD_PRELOAD at a space.
  cli::Environment variables{
      {"LD_LIBRARY_PATH", put_first(library.parent_path(), "LD_LIBRARY_PATH")}};
  if (path.find(' ') == std::string::npos) {
    variables["LD_PRELOAD"] = put_first(path, "LD_PRELOAD");
    // AddressSanitizer would end any descendant that has a library loaded before its own.
    variables["ASAN_OPTIONS"] = put_first("verify_asan_link_order=0", "ASAN_OPTIONS");
  }
  return variables;
}

}  // namespace tessera::launch
