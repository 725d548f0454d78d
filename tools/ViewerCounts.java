// java -cp JARS tools/ViewerCounts.java LOG...
// Reads Tessera's logs with GCViewer's and GCToolKit's own parsers, and fails unless both count the
// pauses and collections that a log has, with no warning. docs/log.md says what JARS must hold.
import com.microsoft.gctoolkit.event.g1gc.G1GCPauseEvent;
import com.microsoft.gctoolkit.event.generational.GenerationalGCPauseEvent;
import com.microsoft.gctoolkit.event.jvm.JVMEvent;
import com.microsoft.gctoolkit.event.zgc.ZGCCollection;
import com.microsoft.gctoolkit.io.SingleGCLogFile;
import com.microsoft.gctoolkit.message.*;
import com.microsoft.gctoolkit.parser.*;
import com.microsoft.gctoolkit.parser.jvm.UnifiedDiarizer;
import com.tagtraum.perf.gcviewer.imp.DataReaderFactory;
import com.tagtraum.perf.gcviewer.model.*;
import java.nio.file.*;
import java.util.*;
import java.util.logging.*;
import java.util.regex.*;

public class ViewerCounts {
  static class Counts {
    int pauses;
    double ms;
    final Set<Long> cycles = new HashSet<>(); // Of `concurrent`.

    void addPause(double length) {
      ++pauses;
      ms += length;
    }

    boolean agreesWith(Counts other) {
      return pauses == other.pauses && Math.abs(ms - other.ms) < 0.001 && cycles.equals(other.cycles);
    }

    public String toString() {
      return String.format("%d pauses, %.3f ms, %d cycles", pauses, ms, cycles.size());
    }
  }

  // GCToolKit's ZGC parser names each line that it has no rule for, in the JDK's logs too.
  static final Pattern FOR_ZGC_PARSER = Pattern.compile("\\[gc(,start|,phases|,recap)? *]");
  static int warnings;

  static Counts inLog(List<String> lines) {
    Counts counts = new Counts();
    Pattern pause = Pattern.compile("\\[gc(?:,phases)? *] GC\\(\\d+\\) Pause .* ([0-9.]+)ms$");
    Pattern cycle = Pattern.compile("\\[gc,start *] GC\\((\\d+)\\) Garbage");
    for (String line : lines) {
      Matcher match;
      if ((match = pause.matcher(line)).find()) counts.addPause(Double.parseDouble(match.group(1)));
      if ((match = cycle.matcher(line)).find()) counts.cycles.add(Long.parseLong(match.group(1)));
    }
    return counts;
  }

  static Counts byGCViewer(Path log) throws Exception {
    Counts counts = new Counts();
    GCModel model = new DataReaderFactory()
        .getDataReader(new GcResourceFile(log.toString()), Files.newInputStream(log)).read();
    model.getStopTheWorldEvents().forEachRemaining(event -> {
      if (event.getTypeAsString().startsWith("Garbage Collection")) {
        counts.cycles.add((long) event.getNumber());
        for (AbstractGCEvent<?> phase : event.getPhases()) counts.addPause(phase.getPause() * 1e3);
      } else {
        counts.addPause(event.getPause() * 1e3);
      }
    });
    return counts;
  }

  static Counts byGCToolKit(Path log, List<String> lines) throws Exception {
    Counts counts = new Counts();
    UnifiedDiarizer diarizer = new UnifiedDiarizer();
    for (String line : lines) diarizer.diarize(line);
    JVMEventChannel channel = new JVMEventChannel() {
      public void registerListener(JVMEventChannelListener listener) {}
      public void close() {}
      public void publish(ChannelName name, JVMEvent event) {
        if (event instanceof ZGCCollection cycle) {
          counts.cycles.add(cycle.getGcId());
          if (cycle.getPauseMarkStartTimeStamp() != null) counts.addPause(cycle.getPauseMarkStartDuration());
          if (cycle.getPauseMarkEndTimeStamp() != null) counts.addPause(cycle.getPauseMarkEndDuration());
          if (cycle.getPauseRelocateStartTimeStamp() != null) counts.addPause(cycle.getPauseRelocateStartDuration());
        } else if (event instanceof G1GCPauseEvent || event instanceof GenerationalGCPauseEvent) {
          counts.addPause(event.getDuration() * 1e3);
        }
      }
    };
    for (GCLogParser parser : List.<GCLogParser>of(new UnifiedG1GCParser(), new UnifiedGenerationalParser(), new ZGCParser())) {
      if (!parser.accepts(diarizer.getDiary())) continue;
      parser.diary(diarizer.getDiary());
      parser.publishTo(channel);
      new SingleGCLogFile(log).stream().forEach(parser::receive);
    }
    return counts;
  }

  public static void main(String[] logs) throws Exception {
    Logger root = Logger.getLogger("");
    root.removeHandler(root.getHandlers()[0]);
    root.addHandler(new Handler() {
      public void flush() {}
      public void close() {}
      public void publish(LogRecord record) {
        if (record.getLevel().intValue() < Level.WARNING.intValue()) return;
        String text = new SimpleFormatter().formatMessage(record);
        if (text.startsWith("Missed: ") && !FOR_ZGC_PARSER.matcher(text).find()) return;
        if (++warnings <= 5) System.out.println("  " + text);
      }
    });
    boolean isRight = true;
    for (String name : logs) {
      warnings = 0;
      Path log = Path.of(name);
      List<String> lines = Files.readAllLines(log);
      Counts own = inLog(lines), viewer = byGCViewer(log), toolKit = byGCToolKit(log, lines);
      System.out.printf("%s: %s; GCViewer %s; GCToolKit %s; %d warnings%n", name, own, viewer, toolKit, warnings);
      isRight &= own.agreesWith(viewer) && own.agreesWith(toolKit) && warnings == 0;
    }
    System.exit(isRight ? 0 : 1);
  }
}
