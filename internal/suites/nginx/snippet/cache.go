package snippet

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// statusOfCondition is 0 for a word of proxy_cache_use_stale that stands for no status.
func statusOfCondition(word string) int {
	switch word {
	case "error":
		return http.StatusBadGateway
	case "timeout":
		return http.StatusGatewayTimeout
	default:
		status, _ := strconv.Atoi(strings.TrimPrefix(word, "http_"))
		return status
	}
}

func declareConditions(name string, place func(*block.Cache) *block.Inherited[routing.Template]) bool {
	return declare(name, anyLevel, 1, many, func(b *block.Block, args []string) error {
		for _, arg := range args {
			condition, err := b.Variables.Text(arg)
			if err != nil {
				return err
			}
			place(&b.Cache).Add(b, condition)
		}
		return nil
	})
}

var (
	_ = declareValue("proxy_cache", anyLevel, parse.Token, func(b *block.Block) *string { return &b.Cache.Zone })
	_ = declareValue("proxy_buffering", anyLevel|inAuth, parse.OnOff, func(b *block.Block) *bool { return &b.Cache.Buffering })
	_ = declare("proxy_cache_key", anyLevel, 1, 1, func(b *block.Block, args []string) (err error) {
		b.Cache.Key, err = b.Variables.Text(args[0])
		return err
	})
	_ = declare("proxy_cache_valid", anyLevel, 1, many, func(b *block.Block, args []string) error {
		durations, err := parse.CacheDuration(args)
		b.Cache.Valid.Add(b, durations)
		return err
	})
	_ = declare("proxy_cache_methods", anyLevel, 1, 3, func(b *block.Block, args []string) error {
		b.Cache.Methods = args
		return nil
	})
	_ = declare("proxy_ignore_headers", anyLevel|inAuth, 1, many, func(b *block.Block, args []string) (err error) {
		b.Cache.Ignore, err = parse.ListOf(parse.HeaderName)(strings.Join(args, ","))
		return err
	})
	_ = declare("proxy_cache_use_stale", anyLevel, 1, many, func(b *block.Block, args []string) error {
		b.Cache.StaleOn = nil
		for _, arg := range args {
			b.Cache.StaleOn = append(b.Cache.StaleOn, statusOfCondition(arg))
		}
		return nil
	})
	_ = declareConditions("proxy_cache_bypass", func(c *block.Cache) *block.Inherited[routing.Template] { return &c.Bypass })
	_ = declareConditions("proxy_no_cache", func(c *block.Cache) *block.Inherited[routing.Template] { return &c.NoStore })
	_ = declareValue("proxy_cache_lock", anyLevel, parse.OnOff, func(b *block.Block) *bool { return &b.Cache.Lock })
	_ = declareValue("proxy_cache_lock_timeout", anyLevel, parse.Time, func(b *block.Block) *time.Duration { return &b.Cache.LockTimeout })
)
