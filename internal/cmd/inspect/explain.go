package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ExplainCommand returns `signalbox explain`.
func ExplainCommand() *cobra.Command {
	var (
		from    source
		method  string
		headers []string
	)
	cmd := &cobra.Command{
		Use:   "explain URL [-f PATH...]",
		Short: "Say which object, rule, filters and backend would serve a request",
		Long: `Say which object, rule, filters and backend would serve a request, and which rules
would lose it and why. It sends no request. On a cluster it takes the flags of each
installation there. Any flag of the manager replaces theirs.

Exit status: 0 a route takes the request, 1 none does or it is closed, 2 unreadable input.`,
		Example: `  signalbox explain https://shop.example.com/api/orders -f deploy/ --ingress-class=nginx
  signalbox explain -X POST -H 'X-Canary: always' shop.example.com/cart    # the current cluster`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// With -f *.yaml the URL may stand among paths.
			at := max(0, slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "://") }))
			if len(args) == 0 {
				return unreadable(errors.New("give the URL of a request; see signalbox explain --help"))
			}
			request, err := parseRequest(method, args[at], headers)
			if err != nil {
				return unreadable(err)
			}
			installations, err := from.load(cmd, slices.Delete(args, at, at+1))
			if err != nil {
				return err
			}
			installations = slices.DeleteFunc(installations, func(w *loaded) bool {
				plane, _ := w.Proxy()
				return plane == nil
			})
			if len(installations) == 0 {
				return unreadable(errors.New("explain follows the built-in proxy; give --dataplane=builtin"))
			}
			result := explain(installations, request)
			if err := from.print(cmd.OutOrStdout(), result, result.print); err != nil {
				return unreadable(err)
			}
			return result.exit()
		},
	}
	cmd.Flags().StringVarP(&method, "method", "X", http.MethodGet, "The request's method.")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "A header of the request, as 'Name: value'.")
	from.bindFlags(cmd)
	return cmd
}

// request is what the user asked about.
type request struct {
	routing.Values
	url string
	// refused is why the proxy would answer 400 before routing.
	refused error
}

func parseRequest(method, target string, headers []string) (*request, error) {
	if !strings.Contains(target, "://") {
		target = "http://" + target
	}
	target, _, _ = strings.Cut(target, "#")
	scheme, rest, _ := strings.Cut(target, "://")
	end := strings.IndexAny(rest+"/", "/?")
	parsed, err := url.Parse(scheme + "://" + rest[:end])
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http:// or https:// URL", target)
	}
	if !httpguts.ValidHeaderFieldName(method) {
		return nil, fmt.Errorf("-X %q is not a method", method)
	}
	uri := "/" + strings.TrimPrefix(rest[end:], "/")
	r := &request{url: parsed.Scheme + "://" + parsed.Host + uri}
	r.Method, r.Scheme, r.Header = strings.ToUpper(method), parsed.Scheme, message.NewHeader()
	r.Port = cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[r.Scheme])
	for _, header := range headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("write each -H as 'Name: value'")
		}
		r.Header.Add(name, strings.TrimSpace(value))
	}
	r.Authority = cmp.Or(r.Header.Get("Host"), parsed.Host)
	r.Header.Del("Host")
	r.Host, _ = routing.SplitHost(r.Authority)
	r.PlainText = r.Scheme == "http"
	if !r.PlainText {
		r.SNI, _ = routing.SplitHost(parsed.Host)
	}
	r.refused = r.SetTarget(uri)
	return r, nil
}

// entryPoint is a way into the proxy, with routes of its own.
type entryPoint struct {
	name  string
	scope routing.Scope
}

// entryPoints lists the fixed addresses, and for each Gateway the listener that would take the request.
func (w *loaded) entryPoints(r *request) []entryPoint {
	// Each Gateway has ports of its own.
	narrowest := map[int32]*routing.Listener{}
	protocol := map[string]routing.ListenerProtocol{"http": routing.ListenHTTP, "https": routing.ListenHTTPS}[r.Scheme]
	for _, config := range w.Configs() {
		for i := range config.Listeners {
			l := &config.Listeners[i]
			if l.Protocol != protocol || strconv.Itoa(int(l.PublicPort)) != r.Port || !covers(l.Host, r.Host) {
				continue
			}
			if narrowest[l.Port] == nil || specificity(l.Host) > specificity(narrowest[l.Port].Host) {
				narrowest[l.Port] = l
			}
		}
	}
	var gateways []entryPoint
	for _, l := range narrowest {
		gateways = append(gateways, entryPoint{"listener " + string(l.Scope), l.Scope})
	}
	slices.SortFunc(gateways, func(a, b entryPoint) int { return strings.Compare(a.name, b.name) })
	fixed := []entryPoint{{"the public address", routing.Public}}
	if r.Scheme == "http" {
		fixed = append(fixed, entryPoint{"the cluster-local address", routing.ClusterLocal})
	}
	return append(fixed, gateways...)
}

func covers(pattern, host string) bool {
	suffix, wildcard := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == host || wildcard && strings.HasSuffix(host, suffix)
}

func specificity(pattern string) int {
	if pattern != "" && pattern[0] != '*' {
		return math.MaxInt
	}
	return len(pattern)
}
