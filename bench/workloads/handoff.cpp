#include <thread>

#include "bench/harness/cpu_time.hpp"
#include "bench/harness/semaphore.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

// The ring changes hands a group of slots at a time, so that wake-ups do not dominate.
constexpr std::uint32_t slots = 64;
constexpr std::uint32_t group = 8;

struct Message {
  Field<Bytes> body;
  Field<Message> next;
  std::uint32_t key;
  static constexpr auto fields = tessera::fields<Message>(&Message::body, &Message::next);
};

std::int64_t receive(Ref<Message> message, Refs<Message>& latest) {
  std::int64_t sum = 0;
  for (int i = 0; message; ++i) {
    const Ref<Message> next = message->next;
    const Bytes& body = *message->body;
    sum += message->key + body[body.size() - 1];
    if (i % 16 == 0) {
      sum += std::ssize(*latest[message->key]->body);
      message->next = nullptr;
      latest[message->key] = message;
    }
    message = next;
  }
  return sum;
}

/// Objects that die on another thread: each step passes a batch of messages through a ring to a
/// consumer, which reads them all and keeps one in sixteen as the latest for its key.
class Handoff final : public HeapWorkload {
 public:
  explicit Handoff(const Setting& setting)
      : HeapWorkload(setting.heap),
        keys_(400'000 * setting.live),
        latest_(m, m.make_array<Field<Message>>(keys_)),
        ring_(m, m.make_array<Field<Message>>(slots)) {
    for (std::uint32_t key = 0; key < keys_; ++key) latest_[key] = make_message(key, nullptr);
    if (setting.on_one_thread) return;
    consumer_ = std::thread([this, &heap = setting.heap] {
      consumed_ = consume(heap);
      consumer_cpu_ = thread_cpu();
    });
  }

  ~Handoff() {
    if (consumer_.joinable()) stop_consumer();
  }

  void step(int /*index*/) override {
    m.poll();
    Ref<Message> batch;
    for (int i = 0; i < 512; ++i) batch = make_message(random() % keys_, batch);
    consumer_.joinable() ? send(batch) : send_to_self(batch);
  }

  void finish() override {
    if (consumer_.joinable()) stop_consumer();
    add_to_checksum(consumed_);
  }

  std::chrono::nanoseconds other_threads_cpu() override {
    return consumer_.joinable() ? thread_cpu(consumer_.native_handle()) : consumer_cpu_;
  }

 private:
  Ref<Message> make_message(std::uint32_t key, Ref<Message> next) {
    const std::uint32_t bits = random();
    const Ref<Bytes> body =
        m.make_array<std::uint8_t>(32 + bits % 256, static_cast<std::uint8_t>(bits >> 8));
    return m.make<Message>(body, next, key);
  }

  /// A null batch is the last.
  void send(Ref<Message> batch) {
    if (next_slot_ % group == 0) m.blocking([&] { empty_groups_.acquire(); });
    ring_[next_slot_] = batch;
    next_slot_ = (next_slot_ + 1) % slots;
    if (next_slot_ % group == 0 || !batch) full_groups_.release();
  }

  /// Takes out the batch that was sent a group earlier.
  void send_to_self(Ref<Message> batch) {
    ring_[(next_slot_ + group) % slots] = batch;
    add_to_checksum(receive(ring_[next_slot_], *latest_));
    ring_[next_slot_] = nullptr;
    next_slot_ = (next_slot_ + 1) % slots;
  }

  void stop_consumer() {
    send(nullptr);
    m.blocking([&] { consumer_.join(); });
  }

  std::int64_t consume(Heap& heap) {
    Mutator consumer(heap);
    std::int64_t sum = 0;
    for (std::uint32_t slot = 0;; slot = (slot + 1) % slots) {
      if (slot % group == 0) consumer.blocking([&] { full_groups_.acquire(); });
      consumer.poll();
      const Ref<Message> batch = ring_[slot];
      if (!batch) return sum;
      ring_[slot] = nullptr;
      sum += receive(batch, *latest_);
      if (slot % group == group - 1) empty_groups_.release();
    }
  }

  std::uint32_t keys_;
  Root<Refs<Message>> latest_;
  Root<Refs<Message>> ring_;
  Semaphore empty_groups_{slots / group};
  Semaphore full_groups_{0};
  std::uint32_t next_slot_ = 0;
  std::int64_t consumed_ = 0;
  std::chrono::nanoseconds consumer_cpu_{};
  std::thread consumer_;
};

}  // namespace

void run_handoff(Copy& copy, const Setting& setting) { run_workload<Handoff>(copy, setting); }

}  // namespace tessera::bench
