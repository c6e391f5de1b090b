package snippet

import (
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

var (
	_ = declareValue("client_max_body_size", anyLevel|inAuth, parse.Size, func(b *block.Block) *int64 { return &b.Backend.BodyLimit })
	_ = declareValue("proxy_request_buffering", anyLevel|inAuth, parse.OnOff, func(b *block.Block) *bool { return &b.Backend.Buffer })
	_ = declareValue("proxy_connect_timeout grpc_connect_timeout fastcgi_connect_timeout", anyLevel|inAuth, parse.Time, func(b *block.Block) *time.Duration { return &b.Backend.Timeouts.Connect })
	_ = declareValue("proxy_read_timeout grpc_read_timeout fastcgi_read_timeout", anyLevel|inAuth, parse.Time, func(b *block.Block) *time.Duration { return &b.Backend.Timeouts.Read })
	_ = declareValue("proxy_send_timeout grpc_send_timeout fastcgi_send_timeout", anyLevel|inAuth, parse.Time, func(b *block.Block) *time.Duration { return &b.Backend.Timeouts.Write })
	_ = declareValue("proxy_next_upstream_tries grpc_next_upstream_tries", anyLevel|inAuth, parse.Count, func(b *block.Block) *int { return &b.Backend.Tries })
	_ = declareValue("proxy_next_upstream_timeout grpc_next_upstream_timeout", anyLevel|inAuth, parse.Time, func(b *block.Block) *time.Duration { return &b.Backend.RetryWithin })
	_ = declare("proxy_next_upstream grpc_next_upstream", anyLevel|inAuth, 1, many, func(b *block.Block, args []string) (err error) {
		b.Backend.Retry, err = parse.RetryConditions(strings.Join(args, " "))
		return err
	})
)
