package budget

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
)

// Set is the budgets of one proxy.
type Set struct {
	// Memory and Disk hold buffered bodies.
	Memory, Disk *Bytes
	// Requests holds the streams of HTTP/2 and HTTP/3, and large heads.
	Requests *Bytes
	// Each sort of slow work has a share of its own, so that none waits behind another.
	Hashing, Backtracking, ShortInspection, LongInspection *CPU
	// DiskWriters take turns, or a thousand uploads would each hold a thread and crowd out other requests.
	DiskWriters *semaphore.Weighted
}

// Sizes are in bytes.
type Sizes struct{ Memory, Disk, Requests int64 }

// NewSet shares out the processors that the process may use.
func NewSet(sizes Sizes) *Set {
	processors := float64(runtime.GOMAXPROCS(0))
	return &Set{
		Memory:          NewBytes(sizes.Memory),
		Disk:            NewBytes(sizes.Disk),
		Requests:        NewBytes(sizes.Requests),
		Hashing:         NewCPU(processors / 4),
		Backtracking:    NewCPU(processors / 2),
		ShortInspection: NewCPU(processors * 3 / 4),
		LongInspection:  NewCPU(processors / 2),
		DiskWriters:     semaphore.NewWeighted(max(int64(processors/4), 1)),
	}
}

// Collectors show how much is in use.
func (s *Set) Collectors() []prometheus.Collector {
	gauge := func(medium string, of *Bytes) prometheus.Collector {
		options := prometheus.GaugeOpts{Name: "signalbox_proxy_buffered_bytes", Help: "Bytes of buffered bodies.", ConstLabels: prometheus.Labels{"medium": medium}}
		return prometheus.NewGaugeFunc(options, func() float64 { return float64(of.Used()) })
	}
	requests := prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "signalbox_proxy_open_request_bytes", Help: "Bytes set aside for HTTP/2 and HTTP/3 streams, and for large heads."},
		func() float64 { return float64(s.Requests.Used()) })
	return []prometheus.Collector{gauge("memory", s.Memory), gauge("disk", s.Disk), requests}
}
