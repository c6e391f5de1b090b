package block

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Cache has the settings of proxy_cache.
type Cache struct {
	Zone string
	// Buffering is needed, since nginx keeps no answer that it streams.
	Buffering       bool
	Key             routing.Template
	Valid           Inherited[map[int]time.Duration]
	Methods, Ignore []string
	Bypass, NoStore Inherited[routing.Template]
	StaleOn         []int
	Lock            bool
	// LockTimeout is zero for nginx's default.
	LockTimeout time.Duration
}

func (b *Block) cacheFilters() []routing.Filter {
	s := &b.Cache
	if s.Zone == "" || s.Zone == "off" || !s.Buffering {
		return nil
	}
	cache := &filterspec.Cache{
		ID: s.Zone, Key: s.Key, For: map[int]time.Duration{}, Methods: append([]string{http.MethodGet, http.MethodHead}, s.Methods...),
		Bypass: s.Bypass.Entries, NoStore: s.NoStore.Entries, Ignore: s.Ignore, StaleOn: s.StaleOn,
	}
	if s.Lock {
		cache.LockFor = cmp.Or(s.LockTimeout, 5*time.Second)
	}
	if cache.Key == nil {
		// nginx's own key lacks the host, and so would serve one host's answer for another.
		cache.Key = routing.Template{{Variable: routing.VarScheme}, {Variable: routing.VarHost}, {Variable: routing.VarUpstreamName}, {Variable: routing.VarRequestURI}}
	}
	for _, durations := range slices.Backward(s.Valid.Entries) {
		maps.Copy(cache.For, durations)
	}
	return []routing.Filter{cache}
}
