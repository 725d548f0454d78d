#include "os/processor.hpp"

#include <cpuid.h>

#include <array>
#include <charconv>

#include "os/read_file.hpp"

namespace tessera::os {

Processor Processor::of_this_machine(const std::filesystem::path& root) {
  std::array<unsigned, 3> name{};
  unsigned signature = 0;
  unsigned unused = 0;
  __get_cpuid(0, &unused, name.data(), &name[2], &name[1]);
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  Processor processor{{reinterpret_cast<const char*>(name.data()), sizeof name},
                      signature >> 8 & 0xF,
                      signature >> 4 & 0xF};
  if (processor.family == 0xF) processor.family += signature >> 20 & 0xFF;
  if (processor.family >= 6) processor.model += (signature >> 16 & 0xF) << 4;

  for (const char* pmu : {"cpu_core", "cpu_atom", "cpu_lowpower"}) {
    const std::string text = read_file(root / "sys/bus/event_source/devices" / pmu / "type");
    std::uint32_t type = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), type).ec == std::errc())
      processor.hybrid_pmus.push_back(type);
  }
  return processor;
}

std::string Processor::description() const {
  return vendor + " family " + std::to_string(family) + " model " + std::to_string(model);
}

[[gnu::target("xsave")]] bool has_avx() {
  constexpr unsigned features = bit_AVX | bit_OSXSAVE;
  constexpr unsigned saved_registers = 0b110;  // XMM and YMM, by the kernel.
  unsigned present = 0;
  unsigned unused = 0;
  __get_cpuid(1, &unused, &unused, &present, &unused);
  return (present & features) == features &&
         (__builtin_ia32_xgetbv(0) & saved_registers) == saved_registers;
}

}  // namespace tessera::os
