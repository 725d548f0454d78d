#include <algorithm>

#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

struct Post {
  std::uint32_t score;
  Field<Bytes> text;
  Field<Post> older;
  static constexpr auto fields = tessera::fields<Post>(&Post::text, &Post::older);
};

struct User {
  std::uint32_t id;
  Field<Bytes> name;
  Field<Post> latest;
  Field<Refs<User>> follows;
  static constexpr auto fields = tessera::fields<User>(&User::name, &User::latest, &User::follows);
};

/// A line of a feed, in a list with the highest score first.
struct Story {
  std::uint32_t score;
  Field<Bytes> line;
  Field<Story> next;
  static constexpr auto fields = tessera::fields<Story>(&Story::line, &Story::next);
};

/// How many of those whom the reader follows follow this user, in a hash table.
struct Tally {
  std::uint32_t count;
  Field<User> user;
  Field<Tally> chain;
  static constexpr auto fields = tessera::fields<Tally>(&Tally::user, &Tally::chain);
};

/// Young garbage beside much old data: requests read a social graph, and one in 16 changes it.
class Service final : public HeapWorkload {
 public:
  explicit Service(const Setting& setting)
      : HeapWorkload(setting.heap), users_(m.make_array<Field<User>>(300'000 * setting.live)) {
    for (std::uint32_t id = 0; id < users_->size(); ++id) {
      users_[id] = m.make<User>(id, make_text(8, 16));
      publish(*users_[id]);
      publish(*users_[id]);
    }
    for (const Ref<User> user : *users_) choose_follows(*user);
  }

  void step(int /*index*/) override {
    m.poll();
    for (int i = 0; i < 4; ++i) {
      const std::uint32_t range = 1 + random_below(users_->size());
      User& user = *users_[random_below(range)];
      const std::uint32_t action = random() % 32;
      if (action == 0) publish(user);
      if (action == 1) choose_follows(user);
      const Bytes& page = *render(feed(user), *suggest(user)->name);
      add_to_checksum(std::ssize(page) + page[random_below(page.size())]);
    }
  }

 private:
  static constexpr int stories_on_page = 8;

  Ref<Bytes> make_text(std::uint32_t least, std::uint32_t spread) {
    const std::uint32_t bits = random();
    return m.make_array<std::uint8_t>(least + bits % spread,
                                      static_cast<std::uint8_t>('a' + bits % 26));
  }

  /// A user keeps two posts.
  void publish(User& user) {
    if (user.latest) user.latest->older = nullptr;
    const Ref<Bytes> text = make_text(16, 128);
    user.latest = m.make<Post>(random() % 1000, text, user.latest);
  }

  /// Half are neighbours, so that people have some in common.
  void choose_follows(User& user) {
    const Ref<Refs<User>> follows = m.make_array<Field<User>>(4 + random() % 16);
    for (std::size_t i = 0; i < follows->size(); ++i) {
      follows[i] = users_[(i % 2 == 0 ? user.id + 1 + random() % 32 : random()) % users_->size()];
    }
    user.follows = follows;
  }

  Ref<Story> feed(const User& reader) {
    const Ref<Story> head = m.make<Story>();
    for (const Ref<User> author : *reader.follows) {
      for (Ref<Post> post = author->latest; post; post = post->older) {
        const Bytes& name = *author->name;
        const Bytes& text = *post->text;
        const Ref<Bytes> line = m.make_array<std::uint8_t>(name.size() + text.size());
        std::copy(text.begin(), text.end(), std::copy(name.begin(), name.end(), line->begin()));
        Ref<Story> before = head;
        while (before->next && before->next->score > post->score) before = before->next;
        before->next = m.make<Story>(post->score, line, before->next);
      }
    }
    return head->next;
  }

  /// The user who is followed by most of those whom the reader follows.
  Ref<User> suggest(const User& reader) {
    const Ref<Refs<Tally>> buckets = m.make_array<Field<Tally>>(128);
    Ref<Tally> best;
    for (const Ref<User> followed : *reader.follows) {
      for (const Ref<User> user : *followed->follows) {
        Field<Tally>& bucket = buckets[user->id % 128];
        Ref<Tally> tally = bucket;
        while (tally && tally->user != user) tally = tally->chain;
        if (!tally) bucket = tally = m.make<Tally>(0U, user, bucket);
        ++tally->count;
        if (!best || tally->count > best->count) best = tally;
      }
    }
    return best->user;
  }

  /// A feed has at least a page of stories.
  Ref<Bytes> render(Ref<Story> stories, const Bytes& suggestion) {
    std::size_t size = suggestion.size();
    Ref<Story> story = stories;
    for (int i = 0; i < stories_on_page; ++i, story = story->next) size += story->line->size();
    const Ref<Bytes> page = m.make_array<std::uint8_t>(size);
    std::uint8_t* out = std::copy(suggestion.begin(), suggestion.end(), page->begin());
    for (story = stories; out != page->end(); story = story->next) {
      out = std::copy(story->line->begin(), story->line->end(), out);
    }
    return page;
  }

  Ref<Refs<User>> users_;
};

}  // namespace

void run_service(Copy& copy, const Setting& setting) { run_workload<Service>(copy, setting); }

}  // namespace tessera::bench
