import java.util.Arrays;
import java.util.concurrent.Semaphore;

/**
 * Objects that die on another thread: each step passes a batch of messages through a ring to a
 * consumer, which reads them all and keeps one in sixteen as the latest for its key.
 */
final class Handoff extends Workloads.Workload {
  static final int KEYS = 400_000 * Workloads.LIVE;
  static final int BATCH = 512;

  // The ring changes hands a group of slots at a time, so that wake-ups do not dominate.
  static final int SLOTS = 64, GROUP = 8;

  static final class Message {
    byte[] body;
    Message next;
    int key;
  }

  final Message[] latest = new Message[KEYS];
  final Message[] ring = new Message[SLOTS];
  final Semaphore emptyGroups = new Semaphore(SLOTS / GROUP), fullGroups = new Semaphore(0);
  final Thread consumer = new Thread(this::consume);
  int nextSlot;
  long consumed, consumerCpuNanos;

  Handoff() {
    for (int key = 0; key < KEYS; key++) latest[key] = message(key, null);
    consumer.start();
  }

  Message message(int key, Message next) {
    int bits = random();
    Message message = new Message();
    message.body = new byte[32 + bits % 256];
    Arrays.fill(message.body, (byte) (bits >> 8));
    message.next = next;
    message.key = key;
    return message;
  }

  /** A null batch is the last. */
  void send(Message batch) {
    if (nextSlot % GROUP == 0) emptyGroups.acquireUninterruptibly();
    ring[nextSlot] = batch;
    nextSlot = (nextSlot + 1) % SLOTS;
    if (nextSlot % GROUP == 0 || batch == null) fullGroups.release();
  }

  static long receive(Message message, Message[] latest) {
    long sum = 0;
    for (int i = 0; message != null; i++) {
      Message next = message.next;
      sum += message.key + (message.body[message.body.length - 1] & 0xFF);
      if (i % 16 == 0) {
        sum += latest[message.key].body.length;
        message.next = null;
        latest[message.key] = message;
      }
      message = next;
    }
    return sum;
  }

  void consume() {
    for (int slot = 0; ; slot = (slot + 1) % SLOTS) {
      if (slot % GROUP == 0) fullGroups.acquireUninterruptibly();
      Message batch = ring[slot];
      if (batch == null) break;
      ring[slot] = null;
      consumed += receive(batch, latest);
      if (slot % GROUP == GROUP - 1) emptyGroups.release();
    }
    consumerCpuNanos = Clocks.threadCpuNanos(consumer);
  }

  int steps() {
    return 40_000;
  }

  void step(int index) {
    Message batch = null;
    for (int i = 0; i < BATCH; i++) batch = message(random() % KEYS, batch);
    send(batch);
  }

  void finish() throws InterruptedException {
    send(null);
    consumer.join();
    checksum += consumed;
  }

  long otherThreadsCpuNanos() {
    return consumer.isAlive() ? Clocks.threadCpuNanos(consumer) : consumerCpuNanos;
  }
}
