//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

const (
	// tenant is the namespace of the routes that are overloaded or costly. The other host is not in it.
	tenant = "tenant"
	// tenantPort is where an overload may start a backend of its own.
	tenantPort = 8071

	asForm = "application/x-www-form-urlencoded"
)

var owaspRules = map[string]string{
	"enable-modsecurity": "true", "enable-owasp-core-rules": "true", "proxy-body-size": "0",
	"modsecurity-snippet": "Include /etc/nginx/modsecurity/modsecurity.conf\nSecRuleEngine On\nSecRequestBodyLimit 100000000",
}

// inTenant moves objects to the tenant's namespace, and gives its Ingresses a Service there that leads to the port.
func inTenant(port int32, objects ...client.Object) []client.Object {
	const name = "app"
	objects = append([]client.Object{service(name), slice(name, name, port, podAddress(0))}, objects...)
	for _, object := range objects {
		object.SetNamespace(tenant)
		if route, ok := object.(*netv1.Ingress); ok {
			for i := range route.Spec.Rules[0].HTTP.Paths {
				route.Spec.Rules[0].HTTP.Paths[i].Backend.Service.Name = name
			}
		}
	}
	return objects
}

func tenantRoute(port int32, annotations map[string]string) func(*cluster) []client.Object {
	return func(c *cluster) []client.Object { return inTenant(port, nginxIngress(c, "/", annotations)) }
}

// serveTenant runs a backend on tenantPort until ctx ends.
func serveTenant(ctx context.Context, handler http.HandlerFunc) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(podAddress(0), ":", tenantPort))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, MaxHeaderBytes: 1 << 20}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}

// answers counts what became of an overload's requests.
type answers struct {
	mu     sync.Mutex
	counts map[string]int
}

func (a *answers) add(outcome string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counts == nil {
		a.counts = map[string]int{}
	}
	a.counts[outcome]++
}

// read counts the status of a connection's next response. It reports whether there was one.
func (a *answers) read(from *bufio.Reader) bool {
	response, err := http.ReadResponse(from, nil)
	if err != nil {
		return false
	}
	a.add(strconv.Itoa(response.StatusCode))
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && !response.Close
}

func (a *answers) String() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(a.counts)) {
		parts = append(parts, count(a.counts[outcome])+" × "+outcome)
	}
	return cmp.Or(strings.Join(parts, ", "), "No answer")
}

// sendOnEach sends a text once on each of some connections, and counts the answers that come until ctx ends.
func sendOnEach(ctx context.Context, p *process, connections int, text string) (*answers, error) {
	var clients sync.WaitGroup
	defer clients.Wait()
	got := &answers{}
	for range connections {
		conn, err := net.Dial("tcp", p.http)
		if err != nil {
			return got, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		clients.Go(func() { _, _ = io.WriteString(conn, text) })
		clients.Go(func() { got.read(bufio.NewReaderSize(conn, 512)) })
	}
	<-ctx.Done()
	return got, nil
}

// sendRepeatedly is repeat for a request whose status depends on how much time it is left.
func sendRepeatedly(ctx context.Context, p *process, connections int, text string) (string, error) {
	var (
		clients sync.WaitGroup
		got     answers
	)
	for range connections {
		conn, err := net.Dial("tcp", p.http)
		if err != nil {
			return "", err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		clients.Go(func() {
			reader := bufio.NewReader(conn)
			for open := true; open; open = got.read(reader) {
				_, _ = io.WriteString(conn, text)
			}
		})
	}
	clients.Wait()
	return got.String(), nil
}

// sendOnce is an overload's apply for sendOnEach.
func sendOnce(connections int, text string) func(context.Context, *process) (string, error) {
	return func(ctx context.Context, p *process) (string, error) {
		got, err := sendOnEach(ctx, p, connections, text)
		return got.String(), err
	}
}

// sendAndAwait is sendOnce for requests that may take longer than an overload lasts.
func sendAndAwait(connections int, text string) func(context.Context, *process) (string, error) {
	return func(_ context.Context, p *process) (string, error) {
		var (
			clients sync.WaitGroup
			got     answers
		)
		began := time.Now()
		for range connections {
			conn, err := net.Dial("tcp", p.http)
			if err != nil {
				return "", err
			}
			defer conn.Close()
			clients.Go(func() { _, _ = io.WriteString(conn, text) })
			clients.Go(func() { got.read(bufio.NewReader(conn)) })
		}
		clients.Wait()
		return got.String() + " within " + seconds(time.Since(began).Seconds()), nil
	}
}

// post announces a body of that length, and has as much of it as is given.
func post(contentType string, length int, body string) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", overloadedHost, contentType, length, body)
}

func wholePost(contentType, body string) string { return post(contentType, len(body), body) }

// manyHeaders never ends its heads.
func manyHeaders(connections, headers int) overload {
	head := []byte("GET / HTTP/1.1\r\nHost: " + overloadedHost + "\r\n")
	for i := range headers {
		head = fmt.Appendf(head, "%s:\r\n", strconv.FormatInt(int64(i), 36))
	}
	return overload{
		title:   fmt.Sprintf("%s connections, each with %s empty headers", count(connections), count(headers)),
		objects: tenantRoute(backendPort, nil),
		apply:   sendOnce(connections, string(head)),
	}
}

const streamsPerConnection = 250

// unreadStreams asks for pages, and gives the proxy no window to send them in.
func unreadStreams(connections int) overload {
	var frames, block bytes.Buffer
	frames.WriteString(http2.ClientPreface)
	framer, encoder := http2.NewFramer(&frames, nil), hpack.NewEncoder(&block)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}) // A buffer takes every write.
	for i := range uint32(streamsPerConnection) {
		block.Reset()
		for _, field := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", overloadedHost}, {":path", "/"}} {
			_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
	}
	return overload{
		title:   count(connections*streamsPerConnection) + " HTTP/2 streams that are not read",
		objects: tenantRoute(backendPort, nil),
		apply: func(ctx context.Context, p *process) (string, error) {
			for range connections {
				conn, err := net.Dial("tcp", p.http)
				if err != nil {
					return "", err
				}
				defer conn.Close()
				if _, err := conn.Write(frames.Bytes()); err != nil {
					return "", err
				}
			}
			<-ctx.Done()
			return "Those past the budget are refused", nil
		},
	}
}

