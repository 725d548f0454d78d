// Reads JSON for those who need only its strings and numbers, and spares them the library's header.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace tessera::files {

struct JsonScalar {
  /// The keys that lead to it, each after a dot: ".kubernetes.pod_name".
  std::string_view path;
  /// How many arrays it is in.
  std::size_t arrays;
  /// A string's characters, or the digits of a whole number that is not negative.
  std::string_view text;
};

/// Visits those of the value that opens `json`, in order. Returns false if it met an error.
bool for_each_scalar(std::string_view json, const std::function<void(const JsonScalar&)>& visit);

}  // namespace tessera::files
