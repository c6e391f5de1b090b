package observe

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// TailFilter chooses requests. A request must meet one entry of each list that has any.
type TailFilter struct {
	// hosts are names, or wildcards such as *.example.com.
	hosts    []string
	objects  []objectFilter
	statuses []statusRange
	// causes has NoCause for any cause at all.
	causes []exchange.Cause
}

// objectFilter has an empty name for all of a namespace.
type objectFilter struct{ namespace, name string }

type statusRange struct{ from, to int }

// ParseTailFilter reads the values of host, object, status and cause. Its errors name the flags of `signalbox tail`.
func ParseTailFilter(query url.Values) (f TailFilter, err error) {
	for _, text := range query["host"] {
		host, _ := routing.SplitHost(text)
		f.hosts = append(f.hosts, host)
	}
	for _, text := range query["object"] {
		namespace, name, hasSlash := strings.Cut(text, "/")
		if !hasSlash || namespace == "" || strings.Contains(name, "/") {
			return f, fmt.Errorf("--object is %q; write NAMESPACE/NAME, or NAMESPACE/ for all of a namespace", text)
		}
		f.objects = append(f.objects, objectFilter{namespace, name})
	}
	for _, text := range query["status"] {
		statuses, err := parseStatuses(text)
		if err != nil {
			return f, err
		}
		f.statuses = append(f.statuses, statuses)
	}
	for _, text := range query["cause"] {
		cause, err := parseCause(text)
		if err != nil {
			return f, err
		}
		f.causes = append(f.causes, cause)
	}
	return f, nil
}

func parseStatuses(text string) (statusRange, error) {
	digits, isClass := strings.CutSuffix(strings.ToLower(text), "xx")
	number, err := strconv.Atoi(digits)
	statuses := statusRange{number, number}
	if isClass {
		statuses = statusRange{number * 100, number*100 + 99}
	}
	if err != nil || statuses.from < 100 || statuses.to > 999 {
		return statuses, fmt.Errorf("--status is %q; write a code such as 502, or a class such as 5xx", text)
	}
	return statuses, nil
}

func parseCause(text string) (exchange.Cause, error) {
	names := []string{"any"}
	for _, info := range exchange.Causes[1:] {
		names = append(names, info.Name)
	}
	at := slices.Index(names, text)
	if at < 0 {
		return 0, fmt.Errorf("--cause is %q; choose from %s", text, strings.Join(names, ", "))
	}
	return exchange.Cause(at), nil
}

func meetsOne[T any](entries []T, meets func(T) bool) bool {
	return len(entries) == 0 || slices.ContainsFunc(entries, meets)
}

func (f *TailFilter) matches(x *exchange.Exchange) bool {
	isHost := func(host string) bool {
		suffix, isWildcard := strings.CutPrefix(host, "*")
		return x.Host == host || isWildcard && strings.HasSuffix(x.Host, suffix)
	}
	isObject := func(o objectFilter) bool {
		return x.Namespace() == o.namespace && (o.name == "" || x.Owner.Name == o.name)
	}
	isStatus := func(r statusRange) bool { return r.from <= x.Status && x.Status <= r.to }
	isCause := func(cause exchange.Cause) bool {
		return x.Cause != exchange.NoCause && (cause == exchange.NoCause || x.Cause == cause)
	}
	return meetsOne(f.hosts, isHost) && meetsOne(f.objects, isObject) && meetsOne(f.statuses, isStatus) && meetsOne(f.causes, isCause)
}
