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

// Zero for none.
type heapLimit struct{ bytes int }

func prepareHeap(bytes, liveSets int) heapLimit {
	if os.Getenv("TESSERA_PEER_PAGES") == "small" {
		const setThpDisable = 41
		if _, _, err := syscall.RawSyscall6(syscall.SYS_PRCTL, setThpDisable, 1, 0, 0, 0, 0); err != 0 {
			fail("cannot turn huge pages off: %v", err)
		}
	} else if bytes == 0 {
		adviseHugePages(liveSets)
	}
	if bytes != 0 {
		fixHeap(bytes)
	}
	return heapLimit{bytes}
}

// Go has no option for huge pages, but it never unmaps its heap, and it uses the lowest addresses
// first. So advice about a block that is never touched outlasts the block.
func adviseHugePages(liveSets int) {
	// More than any workload takes at Go's defaults; and no more than the kernel will promise.
	const bytesForEach = 768 * mib
	var machine syscall.Sysinfo_t
	if err := syscall.Sysinfo(&machine); err != nil {
		fail("cannot read the size of memory: %v", err)
	}
	bytes := min(liveSets*bytesForEach, int(machine.Totalram)*int(machine.Unit)/2)
	_ = syscall.Madvise(make([]byte, bytes), syscall.MADV_HUGEPAGE)
	debug.FreeOSMemory()
}

// The nearest that Go has to a heap of fixed size: it collects only on nearing a memory limit.
func fixHeap(bytes int) {
	debug.SetGCPercent(-1)
	// Go's limit also covers its metadata and some headroom, which the others have outside the heap.
	debug.SetMemoryLimit(int64(bytes + bytes/16 + 4*mib))
	pretouch(bytes)
	runtime.GC()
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
func (h heapLimit) failIfExceeded() {
	if peak := peakResidentBytes(); h.bytes != 0 && peak > h.bytes+h.bytes/4+16*mib {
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
