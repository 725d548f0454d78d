// A folder for a test's logs, and programs that give a log something to say.
#pragma once

#include <gmock/gmock.h>
#include <pthread.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "os/error.hpp"
#include "runtime/api/runtime.hpp"
#include "runtime/collectors/regional/regional_collector.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {

using Lines = std::vector<std::string>;

inline std::string text_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline Lines lines_with(const std::string& text, std::string_view part = "") {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.find(part) != std::string::npos) lines.push_back(line);
  }
  return lines;
}

/// The number that follows `label` in each line that has it.
inline std::vector<double> numbers_after(const std::string& text, std::string_view label) {
  std::vector<double> numbers;
  for (const std::string& line : lines_with(text, label)) {
    numbers.push_back(std::stod(line.substr(line.find(label) + label.size())));
  }
  return numbers;
}

class Folder {
 public:
  Folder() {
    if (::mkdtemp(path_.data()) == nullptr) os::throw_error("mkdtemp");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  [[nodiscard]] Lines names() const {
    Lines names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

 private:
  std::string path_ = ::testing::TempDir() + "tessera-files-XXXXXX";
};

/// Runs `program(Heap&, Mutator&)` in a small heap, and returns the heap's last statistics.
template <class Program>
Statistics run_heap(const std::string& options, Program program) {
  Heap heap(Options::parse("heap=16M," + options));
  {
    Mutator m(heap);
    program(heap, m);
  }
  runtime::Runtime::of(heap).collector->stop();
  return heap.statistics();
}

inline auto collecting(std::size_t times) {
  return [times](Heap& /*heap*/, Mutator& m) {
    for (std::size_t i = 0; i < times; ++i) m.collect(Collection::young);
  };
}

inline runtime::RegionalCollector& regional_of(Heap& heap) {
  return static_cast<runtime::RegionalCollector&>(*runtime::Runtime::of(heap).collector);
}

/// Starts a cycle, and returns with its thread held before `phase`.
inline void hold_cycle(Heap& heap, Mutator& m, runtime::regional::Phase phase) {
  regional_of(heap).cycle().breakpoint.set(phase);
  regional_of(heap).ask_for_old_collection();
  m.collect(Collection::young);
  m.blocking([&] { regional_of(heap).cycle().breakpoint.await_held(); });
}

inline void finish_cycle(Heap& heap, Mutator& m) {
  auto& cycle = regional_of(heap).cycle();
  cycle.breakpoint.set(std::nullopt);
  m.blocking([&] {
    EXPECT_TRUE(eventually([&] { return cycle.phase() == runtime::regional::Phase::idle; }));
  });
}

/// Makes one pause, which has to wait for a thread called `name`.
inline void pause_behind(Heap& heap, Mutator& m, const char* name) {
  std::atomic<bool> running{false};
  std::thread late([&] {
    Mutator own(heap);
    ::pthread_setname_np(::pthread_self(), name);
    const runtime::MutatorThread& self = *runtime::MutatorThread::current();
    running = true;
    // In a sleep, a signal could stop it for the whole pause.
    while ((self.flags & runtime::MutatorThread::stop) == 0) std::this_thread::yield();
    own.poll();
  });
  m.blocking([&] { EXPECT_TRUE(eventually([&] { return running.load(); })); });
  m.collect();
  m.blocking([&] { late.join(); });
}

}  // namespace tessera::test