// openQUICRequests sends each request's head, and never ends its stream.
func openQUICRequests(connections int) overload {
	return overload{
		title:   count(connections*streamsPerConnection) + " HTTP/3 requests with 30 KB of cookies, left open",
		flags:   []string{"--http3"},
		objects: tenantRoute(backendPort, nil),
		apply: func(ctx context.Context, p *process) (string, error) {
			request, _ := http.NewRequest(http.MethodGet, "https://"+overloadedHost, nil)
			request.Header.Set("Cookie", strings.Repeat("a", 30_000))
			var (
				got     answers
				clients sync.WaitGroup
			)
			defer clients.Wait()
			for range connections {
				config := &tls.Config{InsecureSkipVerify: true, ServerName: overloadedHost, NextProtos: []string{http3.NextProtoH3}}
				conn, err := quic.DialAddr(context.Background(), p.https, config, nil)
				if err != nil {
					return "", err
				}
				defer func() { _ = conn.CloseWithError(0, "") }()
				client := new(http3.Transport).NewClientConn(conn)
				for range streamsPerConnection {
					stream, err := client.OpenRequestStream(context.Background())
					if err != nil {
						return "", err
					}
					_ = stream.SendRequestHeader(request) // The proxy may have refused it already.
					clients.Go(func() {
						if response, err := stream.ReadResponse(); err == nil {
							got.add(strconv.Itoa(response.StatusCode))
						}
					})
				}
			}
			<-ctx.Done()
			return got.String(), nil
		},
	}
}

func largeForms() overload {
	return overload{
		title: "Seven 2 MB forms of a million fields, through request-transformer",
		crds:  []string{kongCRDs()},
		objects: func(c *cluster) []client.Object {
			plugin := &kongv1.KongPlugin{ObjectMeta: named("edit"), PluginSettings: kongv1.PluginSettings{
				Plugin: "request-transformer", Config: &runtime.RawExtension{Raw: []byte(`{"remove":{"body":["b"]}}`)},
			}}
			route := nginxIngress(c, "/", map[string]string{"proxy-body-size": "0"})
			route.Annotations["konghq.com/plugins"] = plugin.Name
			return inTenant(tenantPort, plugin, route)
		},
		apply: withDiscardingBackend(sendOnce(7, wholePost(asForm, strings.Repeat("a&", 1_000_000)))),
	}
}

func withDiscardingBackend(apply func(context.Context, *process) (string, error)) func(context.Context, *process) (string, error) {
	return func(ctx context.Context, p *process) (string, error) {
		serving, stop := context.WithCancel(context.Background())
		defer stop()
		if err := serveTenant(serving, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }); err != nil {
			return "", err
		}
		return apply(ctx, p)
	}
}

