import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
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
  final long[] checksums = new long[THREADS], workloadCpuNanos = new long[THREADS];

  // The clocks when every copy is warm, and when every copy is done.
  final Clocks[] clocks = new Clocks[2];
  final Phaser gate =
      new Phaser(THREADS) {
        @Override
        protected boolean onAdvance(int phase, int parties) {
          clocks[phase] = Clocks.now();
          return false;
        }
      };

  static long cpuNanosOf(Workloads.Workload workload) {
    return Clocks.threadCpuNanos(Thread.currentThread()) + workload.otherThreadsCpuNanos();
  }

  static double peakResidentMib() throws IOException {
    for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
      if (line.startsWith("VmHWM:")) return Long.parseLong(line.split("\\s+")[1]) / 1024.0;
    }
    throw new IOException("cannot read VmHWM from /proc/self/status");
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
      case "bytecode" -> new Bytecode();
      case "ast" -> new Ast();
      case "maps" -> new Maps();
      case "document" -> new Document();
      case "service" -> new Service();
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
    long cpuBefore = cpuNanosOf(workload);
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
    workloadCpuNanos[copy] = cpuNanosOf(workload) - cpuBefore;
    checksums[copy] = workload.checksum;
    gate.arriveAndAwaitAdvance();
    Reference.reachabilityFence(workload);
  }

  void report(String name) throws IOException {
    if (Arrays.stream(checksums).distinct().count() != 1) {
      throw new IllegalStateException("the copies' checksums differ");
    }
    long[] nanos = Arrays.stream(stepNanos).flatMapToLong(Arrays::stream).sorted().toArray();
    Clocks timed = clocks[1].since(clocks[0]);
    // Compiling is work for the program, not for the collector.
    long mutatorNanos =
        Math.min(timed.cpuNanos(), Arrays.stream(workloadCpuNanos).sum() + timed.compilingNanos());
    System.out.printf(
        Locale.ROOT,
        "{\"workload\":\"%s\",\"version\":\"%s\",\"checksum\":%d,\"seconds\":%.6f,"
            + "\"cpu_seconds\":%.6f,\"mutator_cpu_seconds\":%.6f,\"collector_cpu_seconds\":%.6f,"
            + "\"pause_total_ms\":%d,\"step_p999_ms\":%.6f,\"step_max_ms\":%.6f,"
            + "\"peak_rss_mib\":%.1f}%n",
        name,
        System.getProperty("java.version"),
        checksums[0],
        timed.wallNanos() / 1e9,
        timed.cpuNanos() / 1e9,
        mutatorNanos / 1e9,
        (timed.cpuNanos() - mutatorNanos) / 1e9,
        timed.pausedMillis(),
        nanos[(int) (nanos.length * 999L / 1000)] / 1e6,
        nanos[nanos.length - 1] / 1e6,
        peakResidentMib());
  }

  public static void main(String[] args) throws InterruptedException, IOException {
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
    Clocks.now(); // The first call loads classes, which must not be timed.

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
