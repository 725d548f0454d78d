#pragma once

#include <type_traits>

namespace tessera::os {

template <class Signature>
class FunctionRef;

/// Borrows a callable, which must outlive it, without allocating.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class F>
  requires std::is_invocable_r_v<Result, const F&, Arguments...> FunctionRef(const F& function)
      : function_(&function), call_([](const void* borrowed, Arguments... arguments) -> Result {
          return static_cast<Result>((*static_cast<const F*>(borrowed))(arguments...));
        }) {}

  Result operator()(Arguments... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace tessera::os
