#pragma once

#include <gc/gc.h>
#include <gtest/gtest.h>
#include <seccomp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <vector>

namespace tessera::test {

enum class Kernel : bool { as_it_is, refusing_userfaultfd };

/// libgc can be started only once, so each test runs in a child that has yet to start it.
class Libgc : public ::testing::TestWithParam<Kernel> {
 protected:
  /// Collects after every 256 KiB, and begins a cycle for even a small heap.
  static constexpr const char* busy = "young=256K,pause=100us,workers=2";

  static void run(const char* options, const std::function<void()>& body,
                  const char* errors = "^$") {
    const auto in_child = [&] {
      if (GetParam() == Kernel::refusing_userfaultfd) {
        scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
        ::seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(userfaultfd), 0);
        if (::seccomp_load(filter) != 0) ::_exit(2);
      }
      set_variable("TESSERA_OPTIONS", options);
      body();
      const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
      for (int i = 0; i < result.total_part_count(); ++i) {
        const ::testing::TestPartResult& part = result.GetTestPartResult(i);
        std::fprintf(stderr, "line %d: %s\n", part.line_number(), part.message());
      }
      std::exit(result.Failed() ? 1 : 0);  // NOLINT(concurrency-mt-unsafe): its threads have ended.
    };
    EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), errors);
  }

  static void set_variable(const char* name, const char* value) {
    ::setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TESSERA_LIBGC_SUITE(Name)                                                \
  using Name = Libgc;                                                            \
  INSTANTIATE_TEST_SUITE_P(                                                      \
      , Name, ::testing::Values(Kernel::as_it_is, Kernel::refusing_userfaultfd), \
      [](const auto& each) { return each.index == 0 ? "tracked" : "refused"; })
// NOLINTEND(bugprone-macro-parentheses)

inline pthread_t start_thread(const std::function<void()>& body) {
  const auto call = [](void* function) -> void* {
    (*static_cast<const std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  if (GC_pthread_create(&thread, nullptr, call, const_cast<std::function<void()>*>(&body)) != 0)
    std::abort();
  return thread;
}

/// Runs `body` on a registered thread, so that none of its words stays on a stack afterwards.
inline void apart(const std::function<void()>& body) {
  GC_pthread_join(start_thread(body), nullptr);
}

/// Allocates garbage, which overwrites whatever has been freed, through `collections` of them.
inline void churn(GC_word collections = 4) {
  const GC_word end = GC_get_gc_no() + collections;
  for (std::size_t i = 0; GC_get_gc_no() < end; ++i) {
    const std::size_t bytes = 8 + i % 8 * 16;
    std::fill_n(static_cast<char*>(i % 2 == 0 ? GC_malloc(bytes) : GC_malloc_atomic(bytes)), bytes,
                'x');
  }
}

/// Watches objects through long links, which are in memory that the collector does not scan.
class Watched {
 public:
  static constexpr std::size_t many = 200;
  /// A stale word can keep any object, but not this many.
  static constexpr std::size_t few = 10;

  void* add(void* object) {
    GC_register_long_link(&links_.at(count_++), GC_base(object));
    return object;
  }
  [[nodiscard]] std::size_t dead() const {
    return static_cast<std::size_t>(std::count(links_.begin(), links_.end(), nullptr));
  }
  [[nodiscard]] std::size_t alive() const { return count_ - dead(); }

 private:
  std::vector<void*> links_ = std::vector<void*>(many, this);
  std::size_t count_ = 0;
};

class Folder {
 public:
  Folder() {
    std::string name = std::filesystem::temp_directory_path() / "tessera-libgc-XXXXXX";
    path_ = ::mkdtemp(name.data());
  }
  ~Folder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path_ / name).rdbuf();
    return text.str();
  }

 private:
  std::filesystem::path path_;
};

}  // namespace tessera::test
