#include "tessera/heap.hpp"

#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "os/fatal.hpp"
#include "runtime/options/table.hpp"
#include "runtime/runtime.hpp"
#include "runtime/safepoints/attachments.hpp"

namespace tessera::inline v1 {
namespace {

Options with_environment(const Options& options) {
  const char* const text = ::secure_getenv("TESSERA_OPTIONS");
  try {
    return text != nullptr ? Options::parse(text, options) : options;
  } catch (const OptionError& error) {
    throw OptionError(std::string("TESSERA_OPTIONS: ") + error.what());
  }
}

/// The heap's threads inherit the CPUs of whichever thread builds it, and their number sizes the
/// workers.
std::unique_ptr<runtime::Runtime> build(const Options& options) {
  numa::Topology topology = numa::Topology::discover();
  if (options.gc_cpus.empty())
    return std::make_unique<runtime::Runtime>(options, std::move(topology));

  const auto spec =
      std::ranges::find(runtime::option_table(), "gc-cpus", &runtime::OptionSpec::name);
  spec->check(options);
  std::unique_ptr<runtime::Runtime> built;
  std::exception_ptr error;
  const auto build_there = [&] {
    try {
      if (!os::CpuSet::of(options.gc_cpus).confine_this_thread()) {
        throw OptionError("option gc-cpus=" + spec->value(options) +
                          " has a CPU that the process may not use");
      }
      built = std::make_unique<runtime::Runtime>(options, std::move(topology));
    } catch (...) {
      error = std::current_exception();
    }
  };
  { const os::Thread builder("tessera-start", build_there); }
  if (error) std::rethrow_exception(error);
  return built;
}

}  // namespace

Heap::Heap(const Options& options) : runtime_(build(with_environment(options))) {
  runtime::open_to_threads(*runtime_);
}

Heap::~Heap() {
  // A forked child has neither the heap's threads nor its views, and shares its memfd.
  if (runtime_->process != ::getpid()) {
    [[maybe_unused]] const runtime::Runtime* const abandoned = runtime_.release();
    return;
  }
  runtime::close_to_threads(*runtime_);
  runtime_->collector->stop();
  if (!runtime_->roots.empty()) os::fatal("a Heap was destroyed before one of its Roots or Pins");
  if (runtime_->telemetry.has_listeners()) {
    os::fatal("a Heap was destroyed before one of its Subscriptions");
  }
}

const Options& Heap::options() const noexcept { return runtime_->options; }

Statistics Heap::statistics() const { return runtime_->statistics(); }

std::string Heap::allocation_profile() const { return runtime_->profile.folded(); }

Heap::Subscription Heap::listen(std::function<void(const Event&)> listener) {
  if (!listener) throw std::invalid_argument("tessera: the listener is empty");
  Subscription subscription;
  subscription.id_ = runtime_->telemetry.subscribe(std::move(listener));
  subscription.runtime_ = runtime_.get();
  return subscription;
}

Heap::Subscription& Heap::Subscription::operator=(Subscription&& other) noexcept {
  Subscription taken(std::move(other));
  std::swap(runtime_, taken.runtime_);
  std::swap(id_, taken.id_);
  return *this;
}

Heap::Subscription::~Subscription() {
  if (runtime_ != nullptr && runtime_->process == ::getpid()) runtime_->telemetry.unsubscribe(id_);
}

}  // namespace tessera::inline v1
