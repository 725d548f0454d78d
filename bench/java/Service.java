import java.util.Arrays;

/** Young garbage beside much old data: requests read a social graph, and one in 16 changes it. */
final class Service extends Workloads.Workload {
  static final int USERS = 300_000 * Workloads.LIVE, STORIES_ON_PAGE = 8;

  static final class Post {
    int score;
    byte[] text;
    Post older;
  }

  static final class User {
    int id;
    byte[] name;
    Post latest;
    User[] follows;
  }

  /** A line of a feed, in a list with the highest score first. */
  static final class Story {
    int score;
    byte[] line;
    Story next;
  }

  /** How many of those whom the reader follows follow this user, in a hash table. */
  static final class Tally {
    int count;
    User user;
    Tally chain;
  }

  final User[] users = new User[USERS];

  Service() {
    for (int id = 0; id < USERS; id++) {
      User user = users[id] = new User();
      user.id = id;
      user.name = makeText(8, 16);
      publish(user);
      publish(user);
    }
    for (User user : users) chooseFollows(user);
  }

  byte[] makeText(int least, int spread) {
    int bits = random();
    byte[] text = new byte[least + bits % spread];
    Arrays.fill(text, (byte) ('a' + bits % 26));
    return text;
  }

  /** A user keeps two posts. */
  void publish(User user) {
    if (user.latest != null) user.latest.older = null;
    Post post = new Post();
    post.text = makeText(16, 128);
    post.score = random() % 1000;
    post.older = user.latest;
    user.latest = post;
  }

  /** Half are neighbours, so that people have some in common. */
  void chooseFollows(User user) {
    User[] follows = new User[4 + random() % 16];
    for (int i = 0; i < follows.length; i++) {
      follows[i] = users[(i % 2 == 0 ? user.id + 1 + random() % 32 : random()) % USERS];
    }
    user.follows = follows;
  }

  static int append(byte[] text, byte[] out, int at) {
    System.arraycopy(text, 0, out, at, text.length);
    return at + text.length;
  }

  static Story feed(User reader) {
    Story head = new Story();
    for (User author : reader.follows) {
      for (Post post = author.latest; post != null; post = post.older) {
        Story story = new Story(), before = head;
        story.score = post.score;
        story.line = new byte[author.name.length + post.text.length];
        append(post.text, story.line, append(author.name, story.line, 0));
        while (before.next != null && before.next.score > post.score) before = before.next;
        story.next = before.next;
        before.next = story;
      }
    }
    return head.next;
  }

  /** The user who is followed by most of those whom the reader follows. */
  static User suggest(User reader) {
    Tally[] buckets = new Tally[128];
    Tally best = null;
    for (User followed : reader.follows) {
      for (User user : followed.follows) {
        int bucket = user.id & 127;
        Tally tally = buckets[bucket];
        while (tally != null && tally.user != user) tally = tally.chain;
        if (tally == null) {
          tally = new Tally();
          tally.user = user;
          tally.chain = buckets[bucket];
          buckets[bucket] = tally;
        }
        tally.count++;
        if (best == null || tally.count > best.count) best = tally;
      }
    }
    return best.user;
  }

  /** A feed has at least a page of stories. */
  static byte[] render(Story stories, byte[] suggestion) {
    int size = suggestion.length;
    Story story = stories;
    for (int i = 0; i < STORIES_ON_PAGE; i++, story = story.next) size += story.line.length;
    byte[] page = new byte[size];
    int at = append(suggestion, page, 0);
    for (story = stories; at < size; story = story.next) at = append(story.line, page, at);
    return page;
  }

  int steps() {
    return 20_000;
  }

  void step(int index) {
    for (int i = 0; i < 4; i++) {
      int range = 1 + random() % USERS;
      User user = users[random() % range];
      int action = random() % 32;
      if (action == 0) publish(user);
      if (action == 1) chooseFollows(user);
      byte[] page = render(feed(user), suggest(user).name);
      checksum += page.length + page[random() % page.length];
    }
  }
}
