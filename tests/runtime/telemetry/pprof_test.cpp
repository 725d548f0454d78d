// Profiles in pprof's format, read back by a decoder that shares nothing with the writer.
#include <tessera/tessera.h>
#include <zlib.h>

#include <map>

#include "runtime/telemetry/gzip.hpp"
#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

std::string gunzipped(std::string file) {
  std::string out(4 * mib, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(file.data());
  stream.avail_in = static_cast<uInt>(file.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  constexpr int only_gzip = 16;
  EXPECT_EQ(inflateInit2(&stream, MAX_WBITS + only_gzip), Z_OK);
  EXPECT_EQ(::inflate(&stream, Z_FINISH), Z_STREAM_END);
  EXPECT_EQ(stream.avail_in, 0U);
  out.resize(stream.total_out);
  ::inflateEnd(&stream);
  return out;
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.at(0));
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

/// A message's fields by their numbers.
struct Decoded {
  explicit Decoded(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::uint64_t key = take_varint(bytes);
      const std::uint64_t value = take_varint(bytes);
      if (key % 8 == 0) {
        numbers[key / 8] = value;
      } else {
        texts[key / 8].emplace_back(bytes.substr(0, value));
        bytes = bytes.substr(value);
      }
    }
  }
  [[nodiscard]] std::vector<std::uint64_t> packed(std::uint64_t field) const {
    std::vector<std::uint64_t> values;
    for (std::string_view left = texts.at(field).at(0); !left.empty();)
      values.push_back(take_varint(left));
    return values;
  }

  std::map<std::uint64_t, std::uint64_t> numbers;
  std::map<std::uint64_t, std::vector<std::string>> texts;
};

class PprofFile {
 public:
  struct Sample {
    Lines functions;   ///< From the innermost.
    std::string file;  ///< Of the innermost.
    std::uint64_t line = 0;
    std::string type;
    std::map<std::string, double> values;
  };

  explicit PprofFile(const std::string& file) {
    Decoded profile(gunzipped(file));
    const Lines& strings = profile.texts.at(6);
    EXPECT_EQ(strings.at(0), "");
    const auto by_id = [&](std::uint64_t field) {
      std::map<std::uint64_t, Decoded> messages;
      for (const std::string& each : profile.texts[field])
        EXPECT_TRUE(messages.emplace(Decoded(each).numbers.at(1), Decoded(each)).second);
      return messages;
    };
    const auto locations = by_id(4);
    const auto functions = by_id(5);
    for (const std::string& each : profile.texts.at(1))
      kinds.push_back(strings.at(Decoded(each).numbers.at(1)));
    period = profile.numbers.at(12);
    for (const std::string& each : profile.texts[2]) {
      const Decoded decoded(each);
      Sample& sample = samples.emplace_back();
      for (const std::uint64_t location : decoded.packed(1)) {
        for (const std::string& text : locations.at(location).texts.at(4)) {
          const Decoded line(text);
          const Decoded& function = functions.at(line.numbers.at(1));
          sample.functions.push_back(strings.at(function.numbers.at(2)));
          if (sample.functions.size() != 1) continue;
          sample.file = strings.at(function.numbers.at(4));
          sample.line = line.numbers.at(2);
        }
      }
      sample.type = strings.at(Decoded(decoded.texts.at(3).at(0)).numbers.at(2));
      for (std::size_t i = 0; i < kinds.size(); ++i)
        sample.values[kinds[i]] = static_cast<double>(decoded.packed(2).at(i));
    }
  }

  /// What pprof calls flat: of the samples whose innermost function has `function` in its name.
  [[nodiscard]] double flat(const std::string& kind, std::string_view function) const {
    double total = 0;
    for (const Sample& sample : samples) {
      if (sample.functions.at(0).find(function) != std::string::npos)
        total += sample.values.at(kind);
    }
    return total;
  }

  Lines kinds;
  std::uint64_t period = 0;
  std::vector<Sample> samples;
};

/// 64 bytes with its header.
struct Parcel {
  Field<Parcel> next;
  std::array<std::uint64_t, 6> contents{};
  static constexpr auto fields = tessera::fields<Parcel>(&Parcel::next);
};
constexpr std::size_t parcels_in_a_mib = mib / 64;

[[gnu::noinline]] void hoard_parcels(Mutator& m, Local<Parcel>& hoard, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const Ref<Parcel> parcel = m.make<Parcel>();
    parcel->next = hoard;
    hoard = parcel;
  }
}

