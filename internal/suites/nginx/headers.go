package nginx

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// responseSettings say what becomes of a response.
type responseSettings struct {
	// set are the rules of more_set_headers, which add up over the levels, and added those of add_header.
	set   []filterspec.HeaderRule
	added inherited[filterspec.HeaderRule]

	hidden, passed                        inherited[string]
	redirects, cookieDomains, cookiePaths inherited[filterspec.Substitution]
	cookieFlags                           inherited[filterspec.CookieFlags]

	expires              *filterspec.Expires
	charset, defaultType string
	relative             bool
	rate                 filterspec.LimitRate

	replacements                 inherited[filterspec.TextPair]
	replaceTypes                 []string
	replaceAll, keepLastModified bool
	compressionSettings
}

func (r *responseSettings) backendHeaders() *filterspec.BackendHeaders {
	if len(r.hidden.entries)+len(r.redirects.entries)+len(r.cookieDomains.entries)+len(r.cookiePaths.entries)+len(r.cookieFlags.entries) == 0 {
		return nil
	}
	return &filterspec.BackendHeaders{
		Hide:      slices.DeleteFunc(slices.Clone(r.hidden.entries), func(name string) bool { return slices.Contains(r.passed.entries, name) }),
		Redirects: r.redirects.entries, CookieDomains: r.cookieDomains.entries, CookiePaths: r.cookiePaths.entries, CookieFlags: r.cookieFlags.entries,
	}
}

type headerSettings struct {
	custom                   types.NamespacedName
	redirectFrom, redirectTo string
	cookieDomain, cookiePath string
	relative                 bool
	rate, rateAfter          int
}

var _ = register(section{Title: "Responses", order: 60, configure: configureHeaders, Annotations: []Annotation{
	{Name: "custom-headers", parse: within(objectName, func(s *settings) *types.NamespacedName { return &s.headers.custom }),
		Meaning: "A ConfigMap of headers for every response. One in another namespace may hold only the `global-allowed-response-headers`."},
	{Name: "proxy-redirect-from", Default: "off", global: true, parse: into(line, func(s *settings) *string { return &s.headers.redirectFrom }),
		Meaning: "Text at the start of the backend's `Location` and `Refresh`, or `~` and an expression."},
	{Name: "proxy-redirect-to", Default: "off", global: true, parse: into(line, func(s *settings) *string { return &s.headers.redirectTo }),
		Meaning: "What replaces it."},
	{Name: "proxy-cookie-domain", Default: "off", global: true, parse: into(pairOrOff, func(s *settings) *string { return &s.headers.cookieDomain }),
		Meaning: "A `Domain` of the backend's cookies, a space, and what replaces it."},
	{Name: "proxy-cookie-path", Default: "off", global: true, parse: into(pairOrOff, func(s *settings) *string { return &s.headers.cookiePath }),
		Meaning: "Likewise for the start of their `Path`."},
	{Name: "relative-redirects", Default: "false", global: true, parse: into(boolean, func(s *settings) *bool { return &s.headers.relative }),
		Meaning: "Leaves the scheme and host out of a redirect to a path."},
	{Name: "limit-rate", Restricts: true, global: true, parse: into(count, func(s *settings) *int { return &s.headers.rate }),
		Meaning: "KiB a second for each response."},
	{Name: "limit-rate-after", Restricts: true, global: true, parse: into(count, func(s *settings) *int { return &s.headers.rateAfter }),
		Meaning: "KiB that are sent at full speed first."},
}})

func pairOrOff(text string) (string, error) {
	if words := words(text); text != "off" && len(words) != 2 {
		return "", errors.New("is not off, or two words")
	}
	return line(text)
}

