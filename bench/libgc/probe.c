// Preloaded into a program, this measures whichever libgc the program has, through libgc's own
// interface. At exit it prints one line on standard error:
//   libgc probe: LONGEST_STOP_NS PEAK_KIB CPU_NS LIBRARY
#include <dlfcn.h>
#include <gc/gc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma weak GC_set_on_collection_event

// The collector sends one event at a time.
static double stop_start;
static double longest_stop;

static double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void on_event(GC_EventType event) {
  if (event == GC_EVENT_PRE_STOP_WORLD) stop_start = seconds_on(CLOCK_MONOTONIC);
  if (event != GC_EVENT_POST_START_WORLD) return;
  const double stop = seconds_on(CLOCK_MONOTONIC) - stop_start;
  if (stop > longest_stop) longest_stop = stop;
}

// getrusage would count the memory of the process that started this one.
static long peak_kib(void) {
  static const char key[] = "VmHWM:";
  long kib = 0;
  FILE* const status = fopen("/proc/self/status", "re");
  if (status == NULL) return 0;
  for (char line[256]; fgets(line, sizeof line, status) != NULL;) {
    if (strncmp(line, key, strlen(key)) == 0) kib = strtol(line + strlen(key), NULL, 10);
  }
  fclose(status);
  return kib;
}

__attribute__((constructor)) static void begin(void) {
  if (GC_set_on_collection_event != NULL) GC_set_on_collection_event(on_event);
}

__attribute__((destructor)) static void end(void) {
  Dl_info library;
  if (dladdr(dlsym(RTLD_DEFAULT, "GC_set_on_collection_event"), &library) == 0) return;
  // Whole numbers, since the program may have chosen a locale with a decimal comma.
  dprintf(2, "libgc probe: %.0f %ld %.0f %s\n", longest_stop * 1e9, peak_kib(),
          seconds_on(CLOCK_PROCESS_CPUTIME_ID) * 1e9, library.dli_fname);
}
