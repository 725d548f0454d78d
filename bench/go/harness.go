// Times copies of a workload, one to a goroutine, as harness/measure.cpp does. bench/java/ defines
// the work.
//
// Usage: harness WORKLOAD SCALE LIVE THREADS HEAP_BYTES
//
// With a HEAP_BYTES of 0, the collector keeps its defaults.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Each makes a workload with its live set.
var constructors = map[string]func(live uint32) workload{
	"trees":    newTrees,
	"window":   newWindow,
	"lru":      newLru,
	"splay":    newSplay,
	"graph":    newGraph,
	"requests": newRequests,
	"handoff":  newHandoff,
	"bytecode": newBytecode,
	"ast":      newAst,
	"maps":     newMaps,
	"document": newDocument,
	"service":  newService,
}

func fail(format string, arguments ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", arguments...)
	os.Exit(1)
}

func must[T any](result T, err error) T {
	if err != nil {
		fail("%v", err)
	}
	return result
}

// A gate holds the copies until all have arrived, and reads the clocks then.
type gate struct {
	arrivals sync.WaitGroup
	opening  sync.Once
	opened   clocks
}

func (g *gate) pass() {
	g.arrivals.Done()
	g.arrivals.Wait()
	g.opening.Do(func() { g.opened = readClocks() })
}

type run struct {
	create    func(live uint32) workload
	scale     float64
	live      uint32
	heap      heapLimit
	warm      gate
	done      gate
	stepTimes [][]time.Duration
	checksums []int64
}

func (r *run) runCopy(index int) {
	work := r.create(r.live)
	r.heap.failIfExceeded()
	steps := max(1, int(float64(work.steps())*r.scale*float64(r.live)))

	warmUp := steps / 4
	for i := 0; i < warmUp; i++ {
		work.step(i)
	}
	r.heap.failIfExceeded()

	times := make([]time.Duration, steps)
	r.stepTimes[index] = times
	r.warm.pass()
	first := time.Now()
	var last time.Duration
	for i := range times {
		work.step(warmUp + i)
		now := time.Since(first) // Reads one clock, where time.Now reads two.
		times[i] = now - last
		last = now
	}
	r.checksums[index] = work.finish()
	r.done.pass()
	runtime.KeepAlive(work)
}

func (r *run) report(name string) {
	r.heap.failIfExceeded()
	peak := peakResidentBytes()
	if slices.Min(r.checksums) != slices.Max(r.checksums) {
		fail("the copies' checksums differ")
	}
	var times []time.Duration
	for _, each := range r.stepTimes {
		times = append(times, each...)
	}
	slices.Sort(times)

	start, end := r.warm.opened, r.done.opened
	cpu := end.cpu - start.cpu
	collector := min(cpu, end.collector-start.collector)
	line := must(json.Marshal(map[string]any{
		"workload":              name,
		"version":               strings.TrimPrefix(runtime.Version(), "go"),
		"checksum":              r.checksums[0],
		"seconds":               end.wall.Sub(start.wall).Seconds(),
		"cpu_seconds":           cpu,
		"mutator_cpu_seconds":   cpu - collector,
		"collector_cpu_seconds": collector,
		"pause_total_ms":        (end.paused - start.paused) * 1e3,
		"step_p999_ms":          times[len(times)*999/1000].Seconds() * 1e3,
		"step_max_ms":           times[len(times)-1].Seconds() * 1e3,
		"peak_rss_mib":          float64(peak) / mib,
	}))
	fmt.Printf("%s\n", line)
}

func main() {
	if len(os.Args) != 6 || constructors[os.Args[1]] == nil {
		fail("expected WORKLOAD SCALE LIVE THREADS HEAP_BYTES")
	}
	scale := must(strconv.ParseFloat(os.Args[2], 64))
	live := must(strconv.Atoi(os.Args[3]))
	threads := must(strconv.Atoi(os.Args[4]))
	heapBytes := must(strconv.Atoi(os.Args[5]))
	if !(scale > 0) || min(live, threads) < 1 || heapBytes < 0 {
		fail("SCALE, LIVE and THREADS must be positive, and HEAP_BYTES positive or 0")
	}
	r := &run{
		create:    constructors[os.Args[1]],
		scale:     scale,
		live:      uint32(live),
		heap:      prepareHeap(heapBytes, live*threads),
		stepTimes: make([][]time.Duration, threads),
		checksums: make([]int64, threads),
	}
	r.warm.arrivals.Add(threads)
	r.done.arrivals.Add(threads)
	readClocks() // The first call builds the runtime's table of metrics, which must not be timed.

	for i := 1; i < threads; i++ {
		go r.runCopy(i)
	}
	r.runCopy(0)
	r.report(os.Args[1])
}