constexpr std::uint64_t line_of_dropping = __LINE__ + 2;
[[gnu::noinline]] void drop_parcels(Mutator& m, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) m.make<Parcel>();
}

[[gnu::noinline]] void hoard_a_large_array(Mutator& m, Local<Array<char>>& hoard) {
  hoard = m.make_array<char>(2 * mib - 16);
}

[[gnu::noinline]] void hoard_in_c(tessera_mutator* m, const tessera_type* type,
                                  tessera_ref* hoard) {
  *hoard = tessera_new_array(m, type, mib - 16);
}

TESSERA_COLLECTOR_SUITE(Pprof);

// The smallest estimate rests on about 2,000 samples, so 10% is over four standard deviations.
TEST_P(Pprof, TellsWhatIsStillLiveFromWhatWasAllocated) {
  Heap heap(precise("heap=32M,sampling=on,sample-interval=2K,verify=on"));
  Mutator m(heap);
  Local<Parcel> hoard(m);
  Local<Array<char>> large(m);
  for (int round = 0; round < 4; ++round) {
    hoard_parcels(m, hoard, parcels_in_a_mib);
    drop_parcels(m, 2 * parcels_in_a_mib);
    hoard_a_large_array(m, large);
    m.collect(Collection::young);
  }
  m.collect();
  const PprofFile held(m.blocking([&] { return heap.pprof_profile(); }));
  EXPECT_EQ(held.kinds, (Lines{"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"}));
  EXPECT_EQ(held.period, 2 * kib);
  EXPECT_NEAR(held.flat("inuse_space", "hoard_parcels("), 4 * mib, 0.4 * mib);
  EXPECT_NEAR(held.flat("inuse_objects", "hoard_parcels("), 4 * parcels_in_a_mib,
              0.4 * parcels_in_a_mib);
  EXPECT_NEAR(held.flat("alloc_space", "hoard_parcels("),
              held.flat("inuse_space", "hoard_parcels("), 4);
  EXPECT_NEAR(held.flat("alloc_space", "drop_parcels("), 8 * mib, 0.8 * mib);
  EXPECT_EQ(held.flat("inuse_space", "drop_parcels("), 0);
  EXPECT_EQ(held.flat("alloc_objects", "hoard_a_large_array("), 4);
  EXPECT_EQ(held.flat("inuse_space", "hoard_a_large_array("), 2 * mib);

  hoard = nullptr;
  m.collect();
  const PprofFile dropped(heap.pprof_profile());
  EXPECT_EQ(dropped.flat("inuse_space", ""), 2 * mib);
  EXPECT_EQ(dropped.flat("alloc_space", ""), held.flat("alloc_space", ""));
}

TEST_P(Pprof, KeepsEntriesForLittleMoreThanWhatIsLive) {
  Heap heap(precise("sampling=on,sample-interval=4K"));
  Mutator m(heap);
  for (int round = 0; round < 16; ++round) {
    drop_parcels(m, parcels_in_a_mib);
    m.collect(Collection::young);
  }
  // Of 4,096 samples, about 256 at a time were not known to be dead.
  EXPECT_LT(
      runtime::Runtime::of(heap).references.table.chunks.size() * runtime::WeakChunk::capacity,
      2048U);
}

