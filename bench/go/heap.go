package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
)

const mib = 1 << 20

// The nearest that Go has to a heap of fixed size: it collects only on nearing a memory limit.
type fixedHeap struct{ bytes int }

func fixHeap(bytes int) fixedHeap {
	debug.SetGCPercent(-1)
	// Go's limit also covers its metadata and some headroom, which the others have outside the heap.
	debug.SetMemoryLimit(int64(bytes + bytes/16 + 4*mib))
	pretouch(bytes)
	runtime.GC()
	return fixedHeap{bytes}
}

// Commits the heap, in huge pages where the kernel allows, as the JDK and Tessera do.
func pretouch(bytes int) {
	block := make([]byte, bytes)
	_ = syscall.Madvise(block, syscall.MADV_HUGEPAGE)
	for i := 0; i < bytes; i += os.Getpagesize() {
		block[i] = 1
	}
	// The runtime keeps about as much memory as was in use at the last collection, so the block must
	// outlast any that it has set off.
	runtime.GC()
	runtime.KeepAlive(block)
}

// The limit is soft: where another collector would run out of memory, Go takes more.
func (h fixedHeap) failIfExceeded() {
	if peak := peakResidentBytes(); peak > h.bytes+h.bytes/4+16*mib {
		fail("out of memory: took %d MiB for a heap of %d MiB", peak/mib, h.bytes/mib)
	}
}

func peakResidentBytes() int {
	_, rest, found := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	if !found {
		fail("cannot read VmHWM from /proc/self/status")
	}
	return must(strconv.Atoi(strings.Fields(rest)[0])) << 10
}