func largeJSON() overload {
	body := "[" + strings.Repeat(`"`+strings.Repeat("Lorem ipsum dolor sit amet ", 37)+`",`, 1000) + `""]`
	return overload{
		title:   "One 1 MB JSON POST through the OWASP rules",
		objects: tenantRoute(tenantPort, owaspRules),
		apply:   withDiscardingBackend(sendAndAwait(1, wholePost("application/json", body))),
	}
}

func abandonedInspections() overload {
	text := request{host: overloadedHost, path: "/", headers: []string{"Cookie: " + strings.Repeat("name="+strings.Repeat("value ", 99)+"; ", 100)}}.text()
	return overload{
		title:   "100 GETs with 60 KB of cookies through those rules, abandoned",
		objects: tenantRoute(backendPort, owaspRules),
		apply: func(ctx context.Context, p *process) (string, error) {
			_, err := sendOnEach(ctx, p, 100, text)
			left := p.cpu()
			time.Sleep(time.Second / 2)
			return seconds((p.cpu() - left).Seconds()) + " of CPU in the half second after", err
		},
	}
}

func firewallUploads() overload {
	body := "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.png\"\r\n\r\n" + strings.Repeat("x", 40_000_000) + "\r\n--b--\r\n"
	return overload{
		title:   "Four 40 MB uploads through those rules",
		objects: tenantRoute(tenantPort, owaspRules),
		apply:   withDiscardingBackend(sendAndAwait(4, wholePost("multipart/form-data; boundary=b", body))),
	}
}

func stalledAtFirewall() overload {
	return overload{
		title:   "400 stalled uploads of 500 KB behind those rules",
		objects: tenantRoute(backendPort, owaspRules),
		apply:   sendOnce(400, post(asForm, 1_000_000, strings.Repeat("x", 500_000))),
	}
}

func lookaround() overload {
	return overload{
		title: "200-byte URLs against 100 paths with lookaround, on 20 connections",
		objects: func(c *cluster) []client.Object {
			return inTenant(backendPort, withExpressions(nginxIngress(c, "/", map[string]string{"use-regex": "true"}), 100, "/(?!x).*.*.*(?=svc%d)"))
		},
		apply: func(ctx context.Context, p *process) (string, error) {
			return sendRepeatedly(ctx, p, 20, request{host: overloadedHost, path: "/" + strings.Repeat("a", 199)}.text())
		},
	}
}

// withExpressions replaces an Ingress's path by several, each with its number in the format.
func withExpressions(route *netv1.Ingress, paths int, format string) *netv1.Ingress {
	rule := route.Spec.Rules[0].HTTP
	model := rule.Paths[0]
	model.PathType, rule.Paths = new(netv1.PathTypeImplementationSpecific), nil
	for i := range paths {
		model.Path = fmt.Sprintf(format, i)
		rule.Paths = append(rule.Paths, *model.DeepCopy())
	}
	return route
}

func ownRoute() overload {
	const ownPort = 8072
	own := fmt.Sprint(podAddress(0), ":", ownPort)
	return overload{
		title: "Requests whose mirror and `proxy_pass` lead back to their route",
		objects: tenantRoute(backendPort, map[string]string{
			"mirror-target": "http://" + own, "mirror-host": overloadedHost, "configuration-snippet": "proxy_pass http://" + own + ";",
		}),
		apply: func(ctx context.Context, p *process) (string, error) {
			// This stands for a load balancer in front of the proxy.
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", own)
			if err != nil {
				return "", err
			}
			defer listener.Close()
			go forward(listener, p.http)
			return repeat(ctx, p, 1, request{host: overloadedHost, path: "/"}, http.StatusLoopDetected)
		},
	}
}

func forward(listener net.Listener, address string) {
	for {
		from, err := listener.Accept()
		if err != nil {
			return
		}
		to, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		for _, ends := range [][2]net.Conn{{from, to}, {to, from}} {
			go func() {
				_, _ = io.Copy(ends[0], ends[1])
				_ = ends[0].Close()
			}()
		}
	}
}

func openCompression() overload {
	return overload{
		title:   "200 gzip responses that stay open",
		objects: tenantRoute(tenantPort, map[string]string{"configuration-snippet": "gzip on;"}),
		apply: func(ctx context.Context, p *process) (string, error) {
			err := serveTenant(ctx, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, "<html>")
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			})
			if err != nil {
				return "", err
			}
			return sendOnce(200, request{host: overloadedHost, path: "/", headers: []string{"Accept-Encoding: gzip"}}.text())(ctx, p)
		},
	}
}
