package filterspec

import (
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Cache keeps the backend's answers, as nginx's proxy_cache does.
type Cache struct {
	// ID keeps this filter's entries apart from those of the namespace's other zones.
	ID  string
	Key routing.Template
	// For is how long an answer is kept, by status. Status 0 is any. The answer's own headers come first.
	For     map[int]time.Duration
	Methods []string
	// A true value of Bypass skips the lookup, and one of NoStore the storing.
	Bypass, NoStore []routing.Template
	// Ignore lists the answer's headers that have no say.
	Ignore []string
	// StaleOn are the statuses for which an expired answer is served instead.
	StaleOn []int
	// LockFor, unless it is zero, is how long a request waits for another that is fetching the same missing answer.
	LockFor time.Duration
}

// FilterName implements [Filter].
func (*Cache) FilterName() string { return "cache" }

// ProxyCache answers from stored responses, by the rules of Kong's plugin. It shares its store with nginx's caches.
type ProxyCache struct {
	// ID keeps this plugin's entries apart from another's.
	ID           string
	Methods      []string
	Statuses     []int
	ContentTypes []MediaType
	// A response is fresh for TTL, and kept for StoreFor if that is set.
	TTL, StoreFor time.Duration
	// Directives follows Cache-Control, in requests and responses.
	Directives, IgnoreCase bool
	// With no Params, all of the query counts.
	Params, Headers []string
	// Tell has those of Age, X-Cache-Status and X-Cache-Key that clients get.
	Tell []string
}

// MediaType is a Content-Type. Either half of its name may be *.
type MediaType struct {
	Name       string
	Parameters map[string]string
}

// FilterName implements [routing.Filter].
func (*ProxyCache) FilterName() string { return "proxy-cache" }
