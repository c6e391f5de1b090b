package plugin

import (
	"errors"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
)

type sizeLimit struct {
	bytes         int64
	requireLength bool
}

func newSizeLimit(s *settings) handler {
	shift := map[string]int{"megabytes": 20, "kilobytes": 10, "bytes": 0}[s.oneOf("size_unit", "megabytes", "kilobytes", "bytes")]
	return &sizeLimit{s.number("allowed_payload_size", 128, 0, 1<<40) << shift, s.flag("require_content_length", false)}
}

func (p *sizeLimit) access(c *call) *http.Response {
	if p.requireLength && !c.Framed {
		return c.KongError(http.StatusLengthRequired, "A valid Content-Length header is required")
	}
	status := http.StatusRequestEntityTooLarge
	if strings.EqualFold(flow.First(c.Header, "Expect"), "100-continue") {
		status = http.StatusExpectationFailed
	}
	within := c.LimitBody(p.bytes)
	if within && c.Out.Length < 0 && !c.Out.Duplex {
		err := c.SpoolBody()
		if within = !errors.Is(err, flow.ErrBodyTooLarge); within && err != nil {
			return c.FailBody(err)
		}
	}
	if !within {
		return c.KongError(status, "Request size limit exceeded")
	}
	return nil
}
