// Package responseedit has the steps that change a response.
package responseedit

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var (
	_ = steps.DefineEdit(editHeaders)
	_ = steps.DefineEdit(setExpires)
	_ = steps.DefineEdit(setCharset)
)

func editHeaders(spec *filterspec.EditHeaders, x *exchange.Exchange, response *message.Response) {
	for i := range spec.Rules {
		rule := &spec.Rules[i]
		if (rule.Statuses == nil || slices.Contains(rule.Statuses, response.StatusCode)) && (rule.Types == nil || steps.OfType(response.Header, rule.Types)) {
			length := response.Header.Get("Content-Length")
			steps.SetHeader(x, response.Header, rule.HeaderTemplate)
			response.Header.SetOrDelete("Content-Length", length)
		}
	}
	if response.StatusCode == http.StatusNoContent {
		response.Header.Del("Content-Type")
	}
}

func setExpires(spec *filterspec.Expires, x *exchange.Exchange, response *message.Response) {
	if status := response.StatusCode; !steps.IsRedirect(status) && !slices.Contains([]int{200, 201, 204, 206, 304}, status) {
		return
	}
	set := func(at time.Time, control string) {
		response.Header.Set("Expires", at.UTC().Format(http.TimeFormat))
		response.Header.Set("Cache-Control", control)
	}
	now, text := time.Now().Truncate(time.Second), spec.Value.Raw(&x.Values)
	span, isTime := filterspec.ParseNginxTime(strings.TrimLeft(text, "+-@"))
	switch {
	case text == "epoch":
		set(time.Unix(1, 0), "no-cache")
		return
	case text == "max":
		set(time.Date(2037, 12, 31, 23, 55, 55, 0, time.UTC), "max-age=315360000")
		return
	case !isTime:
		return
	case text[0] == '-':
		span = -span
	}
	at := now.Add(span)
	if modified, err := http.ParseTime(response.Header.Get("Last-Modified")); spec.Modified && err == nil {
		at = modified.Add(span)
	} else if text[0] == '@' {
		at = now.Truncate(24 * time.Hour).Add(span)
		if at.Before(now) {
			at = at.Add(24 * time.Hour)
		}
	}
	if at.Before(now) {
		set(at, "no-cache")
	} else {
		set(at, "max-age="+strconv.Itoa(int(at.Sub(now).Seconds())))
	}
}

var textTypes = []string{"text/html", "text/xml", "text/plain", "text/vnd.wap.wml", "application/javascript", "application/rss+xml"}

func setCharset(spec *filterspec.Charset, _ *exchange.Exchange, response *message.Response) {
	if slices.Contains(textTypes, response.Header.Get("Content-Type")) {
		response.Header.Set("Content-Type", response.Header.Get("Content-Type")+"; charset="+spec.Name)
	}
}
