import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.Phaser;

/**
 * Times copies of a workload, one to a thread, as harness/measure.cpp does.
 *
 * <p>Usage: {@code java [-Dlive=N] [-Dthreads=N] Harness WORKLOAD [SCALE]}
 *
 * <p>SCALE multiplies the number of steps. {@code live} multiplies both the steps and the live set.
 */
public final class Harness {
  static final int THREADS = Integer.getInteger("threads", 1);

  final long[][] stepNanos = new long[THREADS][];
  final long[] checksums = new long[THREADS];

  // The clocks when every copy is warm, and when every copy is done.
  final long[] wallNanos = new long[2], cpuNanos = new long[2];
  final Phaser gate =
      new Phaser(THREADS) {
        @Override
        protected boolean onAdvance(int phase, int parties) {
          wallNanos[phase] = System.nanoTime();
          cpuNanos[phase] = processCpuNanos();
          return false;
        }
      };

  static long processCpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  static Workloads.Workload create(String name) {
    return switch (name) {
      case "trees" -> new Workloads.Trees();
      case "window" -> new Workloads.Window();
      case "lru" -> new Workloads.Lru();
      case "splay" -> new Workloads.Splay();
      case "graph" -> new Graph();
      case "requests" -> new Requests();
      case "handoff" -> new Handoff();
      default -> throw new IllegalArgumentException("unknown workload " + name);
    };
  }

  void runCopy(int copy, String name, double scale) {
    Workloads.Workload workload = create(name);
    int steps = Math.max(1, (int) (workload.steps() * scale * Workloads.LIVE));

    // A quarter as many steps again run first, untimed, so that code and heap are warm.
    int warmUp = steps / 4;
    for (int i = 0; i < warmUp; i++) workload.step(i);

    long[] nanos = stepNanos[copy] = new long[steps];
    gate.arriveAndAwaitAdvance();
    long last = System.nanoTime();
    for (int i = 0; i < steps; i++) {
      workload.step(warmUp + i);
      long now = System.nanoTime();
      nanos[i] = now - last;
      last = now;
    }
    try {
      workload.finish();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    checksums[copy] = workload.checksum;
    gate.arriveAndAwaitAdvance();
    Reference.reachabilityFence(workload);
  }

  void report(String name) {
    if (Arrays.stream(checksums).distinct().count() != 1) {
      throw new IllegalStateException("the copies' checksums differ");
    }
    long[] nanos = Arrays.stream(stepNanos).flatMapToLong(Arrays::stream).sorted().toArray();
    System.out.printf(
        Locale.ROOT,
        "{\"workload\":\"%s\",\"version\":\"%s\",\"checksum\":%d,\"seconds\":%.6f,"
            + "\"cpu_seconds\":%.6f,\"step_p999_ms\":%.6f,\"step_max_ms\":%.6f}%n",
        name,
        System.getProperty("java.version"),
        checksums[0],
        (wallNanos[1] - wallNanos[0]) / 1e9,
        (cpuNanos[1] - cpuNanos[0]) / 1e9,
        nanos[(int) (nanos.length * 999L / 1000)] / 1e6,
        nanos[nanos.length - 1] / 1e6);
  }

  public static void main(String[] args) throws InterruptedException {
    // The other threads would wait for ever for one that has failed.
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          try {
            System.err.println(error);
          } finally {
            Runtime.getRuntime().halt(1);
          }
        });
    double scale = args.length > 1 ? Double.parseDouble(args[1]) : 1;
    processCpuNanos(); // The first call loads classes, which must not be timed.

    Harness harness = new Harness();
    Thread[] threads = new Thread[THREADS];
    for (int i = 0; i < THREADS; i++) {
      int copy = i;
      threads[i] = new Thread(() -> harness.runCopy(copy, args[0], scale));
      threads[i].start();
    }
    for (Thread thread : threads) thread.join();
    harness.report(args[0]);
  }
}