TEST_P(Pprof, CanBeReadWhileThreadsAllocateAndCollect) {
  Heap heap(options("sampling=on,sample-interval=8K"));
  std::atomic<int> running{2};
  const auto allocate = [&] {
    Mutator m(heap);
    for (int round = 0; round < 8; ++round) {
      drop_parcels(m, parcels_in_a_mib);
      m.collect(round % 2 == 0 ? Collection::young : Collection::full);
    }
    --running;
  };
  std::thread first(allocate);
  std::thread second(allocate);
  EXPECT_TRUE(eventually([&] {
    const PprofFile profile(heap.pprof_profile());
    EXPECT_LE(profile.flat("inuse_space", ""), profile.flat("alloc_space", "") + 4);
    return running == 0;
  }));
  first.join();
  second.join();
  EXPECT_NEAR(PprofFile(heap.pprof_profile()).flat("alloc_space", ""), 16 * mib, 1.6 * mib);
}

TEST(PprofSample, HasItsTypeItsCallersAndItsLine) {
  Heap heap(Options::parse("heap=16M,collector=none,sampling=on,sample-interval=16K"));
  Mutator m(heap);
  drop_parcels(m, parcels_in_a_mib);
  const PprofFile profile(heap.pprof_profile());
  ASSERT_EQ(profile.samples.size(), 1U);
  const PprofFile::Sample& sample = profile.samples.front();
  EXPECT_THAT(sample.type, testing::EndsWith("::Parcel"));
  EXPECT_THAT(sample.functions.at(1), testing::EndsWith("::TestBody()"));
  EXPECT_THAT(sample.functions, testing::Contains("main"));
  EXPECT_EQ(sample.values.at("inuse_space"), sample.values.at("alloc_space"));
  if (sample.file.empty()) return;  // It was built without line tables.
  EXPECT_THAT(sample.file, testing::EndsWith("pprof_test.cpp"));
  EXPECT_EQ(sample.line, line_of_dropping);
}

TEST(PprofSample, IsMissingWithoutSampling) {
  Heap heap(Options::parse("heap=16M"));
  Mutator m(heap);
  drop_parcels(m, parcels_in_a_mib);
  EXPECT_TRUE(PprofFile(heap.pprof_profile()).samples.empty());
}

TEST_P(Pprof, ServesC) {
  tessera_heap* const heap =
      tessera_heap_new(to_string(precise("sampling=on,sample-interval=1K")).c_str());
  tessera_scope scope;
  ASSERT_EQ(tessera_enter(heap, &scope), TESSERA_OK);
  tessera_layout layout{};
  layout.name = "blob";
  layout.bytes = sizeof(std::size_t);
  layout.element_bytes = 1;
  const tessera_type* const blob = tessera_define(&layout);
  tessera_ref* const hoard = tessera_push(scope.mutator, 0);
  for (int i = 0; i < 3; ++i) hoard_in_c(scope.mutator, blob, hoard);
  tessera_collect(scope.mutator, true);

  std::size_t size = 0;
  void* const bytes = tessera_heap_pprof_profile(heap, &size);
  ASSERT_NE(bytes, nullptr);
  const PprofFile profile({static_cast<const char*>(bytes), size});
  std::free(bytes);
  EXPECT_EQ(profile.flat("alloc_space", "hoard_in_c("), 3 * mib);
  EXPECT_EQ(profile.flat("inuse_space", "hoard_in_c("), mib);
  EXPECT_EQ(profile.samples.at(0).type, "blob");
  EXPECT_EQ(tessera_heap_pprof_profile(heap, nullptr), nullptr);
  EXPECT_EQ(tessera_last_error(), TESSERA_INVALID);
  tessera_pop(scope.mutator, hoard);
  tessera_leave(scope);
  tessera_heap_free(heap);
}

TEST(Gzip, HoldsAnyNumberOfBlocks) {
  for (const std::size_t size : {0U, 1U, 65'535U, 65'536U, 200'000U}) {
    std::string bytes(size, '\0');
    for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 251);
    EXPECT_TRUE(gunzipped(runtime::gzip_stored(bytes)) == bytes) << size;
  }
}

}  // namespace
}  // namespace tessera::test
