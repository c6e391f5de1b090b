package filterspec

import (
	"net/netip"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// RateLimit counts each caller's requests, in a token bucket or against a Quota.
type RateLimit struct {
	// ID names the counters, which outlive updates.
	ID       string
	Requests int
	Per      time.Duration
	// Burst is how many requests beyond the first may come at once.
	Burst int
	// Quota, when set, replaces the bucket. ReportQuota tells the client what is left of it, in headers.
	Quota       *Quota
	ReportQuota bool

	// Sharing is nil if each replica counts a Quota by itself.
	Sharing *Sharing
	// By says who the caller is. Name is the header of ByHeader, or the path of ByPath.
	By   Caller
	Name string
	// PerAttachment keeps apart the counters of each route, or Service, that names the plugin.
	PerAttachment bool

	Exempt  []netip.Prefix
	Status  int
	Message routing.Template
}

// Quota is the requests allowed in each second, minute, hour, day, month and year of the UTC calendar. Zero is no limit.
type Quota [6]int64

// Caller is what a limit tells callers apart by. A request that lacks it counts by its address.
type Caller uint8

// The callers.
const (
	ByAddress Caller = iota
	ByConsumer
	ByCredential
	ByService
	ByHeader
	ByPath
	// ByConsumerGroup is the group from which a consumer has the plugin.
	ByConsumerGroup
)

// ConcurrencyLimit bounds the requests in flight from each client address.
type ConcurrencyLimit struct {
	ID     string
	Limit  int
	Exempt []netip.Prefix
	Status int
}

// FilterName implements [Filter].
func (*RateLimit) FilterName() string { return "rate-limit" }

// FilterName implements [Filter].
func (*ConcurrencyLimit) FilterName() string { return "concurrency-limit" }

// Sharing says where a Quota's counters are, if not on each replica.
type Sharing struct {
	// Redis is nil for the store that the administrator names.
	Redis *Redis
	// FaultTolerant admits requests while the store fails. Otherwise they get 500.
	FaultTolerant bool
	// SyncEvery, when set, has a replica count by itself and settle with the store this often.
	SyncEvery time.Duration
}

// Redis is a server, and how to talk to it.
type Redis struct {
	Address            string
	Username, Password string
	Database           int
	Timeout            time.Duration
	TLS, Verify        bool
	ServerName         string

	// With Cluster, Address is one of its nodes. With SentinelMaster, it is a Sentinel that knows the primary of that name.
	Cluster                          bool
	SentinelMaster, SentinelPassword string
	// OtherAddresses are further nodes or Sentinels, with spaces between them.
	OtherAddresses string
}

// ResponseLimit has quotas that the backend draws on, by saying in a header what each response cost.
type ResponseLimit struct {
	// RateLimit says who the caller is, where the counts are, and whether they are reported.
	RateLimit
	// Header holds costs such as "video=2, image=1".
	Header string
	Quotas []NamedQuota
	// BlockOnAny refuses every request once one quota is used up, and not only those that draw on it.
	BlockOnAny bool
}

// NamedQuota is one thing that a backend can charge for.
type NamedQuota struct {
	Name  string
	Quota *Quota
}

// FilterName implements [routing.Filter].
func (*ResponseLimit) FilterName() string { return "response-ratelimiting" }
