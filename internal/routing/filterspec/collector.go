package filterspec

import (
	"time"
)

// QueueLimits shape one queue.
type QueueLimits struct {
	// MaxBytes is zero for as many as a queue may have.
	MaxEntries, MaxBytes int
	// A batch is sent when it has BatchSize entries, or after BatchDelay.
	BatchSize  int
	BatchDelay time.Duration
	// A batch that fails is sent again for RetryFor, after pauses that double from FirstPause to MaxPause.
	RetryFor, FirstPause, MaxPause time.Duration
}

// Framing joins a batch into one message.
type Framing uint8

// The framings.
const (
	// Concatenated suits lines, and protocol buffers, whose repeated fields add up.
	Concatenated Framing = iota
	JSONArray
)

// Collector is where a step sends its entries. Steps with equal ones share a queue.
type Collector struct {
	// Exporter labels the entries that are dropped.
	Exporter string
	Limits   QueueLimits
	Timeout  time.Duration
	Via      CollectorTransport

	// Address is a URL for HTTP, and otherwise a host and port.
	Address string
	// Header is the lines of an HTTP header.
	Method, Header string
	Framing        Framing
	ServerName     string
	PacketSize     int
}

// CollectorTransport is how a collector is reached.
type CollectorTransport uint8

// The transports.
const (
	ViaHTTP CollectorTransport = iota
	ViaTCP
	ViaTLS
	ViaUDP
	ViaStdout
	ViaStderr
	// ViaSyslog is the server that the administrator names.
	ViaSyslog
)
