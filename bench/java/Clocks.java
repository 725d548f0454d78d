import java.lang.management.CompilationMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.List;

/** The whole process's times. */
record Clocks(long wallNanos, long cpuNanos, long compilingNanos, long pausedMillis) {
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static final CompilationMXBean COMPILER = ManagementFactory.getCompilationMXBean();
  private static final List<GarbageCollectorMXBean> COLLECTORS =
      ManagementFactory.getGarbageCollectorMXBeans();

  static Clocks now() {
    long paused = 0;
    for (GarbageCollectorMXBean collector : COLLECTORS) {
      // ZGC and Shenandoah have one bean for their pauses, and one for whole cycles.
      if (!collector.getName().endsWith("Cycles")) paused += collector.getCollectionTime();
    }
    return new Clocks(
        System.nanoTime(),
        ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos(),
        COMPILER == null ? 0 : COMPILER.getTotalCompilationTime() * 1_000_000,
        paused);
  }

  @SuppressWarnings("deprecation") // JDK 17 has no threadId().
  static long threadCpuNanos(Thread thread) {
    return THREADS.getThreadCpuTime(thread.getId());
  }

  Clocks since(Clocks start) {
    return new Clocks(
        wallNanos - start.wallNanos,
        cpuNanos - start.cpuNanos,
        compilingNanos - start.compilingNanos,
        pausedMillis - start.pausedMillis);
  }
}