func configureHeaders(t *translation, l *location) {
	s, b := &t.headers, l.block
	b.response.relative = b.response.relative || s.relative
	if s.rate > 0 {
		b.response.rate = filterspec.LimitRate{BytesPerSecond: int64(s.rate) << 10, After: int64(s.rateAfter) << 10}
	}
	// ingress-nginx writes these in every location, so a server's own never count.
	b.response.redirects, b.response.cookieDomains, b.response.cookiePaths = inherited[filterspec.Substitution]{}, inherited[filterspec.Substitution]{}, inherited[filterspec.Substitution]{}
	if s.redirectFrom != "off" && s.redirectFrom != "default" && s.redirectTo != "off" {
		t.applyDirective(b, "proxy-redirect-from", "proxy_redirect", s.redirectFrom, s.redirectTo)
	}
	if s.cookieDomain != "off" {
		t.applyDirective(b, "proxy-cookie-domain", "proxy_cookie_domain", words(s.cookieDomain)...)
	}
	if s.cookiePath != "off" {
		t.applyDirective(b, "proxy-cookie-path", "proxy_cookie_path", words(s.cookiePath)...)
	}
	if s.custom.Name != "" {
		l.afterSnippets = append(l.afterSnippets, func() { b.response.set = append(slices.Clip(b.response.set), t.customHeaders()...) })
	}
}

func (t *translation) applyDirective(b *block, annotation, name string, args ...string) {
	if err := directives[name].apply(b, args); err != nil {
		t.invalid(annotation, "correct it, or remove it", "this %v", err)
	}
}

func (t *translation) customHeaders() (rules []filterspec.HeaderRule) {
	const name = "custom-headers"
	reference, allowed := t.headers.custom, t.cluster.allowedHeaders
	// As in ingress-nginx, the routes close, since these are often headers that protect a browser.
	for key, text := range t.configMap(name, reference, allowed != nil) {
		header, err := headerName(key)
		if _, valueErr := line(text); err != nil || valueErr != nil || allowed != nil && !slices.Contains(allowed, header) {
			t.Close(report.Refusef(ReasonInvalidAnnotation, field(name), "the header %q of ConfigMap %s is malformed or not allowed, so %s", clip(key), reference, routesClosed).
				Fix("correct it, or have it listed in global-allowed-response-headers"))
			continue
		}
		rules = append(rules, filterspec.HeaderRule{HeaderTemplate: filterspec.HeaderTemplate{Name: header, Value: routing.Text(text)}})
	}
	return rules
}

