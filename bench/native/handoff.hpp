#pragma once

#include <algorithm>
#include <thread>
#include <utility>

#include "bench/harness/cpu_time.hpp"
#include "bench/harness/semaphore.hpp"
#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Handoff final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Handoff(std::uint32_t live)
      : latest_(New::template make_array<Message>(400'000 * live)),
        ring_(New::template make_array<Message>(slots)) {
    for (std::uint32_t key = 0; key < latest_->size; ++key)
      (*latest_)[key] = make_message(key, nullptr);
    consumer_ = std::thread([this] {
      consume();
      consumer_cpu_ = thread_cpu();
    });
  }

  ~Handoff() { stop_consumer(); }

  void step(int /*index*/) override {
    Ptr<Message> batch{};
    for (int i = 0; i < 512; ++i) batch = make_message(random() % latest_->size, std::move(batch));
    send(std::move(batch));
  }

  void finish() override {
    stop_consumer();
    add_to_checksum(consumed_);
  }

  std::chrono::nanoseconds other_threads_cpu() override {
    return consumer_.joinable() ? thread_cpu(consumer_.native_handle()) : consumer_cpu_;
  }

 private:
  static constexpr std::uint32_t slots = 64;
  static constexpr std::uint32_t group = 8;

  struct Message {
    Ptr<Bytes> body;
    Ptr<Message> next;
    std::uint32_t key;
  };

  Ptr<Message> make_message(std::uint32_t key, Ptr<Message> next) {
    const std::uint32_t bits = random();
    Ptr<Bytes> body = New::make_bytes(32 + bits % 256);
    std::fill(body->begin(), body->end(), static_cast<std::uint8_t>(bits >> 8));
    return New::template make<Message>(std::move(body), std::move(next), key);
  }

  void send(Ptr<Message> batch) {
    if (next_slot_ % group == 0) empty_groups_.acquire();
    const bool is_last = batch == nullptr;
    (*ring_)[next_slot_] = std::move(batch);
    next_slot_ = (next_slot_ + 1) % slots;
    if (next_slot_ % group == 0 || is_last) full_groups_.release();
  }

  void stop_consumer() {
    if (!consumer_.joinable()) return;
    send(nullptr);
    consumer_.join();
  }

  static std::int64_t receive(Ptr<Message> message, Array<Ptr<Message>>& latest) {
    std::int64_t sum = 0;
    for (int i = 0; message != nullptr; ++i) {
      Ptr<Message> next = std::move(message->next);
      sum += message->key + (*message->body)[message->body->size - 1];
      if (i % 16 == 0) {
        Ptr<Message>& kept = latest[message->key];
        sum += kept->body->size;
        message->next = nullptr;
        std::swap(kept, message);
      }
      New::drop(message->body);
      New::drop(message);
      message = std::move(next);
    }
    return sum;
  }

  void consume() {
    [[maybe_unused]] const typename Memory::Thread attached{};
    for (std::uint32_t slot = 0;; slot = (slot + 1) % slots) {
      if (slot % group == 0) full_groups_.acquire();
      Ptr<Message> batch = std::exchange((*ring_)[slot], nullptr);
      if (batch == nullptr) return;
      consumed_ += receive(std::move(batch), *latest_);
      if (slot % group == group - 1) empty_groups_.release();
    }
  }

  Ptr<Array<Ptr<Message>>> latest_;
  Ptr<Array<Ptr<Message>>> ring_;
  Semaphore empty_groups_{slots / group};
  Semaphore full_groups_{0};
  std::uint32_t next_slot_ = 0;
  std::int64_t consumed_ = 0;
  std::chrono::nanoseconds consumer_cpu_{};
  std::thread consumer_;
};

}  // namespace tessera::bench::native
