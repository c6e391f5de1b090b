package caching

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// LifetimeOf follows nginx: X-Accel-Expires decides, then Cache-Control, then Expires, and last the setting.
func LifetimeOf(reply *message.Header, configured time.Duration, now time.Time) time.Duration {
	if text := reply.Get("X-Accel-Expires"); text != "" {
		if moment, err := strconv.ParseInt(strings.TrimPrefix(text, "@"), 10, 64); err == nil && text[0] == '@' {
			return time.Unix(moment, 0).Sub(now)
		}
		return parseSeconds(text)
	}
	ages := map[string]string{}
	for _, directive := range ListedValues(reply.Values("Cache-Control")) {
		name, value, _ := strings.Cut(directive, "=")
		if name == "no-store" || name == "no-cache" || name == "private" {
			return 0
		}
		ages[name] = value
	}
	for _, name := range [...]string{"s-maxage", "max-age"} {
		if age, ok := ages[name]; ok {
			return parseSeconds(age)
		}
	}
	if reply.Has("Expires") {
		moment, _ := http.ParseTime(reply.Get("Expires")) // A malformed date counts as a past one.
		return moment.Sub(now)
	}
	return configured
}

func parseSeconds(text string) time.Duration {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return time.Duration(count) * time.Second
}

// ListedValues returns the entries of a comma-separated header, in lower case. They are copies, which a cache may keep.
func ListedValues(lines []string) []string {
	list := strings.Clone(strings.ToLower(strings.Join(lines, ",")))
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || r == ' ' || r == '\t' })
}

func VariantOf(question *message.Header, vary []string) limit.Key {
	var values []byte
	for _, name := range vary {
		values = fmt.Appendf(values, "%q", question.Values(name))
	}
	return limit.KeyOf(string(values))
}
