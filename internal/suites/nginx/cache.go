package nginx

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type cacheSettings struct {
	zone string
	// buffering is needed, since nginx keeps no answer that it streams.
	buffering       bool
	key             routing.Template
	valid           inherited[map[int]time.Duration]
	methods, ignore []string
	bypass, noStore inherited[routing.Template]
	staleOn         []int
}

func (b *block) cacheFilters() []routing.Filter {
	s := &b.cache
	if s.zone == "" || s.zone == "off" || !s.buffering {
		return nil
	}
	cache := &filterspec.Cache{
		ID: s.zone, Key: s.key, For: map[int]time.Duration{}, Methods: append([]string{http.MethodGet, http.MethodHead}, s.methods...),
		Bypass: s.bypass.entries, NoStore: s.noStore.entries, Ignore: s.ignore, StaleOn: s.staleOn,
	}
	if cache.Key == nil {
		// nginx's own key lacks the host, and so would serve one host's answer for another.
		cache.Key = routing.Template{{Variable: routing.VarScheme}, {Variable: routing.VarHost}, {Variable: routing.VarUpstreamName}, {Variable: routing.VarRequestURI}}
	}
	for _, durations := range slices.Backward(s.valid.entries) {
		maps.Copy(cache.For, durations)
	}
	return []routing.Filter{cache}
}

// cacheDuration reads statuses and then a time. Status 0 stands for any.
func cacheDuration(words []string) (map[int]time.Duration, error) {
	malformed := errors.New(`is not a list such as "200 202 5m"`)
	if len(words) == 0 {
		return nil, malformed
	}
	statuses := words[:len(words)-1]
	if len(statuses) == 0 {
		statuses = []string{"200", "301", "302"}
	}
	duration, ok := filterspec.ParseNginxTime(words[len(words)-1])
	if !ok {
		return nil, malformed
	}
	durations := map[int]time.Duration{}
	for _, word := range statuses {
		status, err := between(100, 599)(word)
		if err != nil && word != "any" {
			return nil, malformed
		}
		durations[status] = duration
	}
	return durations, nil
}

func declareConditions(name string, place func(*cacheSettings) *inherited[routing.Template]) bool {
	return declare(name, anyLevel, 1, many, func(b *block, args []string) error {
		for _, arg := range args {
			condition, err := b.text(arg)
			if err != nil {
				return err
			}
			place(&b.cache).add(b, condition)
		}
		return nil
	})
}

var (
	_ = value("proxy_cache", anyLevel, token, func(b *block) *string { return &b.cache.zone })
	_ = value("proxy_buffering", anyLevel|inAuth, onOff, func(b *block) *bool { return &b.cache.buffering })
	_ = declare("proxy_cache_key", anyLevel, 1, 1, func(b *block, args []string) (err error) {
		b.cache.key, err = b.text(args[0])
		return err
	})
	_ = declare("proxy_cache_valid", anyLevel, 1, many, func(b *block, args []string) error {
		durations, err := cacheDuration(args)
		b.cache.valid.add(b, durations)
		return err
	})
	_ = declare("proxy_cache_methods", anyLevel, 1, 3, func(b *block, args []string) error {
		b.cache.methods = args
		return nil
	})
	_ = declare("proxy_ignore_headers", anyLevel|inAuth, 1, many, func(b *block, args []string) (err error) {
		b.cache.ignore, err = listOf(headerName)(strings.Join(args, ","))
		return err
	})
	_ = declare("proxy_cache_use_stale", anyLevel, 1, many, func(b *block, args []string) error {
		b.cache.staleOn = nil
		for _, arg := range args {
			status, _ := strconv.Atoi(strings.TrimPrefix(arg, "http_"))
			b.cache.staleOn = append(b.cache.staleOn, status+map[string]int{"error": http.StatusBadGateway, "timeout": http.StatusGatewayTimeout}[arg])
		}
		return nil
	})
	_ = declareConditions("proxy_cache_bypass", func(c *cacheSettings) *inherited[routing.Template] { return &c.bypass })
	_ = declareConditions("proxy_no_cache", func(c *cacheSettings) *inherited[routing.Template] { return &c.noStore })
	// Answers are kept in memory, under one limit for all zones.
	_ = accept(`proxy_cache_path proxy_cache_lock proxy_cache_lock_age proxy_cache_lock_timeout proxy_cache_revalidate proxy_cache_background_update
		proxy_cache_min_uses proxy_cache_convert_head proxy_cache_max_range_offset`, anyLevel, 1, many)
)
