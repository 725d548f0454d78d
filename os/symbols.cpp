#include "os/symbols.hpp"

#include <cxxabi.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "os/read_file.hpp"

namespace tessera::os {
namespace {

constexpr const char* own_program = "/proc/self/exe";

/// Returns nothing unless the file has all of it.
template <class T>
std::vector<T> read_array(const FileReader& files, const std::string& path, std::uint64_t offset,
                          std::uint64_t bytes) {
  const std::string text = files.read(path, offset, bytes);
  if (text.size() != bytes || bytes < sizeof(T)) return {};
  std::vector<T> items(bytes / sizeof(T));
  std::memcpy(items.data(), text.data(), items.size() * sizeof(T));
  return items;
}

std::string hexadecimal(std::uintptr_t number) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

}  // namespace

std::span<std::uintptr_t> capture_stack(std::span<std::uintptr_t> frames) noexcept {
  std::span<std::uintptr_t> left = frames;
  const auto step = [](_Unwind_Context* context, void* argument) {
    auto& room = *static_cast<std::span<std::uintptr_t>*>(argument);
    const std::uintptr_t returns_to = ::_Unwind_GetIP(context);
    if (room.empty() || returns_to == 0) return _URC_END_OF_STACK;
    room.front() = returns_to - 1;
    room = room.subspan(1);
    return _URC_NO_REASON;
  };
  ::_Unwind_Backtrace(step, &left);
  return frames.first(frames.size() - left.size());
}

Symbols::Symbols() {
  const auto add = [](dl_phdr_info* info, std::size_t /*size*/, void* modules) {
    Module& module = static_cast<std::vector<Module>*>(modules)->emplace_back();
    module.path = *info->dlpi_name != '\0' ? info->dlpi_name : own_program;
    module.base = info->dlpi_addr;
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      module.begin = std::min(module.begin, module.base + segment.p_vaddr);
      module.end = std::max(module.end, module.base + segment.p_vaddr + segment.p_memsz);
    }
    return 0;
  };
  ::dl_iterate_phdr(add, &modules_);
}

void Symbols::Module::read() {
  const FileReader files;
  const auto header = read_array<Elf64_Ehdr>(files, path, 0, sizeof(Elf64_Ehdr));
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return;
  const auto sections = read_array<Elf64_Shdr>(files, path, header[0].e_shoff,
                                               header[0].e_shnum * sizeof(Elf64_Shdr));
  auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections.end()) {
    table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  }
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  const Elf64_Shdr& strings = sections[table->sh_link];
  names = read_array<char>(files, path, strings.sh_offset, strings.sh_size);
  names.push_back('\0');
  for (const Elf64_Sym& symbol :
       read_array<Elf64_Sym>(files, path, table->sh_offset, table->sh_size)) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0 &&
        symbol.st_name < names.size()) {
      functions.try_emplace(symbol.st_value, Function{symbol.st_size, symbol.st_name});
    }
  }
}

std::string Symbols::name_of(std::uintptr_t address) {
  const auto module = std::ranges::find_if(
      modules_, [&](const Module& each) { return each.begin <= address && address < each.end; });
  if (module == modules_.end()) return hexadecimal(address);
  if (!std::exchange(module->is_read, true)) module->read();
  const std::uintptr_t offset = address - module->base;
  if (auto found = module->functions.upper_bound(offset); found != module->functions.begin()) {
    const auto& [start, function] = *--found;
    if (offset - start < function.bytes) return &module->names[function.name];
  }
  std::error_code unreadable;
  const std::filesystem::path path = module->path == own_program
                                         ? std::filesystem::read_symlink(own_program, unreadable)
                                         : std::filesystem::path(module->path);
  return path.filename().string() + '+' + hexadecimal(offset);
}

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;  // A C function named "f" is not a float.
  const std::unique_ptr<char, decltype(&std::free)> text(
      __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : name;
}

}  // namespace tessera::os
