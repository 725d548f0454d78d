package main

import (
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

// All but the first are seconds since the process started.
type clocks struct {
	wall      time.Time
	cpu       float64
	collector float64
	paused    float64
}

// Goroutines and the collector share threads, so only the runtime can tell their times apart.
func readClocks() clocks {
	samples := []metrics.Sample{
		{Name: "/cpu/classes/gc/total:cpu-seconds"},
		{Name: "/cpu/classes/gc/pause:cpu-seconds"},
		{Name: "/cpu/classes/scavenge/total:cpu-seconds"},
	}
	metrics.Read(samples)
	total, pauses := samples[0].Value.Float64(), samples[1].Value.Float64()
	// The runtime charges a pause to every processor, though most of them sleep through it.
	paused := pauses / float64(runtime.GOMAXPROCS(0))

	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		fail("getrusage: %v", err)
	}
	return clocks{
		wall:      time.Now(),
		cpu:       float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9,
		collector: total - pauses + paused + samples[2].Value.Float64(),
		paused:    paused,
	}
}
