package responseedit

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineEdit(editBackendHeaders)

func editBackendHeaders(spec *filterspec.BackendHeaders, x *exchange.Exchange, response *message.Response) {
	if !x.Proxied {
		return
	}
	header := response.Header
	for _, name := range spec.Hide {
		if !routing.IsFraming(name) {
			header.Del(name)
		}
	}
	if location, changed := substitute(x, spec.Redirects, header.Get("Location"), strings.CutPrefix); changed {
		header.Set("Location", steps.AbsoluteURL(x, location))
	}
	if delay, target, found := strings.Cut(header.Get("Refresh"), "url="); found {
		target, _ = substitute(x, spec.Redirects, target, strings.CutPrefix)
		header.Set("Refresh", delay+"url="+target)
	}
	if len(spec.CookieDomains)+len(spec.CookiePaths)+len(spec.CookieFlags) > 0 {
		cookies := header.Values("Set-Cookie")
		for i, line := range cookies {
			cookies[i] = editCookie(spec, x, line)
		}
		header.SetValues("Set-Cookie", cookies)
	}
}

// substitute applies the first rule that matches. cut says whether a plain one does, and what it leaves.
func substitute(x *exchange.Exchange, rules []filterspec.Substitution, text string, cut func(text, from string) (string, bool)) (string, bool) {
	for _, rule := range rules {
		if text == "" {
			break
		}
		if rule.Pattern != nil {
			if x.Match(rule.Pattern, routing.Text(text)) {
				return rule.To.Expand(&x.Values), true
			}
		} else if rest, ok := cut(text, rule.From.Raw(&x.Values)); ok {
			return rule.To.Expand(&x.Values) + rest, true
		}
	}
	return text, false
}

func editCookie(spec *filterspec.BackendHeaders, x *exchange.Exchange, line string) string {
	parts, edited := strings.Split(line, ";"), false
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
		name, value, _ := strings.Cut(parts[i], "=")
		changed := false
		switch {
		case i == 0:
		case strings.EqualFold(name, "path"):
			value, changed = substitute(x, spec.CookiePaths, value, strings.CutPrefix)
		case strings.EqualFold(name, "domain"):
			dot := value[:len(value)-len(strings.TrimPrefix(value, "."))]
			value, changed = substitute(x, spec.CookieDomains, value, func(text, from string) (string, bool) {
				return "", strings.EqualFold(strings.TrimPrefix(text, "."), strings.TrimPrefix(from, "."))
			})
			value = dot + strings.TrimPrefix(value, ".")
		}
		if changed {
			parts[i], edited = name+"="+value, true
		}
	}
	cookie, _, _ := strings.Cut(parts[0], "=")
	at := slices.IndexFunc(spec.CookieFlags, func(flags filterspec.CookieFlags) bool {
		return flags.Pattern == nil && strings.EqualFold(flags.Name, cookie) || flags.Pattern != nil && x.Match(flags.Pattern, routing.Text(cookie))
	})
	if at >= 0 {
		parts, edited = append(parts[:1:1], withFlags(parts[1:], &spec.CookieFlags[at])...), true
	}
	if !edited {
		return line
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func withFlags(attributes []string, flags *filterspec.CookieFlags) []string {
	named := func(flag string) func(string) bool {
		want, _, _ := strings.Cut(flag, "=")
		return func(attribute string) bool {
			name, _, _ := strings.Cut(attribute, "=")
			return strings.EqualFold(name, want)
		}
	}
	for _, flag := range flags.Remove {
		attributes = slices.DeleteFunc(attributes, named(flag))
	}
	for _, flag := range flags.Add {
		if at := slices.IndexFunc(attributes, named(flag)); at >= 0 {
			attributes[at] = flag
		} else {
			attributes = append(attributes, flag)
		}
	}
	return attributes
}