// framing headers belong to the connection, which the proxy alone frames.
var framing = []string{"Connection", "Content-Length", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade"}

// forwardedHeaders are set in every location of an Ingress. nginx sends a snippet's value as well.
var forwardedHeaders = []string{
	"X-Request-Id", "X-Real-Ip", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme", "X-Scheme",
	"X-Original-Forwarded-For", "X-Original-Forwarded-Host",
}

func (b *block) header(name, text string) (header filterspec.HeaderTemplate, err error) {
	if header.Name, err = headerName(name); err != nil {
		return header, badArgument(name, err)
	}
	header.Value, err = b.text(text)
	return header, err
}

func (b *block) setProxyHeader(name, text string) error {
	header, err := b.header(name, text)
	b.proxyHeaders.add(b)
	if err != nil || slices.Contains(framing, header.Name) {
		return err
	}
	again := slices.ContainsFunc(b.proxyHeaders.entries, func(h filterspec.HeaderTemplate) bool { return h.Name == header.Name })
	header.Append = header.Name != "Host" && (again || b.ownLocation == b && slices.Contains(b.alreadySet, header.Name))
	b.proxyHeaders.add(b, header)
	return nil
}

// moreHeaders reads the arguments of the more_*_headers family.
func (b *block) moreHeaders(args []string, clear bool) (rules []filterspec.HeaderRule, err error) {
	var model filterspec.HeaderRule
	var written []string
	for i := 0; i < len(args); i++ {
		switch option := args[i]; {
		case option == "-a":
			model.Append = true
		case !strings.HasPrefix(option, "-"):
			written = append(written, option)
		case option != "-s" && option != "-t" || i+1 == len(args):
			return nil, badArgument(option, errors.New("is not -s or -t with a list"))
		case option == "-t":
			i++
			model.Types = append(model.Types, strings.Fields(strings.ToLower(args[i]))...)
		default:
			i++
			for word := range strings.FieldsSeq(args[i]) {
				status, err := strconv.Atoi(word)
				if err != nil {
					return nil, badArgument(word, errors.New("is not a status"))
				}
				model.Statuses = append(model.Statuses, status)
			}
		}
	}
	for _, text := range written {
		name, value, _ := strings.Cut(text, ":")
		if clear {
			value = ""
		}
		rule := model
		if rule.HeaderTemplate, err = b.header(strings.TrimSpace(name), strings.TrimLeft(value, " \t")); err != nil {
			return nil, err
		}
		if rule.Append = model.Append; !slices.Contains(framing, rule.Name) {
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

func declareMoreHeaders(name string, clear bool) bool {
	declare("more_"+name+"_headers", anyLevelIf, 1, many, func(b *block, args []string) error {
		rules, err := b.moreHeaders(args, clear)
		b.response.set = append(slices.Clip(b.response.set), rules...)
		return err
	})
	return declare("more_"+name+"_input_headers", anyLevel|inAuth, 1, many, func(b *block, args []string) error {
		rules, err := b.moreHeaders(args, clear)
		for _, rule := range rules {
			if len(rule.Statuses)+len(rule.Types) > 0 {
				return errors.New("is not supported with options")
			}
			b.inputHeaders = append(slices.Clip(b.inputHeaders), rule.HeaderTemplate)
		}
		return err
	})
}

func declareHeaderList(names string, place func(*responseSettings) *inherited[string]) bool {
	return declare(names, anyLevel|inAuth, 1, 1, func(b *block, args []string) error {
		name, err := headerName(args[0])
		if err != nil {
			return badArgument(args[0], err)
		}
		place(&b.response).add(b, name)
		return nil
	})
}

func declareSubstitution(name string, place func(*responseSettings) *inherited[filterspec.Substitution]) bool {
	return declare(name, anyLevel, 1, 2, func(b *block, args []string) (err error) {
		list := place(&b.response)
		if len(args) == 1 {
			if *list = (inherited[filterspec.Substitution]{owner: b}); args[0] != "off" && args[0] != "default" {
				return errors.New("needs off, or a text and what replaces it")
			}
			return nil
		}
		var rule filterspec.Substitution
		if pattern, ok := strings.CutPrefix(args[0], "~"); ok {
			pattern, ignoreCase := strings.CutPrefix(pattern, "*")
			rule.Pattern, err = expression(pattern, ignoreCase || name == "proxy_cookie_domain")
		} else {
			rule.From, err = b.text(args[0])
		}
		if err == nil {
			rule.To, err = b.text(args[1])
		}
		list.add(b, rule)
		return err
	})
}

var cookieAttributes = map[string]string{
	"secure": "Secure", "httponly": "HttpOnly", "samesite=strict": "SameSite=Strict", "samesite=lax": "SameSite=Lax", "samesite=none": "SameSite=None", "samesite": "SameSite",
}

func cookieFlags(b *block, args []string) (err error) {
	if len(args) == 1 && args[0] == "off" {
		b.response.cookieFlags = inherited[filterspec.CookieFlags]{owner: b}
		return nil
	}
	flags := filterspec.CookieFlags{Name: args[0]}
	if pattern, ok := strings.CutPrefix(args[0], "~"); ok {
		flags.Pattern, err = expression(pattern, true)
	}
	for _, word := range args[1:] {
		name, remove := strings.CutPrefix(strings.ToLower(word), "no")
		switch attribute := cookieAttributes[name]; {
		case attribute == "":
			return badArgument(word, errors.New("is not a cookie's flag"))
		case remove:
			flags.Remove = append(flags.Remove, attribute)
		default:
			flags.Add = append(flags.Add, attribute)
		}
	}
	b.response.cookieFlags.add(b, flags)
	return err
}

func addHeader(b *block, args []string) error {
	header, err := b.header(args[0], args[1])
	rule := filterspec.HeaderRule{HeaderTemplate: header, Statuses: successful}
	// nginx keeps these two in fields of their own, and so replaces them.
	rule.Append = header.Name != "Etag" && header.Name != "Last-Modified"
	if len(args) == 3 {
		if rule.Statuses = nil; args[2] != "always" {
			return badArgument(args[2], errors.New("is not always"))
		}
	}
	if b.response.added.add(b); !slices.Contains(framing, header.Name) {
		b.response.added.add(b, rule)
	}
	return err
}

func expires(b *block, args []string) (err error) {
	text := args[len(args)-1]
	if _, isTime := filterspec.ParseNginxTime(strings.TrimLeft(text, "+-@")); !isTime && !strings.Contains(text, "$") && !slices.Contains([]string{"off", "epoch", "max"}, text) {
		return badArgument(text, errors.New("is not a time, epoch, max or off"))
	}
	if b.response.expires = nil; text != "off" {
		b.response.expires = &filterspec.Expires{Modified: len(args) == 2}
		b.response.expires.Value, err = b.text(text)
	}
	return err
}

func errorPage(b *block, args []string) (err error) {
	page, last := filterspec.ErrorPage{}, len(args)-1
	if page.Target, err = b.text(args[last]); err != nil {
		return err
	}
	if status, replaces := strings.CutPrefix(args[last-1], "="); replaces {
		if last--; status == "" {
			page.OwnStatus = true
		} else if page.Status, err = between(http.StatusOK, 599)(status); err != nil {
			return badArgument(status, err)
		}
	}
	for _, word := range args[:last] {
		status, err := between(http.StatusMultipleChoices, 599)(word)
		if err != nil {
			return badArgument(word, err)
		}
		page.Statuses = append(page.Statuses, status)
	}
	b.errorPages.add(b, page)
	return nil
}

var (
	_ = declare("proxy_set_header grpc_set_header", anyLevel|inAuth, 2, 2, func(b *block, args []string) error { return b.setProxyHeader(args[0], args[1]) })
	_ = declareMoreHeaders("set", false)
	_ = declareMoreHeaders("clear", true)
	_ = declare("add_header", anyLevelIf, 2, 3, addHeader)
	_ = declare("expires", anyLevelIf, 1, 2, expires)
	_ = declareHeaderList("proxy_hide_header grpc_hide_header fastcgi_hide_header", func(r *responseSettings) *inherited[string] { return &r.hidden })
	_ = declareHeaderList("proxy_pass_header grpc_pass_header", func(r *responseSettings) *inherited[string] { return &r.passed })
	_ = declareSubstitution("proxy_redirect", func(r *responseSettings) *inherited[filterspec.Substitution] { return &r.redirects })
	_ = declareSubstitution("proxy_cookie_domain", func(r *responseSettings) *inherited[filterspec.Substitution] { return &r.cookieDomains })
	_ = declareSubstitution("proxy_cookie_path", func(r *responseSettings) *inherited[filterspec.Substitution] { return &r.cookiePaths })
	_ = declare("proxy_cookie_flags", anyLevel, 1, many, cookieFlags)
	_ = declare("error_page", anyLevelIf, 2, many, errorPage)
	_ = value("proxy_intercept_errors grpc_intercept_errors fastcgi_intercept_errors", anyLevel|inAuth, onOff, func(b *block) *bool { return &b.intercept })
	_ = value("default_type", anyLevel, line, func(b *block) *string { return &b.response.defaultType })
	_ = value("charset", anyLevelIf, func(text string) (string, error) {
		name, err := token(text)
		return strings.TrimSuffix(name, "off"), err
	}, func(b *block) *string { return &b.response.charset })
	_ = value("absolute_redirect", anyLevel, offOn, func(b *block) *bool { return &b.response.relative })
	_ = value("limit_rate", anyLevelIf, size, func(b *block) *int64 { return &b.response.rate.BytesPerSecond })
	_ = value("limit_rate_after", anyLevelIf, size, func(b *block) *int64 { return &b.response.rate.After })
)
