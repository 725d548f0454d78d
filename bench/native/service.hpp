#pragma once

#include <algorithm>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Service final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Service(std::uint32_t live) : users_(New::template make_array<User>(300'000 * live)) {
    for (std::uint32_t id = 0; id < users_->size; ++id) {
      (*users_)[id] = New::template make<User>(id, make_text(8, 16));
      publish(user_at(id));
      publish(user_at(id));
    }
    for (const Ptr<User>& user : *users_) choose_follows(*user);
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 4; ++i) {
      const std::uint32_t range = 1 + random_below(users_->size);
      User& user = user_at(random_below(range));
      const std::uint32_t action = random() % 32;
      if (action == 0) publish(user);
      if (action == 1) choose_follows(user);
      Ptr<Story> stories = feed(user);
      const Ptr<Bytes> page = render(*stories->next, *suggest(user).name);
      add_to_checksum(page->size + (*page)[random_below(page->size)]);
      New::drop(page);
      while (manual<Memory> && stories) {
        if (stories->line) New::drop(stories->line);
        New::drop(std::exchange(stories, stories->next));
      }
    }
  }

 private:
  static constexpr int stories_on_page = 8;

  struct Post {
    std::uint32_t score;
    Ptr<Bytes> text;
    Ptr<Post> older;
  };
  struct User {
    std::uint32_t id;
    Ptr<Bytes> name;
    Ptr<Post> latest{};
    Ptr<Array<User*>> follows{};
  };
  struct Story {
    std::uint32_t score = 0;
    Ptr<Bytes> line{};
    Ptr<Story> next{};
  };
  struct Tally {
    std::uint32_t count;
    User* user;
    Ptr<Tally> chain;
  };

  User& user_at(std::uint32_t id) { return *(*users_)[id]; }

  Ptr<Bytes> make_text(std::uint32_t least, std::uint32_t spread) {
    const std::uint32_t bits = random();
    Ptr<Bytes> text = New::make_bytes(least + bits % spread);
    std::fill(text->begin(), text->end(), static_cast<std::uint8_t>('a' + bits % 26));
    return text;
  }

  void publish(User& user) {
    if (user.latest && user.latest->older) {
      New::drop(user.latest->older->text);
      New::drop(std::exchange(user.latest->older, nullptr));
    }
    Ptr<Bytes> text = make_text(16, 128);
    user.latest =
        New::template make<Post>(random() % 1000, std::move(text), std::move(user.latest));
  }

  void choose_follows(User& user) {
    auto follows = New::template make_unfilled<Array<User*>>(4 + random() % 16);
    for (std::uint32_t i = 0; i < follows->size; ++i) {
      (*follows)[i] =
          &user_at((i % 2 == 0 ? user.id + 1 + random() % 32 : random()) % users_->size);
    }
    if (user.follows) New::drop(user.follows);
    user.follows = std::move(follows);
  }

  /// The list begins with an empty story.
  static Ptr<Story> feed(const User& reader) {
    Ptr<Story> head = New::template make<Story>();
    for (const User* author : *reader.follows) {
      for (const Post* post = &*author->latest; post; post = std::to_address(post->older)) {
        Bytes& name = *author->name;
        Bytes& text = *post->text;
        Ptr<Bytes> line = New::make_bytes(name.size + text.size);
        std::copy(text.begin(), text.end(), std::copy(name.begin(), name.end(), line->begin()));
        Story* before = &*head;
        while (before->next && before->next->score > post->score) before = &*before->next;
        before->next =
            New::template make<Story>(post->score, std::move(line), std::move(before->next));
      }
    }
    return head;
  }

  static User& suggest(const User& reader) {
    const auto buckets = New::template make_array<Tally>(128);
    Tally* best = nullptr;
    for (const User* followed : *reader.follows) {
      for (User* user : *followed->follows) {
        Ptr<Tally>& bucket = (*buckets)[user->id % 128];
        Tally* tally = std::to_address(bucket);
        while (tally != nullptr && tally->user != user) tally = std::to_address(tally->chain);
        if (tally == nullptr) {
          bucket = New::template make<Tally>(0U, user, std::move(bucket));
          tally = &*bucket;
        }
        ++tally->count;
        if (best == nullptr || tally->count > best->count) best = tally;
      }
    }
    User& suggestion = *best->user;
    if constexpr (manual<Memory>) {
      for (Tally* tally : *buckets) {
        while (tally != nullptr) New::drop(std::exchange(tally, tally->chain));
      }
      New::drop(buckets);
    }
    return suggestion;
  }

  static Ptr<Bytes> render(const Story& first, Bytes& suggestion) {
    std::uint32_t size = suggestion.size;
    const Story* story = &first;
    for (int i = 0; i < stories_on_page; ++i, story = std::to_address(story->next)) {
      size += story->line->size;
    }
    Ptr<Bytes> page = New::make_bytes(size);
    std::uint8_t* out = std::copy(suggestion.begin(), suggestion.end(), page->begin());
    for (story = &first; out != page->end(); story = std::to_address(story->next)) {
      out = std::copy(story->line->begin(), story->line->end(), out);
    }
    return page;
  }

  Ptr<Array<Ptr<User>>> users_;
};

}  // namespace tessera::bench::native
