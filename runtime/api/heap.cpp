#include "tessera/heap.hpp"

#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "os/faults.hpp"
#include "os/host_state.hpp"
#include "os/in_library.hpp"
#include "runtime/api/open_heaps.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/api/options/table.hpp"
#include "runtime/api/runtime.hpp"
#include "runtime/telemetry/pprof.hpp"
#include "tessera/signals.hpp"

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
std::unique_ptr<runtime::Runtime> build(const Options& options, barriers::Build compiled) {
  runtime::check_barriers(options, compiled);
  numa::Topology topology = numa::Topology::discover();
  if (options.gc_cpus.empty())
    return std::make_unique<runtime::Runtime>(options, std::move(topology));

  const runtime::OptionSpec* const spec = runtime::find_option("gc-cpus");
  spec->check(options);
  std::unique_ptr<runtime::Runtime> built;
  std::exception_ptr error;
  const auto build_there = [&] {
    const os::MayFail may_fail;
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

runtime::Runtime* open_heap(const Options& options, barriers::Build compiled) {
  const os::HostState host;
  const os::MayFail may_fail;
  auto runtime = build(with_environment(options), compiled);
  runtime::open_to_threads(*runtime);
  return runtime.release();
}

void salvage(runtime::Runtime& runtime) {
  runtime::MutatorThread* const thread = runtime::MutatorThread::current();
  if (thread != nullptr && thread->no_move.depth != 0) return;
  std::optional<runtime::SafeScope> safe;
  if (thread != nullptr) safe.emplace(runtime::Runtime::of(*thread).safepoints, *thread);
  runtime.references.cleaner.salvage();
}

}  // namespace

Heap::Heap(const Options& options, barriers::Build compiled)
    : runtime_(open_heap(options, compiled)) {}

Heap::~Heap() {
  const os::HostState host;
  // A forked child has neither the heap's threads nor its views.
  if (runtime_->is_inherited || runtime_->process != ::getpid()) return;
  // At exit other threads may still be using the heap, and go on until the process ends.
  if (os::is_exiting()) {
    salvage(*runtime_);
    return;
  }
  if (runtime_->references.cleaner.close()) delete runtime_;
}

const Options& Heap::options() const noexcept { return runtime_->options; }

Statistics Heap::statistics() const { return runtime::Runtime::of(*this).statistics(); }

std::string Heap::allocation_profile() const {
  const os::HostState host;
  const os::MayFail may_fail;
  return runtime::Runtime::of(*this).profile.folded();
}

std::string Heap::pprof_profile() const {
  const os::HostState host;
  const os::MayFail may_fail;
  runtime::Runtime& own = runtime::Runtime::of(*this);
  const auto live = [&] {
    const runtime::MutatorThread* const thread = runtime::MutatorThread::current();
    if (thread != nullptr && thread->heap == &own) return own.live_samples.shares();
    const runtime::Safepoints::Turn turn = own.safepoints.take_turn();
    return own.live_samples.shares();
  }();
  // Second, so that it has every live sample.
  return runtime::to_pprof(own.profile.allocated(), live, own.options.sample_interval);
}

Heap::Subscription Heap::listen(std::function<void(const Event&)> listener) {
  const os::InLibrary inside;
  if (!listener) throw std::invalid_argument("tessera: the listener is empty");
  Subscription subscription;
  subscription.id_ = runtime::Runtime::of(*this).listeners.subscribe(std::move(listener));
  subscription.runtime_ = runtime_;
  return subscription;
}

Heap::Subscription& Heap::Subscription::operator=(Subscription&& other) noexcept {
  Subscription taken(std::move(other));
  std::swap(runtime_, taken.runtime_);
  std::swap(id_, taken.id_);
  return *this;
}

Heap::Subscription::~Subscription() {
  if (runtime_ == nullptr || runtime_->is_inherited || runtime_->process != ::getpid()) return;
  const os::HostState host;
  runtime_->listeners.unsubscribe(id_);
}

bool handle_fault(int signal, const siginfo_t* info, void* context) noexcept {
  return signal == SIGSEGV && info != nullptr && context != nullptr &&
         os::take_signal(*info, *static_cast<ucontext_t*>(context));
}

}  // namespace tessera::inline v1
