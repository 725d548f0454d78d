// Where generated code keeps its references.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <shared_mutex>

#include "os/function_ref.hpp"
#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// What a stub saves when generated code enters the runtime. stubs.cpp knows this layout.
struct CompiledExit {
  std::array<Word, 16> registers;  ///< By their numbers in the instruction set.
  CompiledExit* previous;
  Word resume_at;
  Word stack;  ///< The stack pointer of the generated code.
};

struct StackMap {
  struct Saved {
    std::uint8_t number;
    std::uint32_t offset;
  };

  std::uint32_t offset;  ///< Of the instruction after the poll or the call.
  std::uint32_t frame_bytes;
  std::uint16_t registers;
  os::Vector<std::uint32_t> slots;
  os::Vector<Saved> saved;
};

struct CompiledCode {
  std::size_t bytes;
  os::Vector<StackMap> maps;  ///< By offset.
  os::Vector<Word*> references;
};

/// A heap's generated code.
class CodeRegistry {
 public:
  /// Returns false if it overlaps other code.
  bool add(Word begin, CompiledCode code);
  /// Returns the code's embedded references, or none if there is no such code.
  std::optional<os::Vector<Word*>> remove(Word begin);

  /// Visits each reference in the generated frames of a stopped thread, once.
  void for_each_root(CompiledExit* latest, os::FunctionRef<void(Word&)> visit) const;

 private:
  [[nodiscard]] const StackMap* map_at(Word resume_at) const;

  mutable std::shared_mutex mutex_;
  std::map<Word, CompiledCode, std::less<>,
           os::MetadataAllocator<std::pair<const Word, CompiledCode>>>
      code_;
};

}  // namespace tessera::runtime
