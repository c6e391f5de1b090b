//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// deployedMemoryLimit is that of the manifests. The benchmark has no container to take it from.
	deployedMemoryLimit = "512Mi"
	slowdownTarget      = 3
	memoryTarget        = 256 // MiB
	overloadTime        = 5 * time.Second

	nginxClass       = "nginx"
	nginxAnnotation  = "nginx.ingress.kubernetes.io/"
	overloadedHost   = "overloaded.bench.test"
	hangingUpPort    = 8070
	regexesToIngress = 100
)

// overload is an input with which one client or backend could hurt all others.
type overload struct {
	title       string
	flags, crds []string
	// objects serve the overloadedHost.
	objects func(c *cluster) []client.Object
	// apply keeps the input up until ctx ends, and says what became of it. It may take longer to finish its count.
	apply func(ctx context.Context, p *process) (outcome string, err error)
}

func (b *bench) overloads() []overload {
	return []overload{
		wrongPasswords(20), wrongPasswords(200), unfinishedUploads(1), unfinishedUploads(4),
		longURL(b.scaled(500), 2000), longURL(b.scaled(5000), 2000), longURL(b.scaled(5000), 8000), longURL(b.scaled(5000), 60_000),
		hangingUp(100), manyConnections(b.scaled(100_000)),
		manyHeaders(b.scaled(1500), 9000), manyHeaders(b.scaled(1500), 990), unreadStreams(b.scaled(160)), openQUICRequests(b.scaled(52)),
		largeForms(), largeJSON(), abandonedInspections(), firewallUploads(), stalledAtFirewall(), lookaround(), ownRoute(), openCompression(),
	}
}

// isolation measures another host, and the proxy's health, under each overload. Each has a process of its own.
func (b *bench) isolation(ctx context.Context) (*table, error) {
	t := newTable("Input", "What became of it", "Another host", "Normally", "Ratio", "Its failed requests", "Failed `/readyz`", "Peak memory", "Result")
	for _, o := range b.overloads() {
		if !b.only.MatchString(o.title) {
			continue
		}
		b.progress("%s", o.title)
		c, err := b.newClusterOf(ctx, routesPerService, o.crds...)
		if err != nil {
			return nil, err
		}
		if err := c.create(ctx, o.objects(c)...); err != nil {
			return nil, err
		}
		p, err := b.asDeployed(c, o.flags...)
		if err != nil {
			return nil, err
		}
		if _, err := p.awaitReady(ctx); err != nil {
			return nil, err
		}
		if err := o.measure(ctx, p, t); err != nil {
			return nil, fmt.Errorf("%s: %w", o.title, err)
		}
		b.progress("%s", t.lastRow())
		p.stop()
	}
	t.note = fmt.Sprintf("Targets: a median within %s of normal, no failed request or probe, and a peak under %s.", times(slowdownTarget), mebibytes(memoryTarget))
	return t, nil
}

// asDeployed starts Signalbox with the manifests' memory limit, for ingress-nginx's class too.
func (b *bench) asDeployed(c *cluster, flags ...string) (*process, error) {
	return b.signalbox(c, append(flags, "--memory-limit="+deployedMemoryLimit, "--ingress-class="+className+","+nginxClass)...)
}

func (o overload) measure(ctx context.Context, p *process, t *table) error {
	p.settle()
	calm, err := observe(ctx, p, func() error {
		time.Sleep(overloadTime / 2)
		return nil
	})
	if err != nil {
		return err
	}
	var outcome string
	seen, err := observe(ctx, p, func() (err error) {
		applying, cancel := context.WithTimeout(ctx, overloadTime)
		defer cancel()
		outcome, err = o.apply(applying, p)
		return err
	})
	if err != nil {
		return err
	}
	normal, latencies, requests, probed := calm.Host.Took, seen.Host.Took, seen.Host.tally(), seen.Ready.tally()
	for _, took := range seen.Ready.Took {
		if took > 1 { // A kubelet's default time-out.
			probed.failed++
		}
	}
	m, err := p.memory()
	if err != nil || len(latencies) == 0 || len(normal) == 0 {
		return errors.Join(errors.New("the other host was not served"), err)
	}
	ratio := median(latencies) / median(normal)
	t.add(o.title, outcome, seconds(median(latencies)), seconds(median(normal)), times(ratio), requests.String(), probed.String(), mebibytes(m.peak),
		metOrMissed(ratio <= slowdownTarget && requests.failed+probed.failed == 0 && m.peak < memoryTarget))
	return nil
}

func nginxIngress(c *cluster, path string, annotations map[string]string) *netv1.Ingress {
	object := ingress(c.next(), request{host: overloadedHost, path: path})
	object.Spec.IngressClassName, object.Annotations = new(nginxClass), map[string]string{}
	for name, value := range annotations {
		object.Annotations[nginxAnnotation+name] = value
	}
	return object
}

// repeat sends a request on each connection, again and again, and counts the answers. Any other status than want is an error.
func repeat(ctx context.Context, p *process, connections int, r request, want int) (outcome string, err error) {
	var (
		clients    sync.WaitGroup
		answered   atomic.Int64
		unexpected atomic.Pointer[string]
	)
	began, text := time.Now(), r.text()
	for range connections {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.http)
		if err != nil {
			return "", err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		clients.Go(func() {
			for reader := bufio.NewReader(conn); ; answered.Add(1) {
				_, _ = io.WriteString(conn, text)
				response, err := http.ReadResponse(reader, nil)
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				if response.StatusCode != want {
					unexpected.Store(&response.Status)
				}
			}
		})
	}
	clients.Wait()
	if status := unexpected.Load(); status != nil || ctx.Err() == nil {
		return "", fmt.Errorf("not every answer was %d: %v", want, *cmp.Or(status, new("the connections closed")))
	}
	return fmt.Sprintf("%d, %s times a second", want, rounded(float64(answered.Load())/time.Since(began).Seconds())), nil
}

func wrongPasswords(connections int) overload {
	return overload{
		title: fmt.Sprintf("Wrong bcrypt passwords on %d connections", connections),
		objects: func(c *cluster) []client.Object {
			hash, _ := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.DefaultCost)
			return []client.Object{
				&corev1.Secret{ObjectMeta: named("passwords"), Data: map[string][]byte{"auth": append([]byte("ada:"), hash...)}},
				nginxIngress(c, "/", map[string]string{"auth-type": "basic", "auth-secret": "passwords"}),
			}
		},
		apply: func(ctx context.Context, p *process) (string, error) {
			header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("ada:wrong"))
			outcome, err := repeat(ctx, p, connections, request{host: overloadedHost, path: "/", headers: []string{header}}, http.StatusUnauthorized)
			left := p.cpu()
			time.Sleep(time.Second / 2)
			return fmt.Sprintf("%s; %s of CPU in the half second after", outcome, seconds((p.cpu() - left).Seconds())), err
		},
	}
}

// stalled is a body that stops short until ctx ends.
type stalled struct {
	ctx     context.Context
	left    int
	reached *atomic.Int64
}

func (s *stalled) Read(p []byte) (int, error) {
	if s.left == 0 {
		s.reached.Add(1)
		<-s.ctx.Done()
		return 0, s.ctx.Err()
	}
	n := min(len(p), s.left)
	s.left -= n
	return n, nil
}

func unfinishedUploads(connections int) overload {
	const streams, size = 250, 1_000_000
	return overload{
		title:   fmt.Sprintf("%d × %d unfinished 1 MB uploads over HTTP/2", connections, streams),
		objects: func(c *cluster) []client.Object { return []client.Object{nginxIngress(c, "/", nil)} },
		apply: func(ctx context.Context, p *process) (string, error) {
			var (
				uploads sync.WaitGroup
				reached atomic.Int64
			)
			protocols := new(http.Protocols)
			protocols.SetHTTP2(true)
			transport := &http.Transport{Protocols: protocols, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
			for range connections {
				conn, err := transport.NewClientConn(ctx, "https", p.https)
				if err != nil {
					return "", err
				}
				defer conn.Close()
				for range streams {
					upload, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+overloadedHost, &stalled{ctx, size - 1, &reached})
					upload.ContentLength = size
					uploads.Go(func() { _, _ = conn.RoundTrip(upload) })
				}
			}
			uploads.Wait()
			return fmt.Sprintf("%s taken but for a byte", count(int(reached.Load()))), nil
		},
	}
}

func longURL(paths, length int) overload {
	want := http.StatusNotFound
	if length > 8<<10 {
		want = http.StatusRequestURITooLong
	}
	return overload{
		title: fmt.Sprintf("URLs of %d KB against %s regex paths", length/1000, count(paths)),
		objects: func(c *cluster) (objects []client.Object) {
			var rule *netv1.HTTPIngressRuleValue
			for i := range paths {
				object := nginxIngress(c, fmt.Sprintf("/.*/svc%d/(.*)", i), map[string]string{"use-regex": "true"})
				own := object.Spec.Rules[0].HTTP
				own.Paths[0].PathType = new(netv1.PathTypeImplementationSpecific)
				if i%regexesToIngress == 0 {
					objects, rule = append(objects, object), own
				} else {
					rule.Paths = append(rule.Paths, own.Paths[0])
				}
			}
			return objects
		},
		apply: func(ctx context.Context, p *process) (string, error) {
			return repeat(ctx, p, 1, request{host: overloadedHost, path: strings.Repeat("/svc", length/4)}, want)
		},
	}
}

// hangingUp has a backend with idle connections close each one on which it is asked for /crash.
func hangingUp(idle int) overload {
	return overload{
		title: fmt.Sprintf("A GET that the backend hangs up on, beside %d idle connections", idle),
		objects: func(c *cluster) []client.Object {
			route := ingress(c.next(), request{host: overloadedHost, path: "/"})
			route.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = route.Name
			return []client.Object{service(route.Name), slice(route.Name, route.Name, hangingUpPort, podAddress(0)), route}
		},
		apply: func(ctx context.Context, p *process) (string, error) {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(podAddress(0), ":", hangingUpPort))
			if err != nil {
				return "", err
			}
			var arrived, crashes atomic.Int64
			together := make(chan struct{})
			server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/crash" {
					crashes.Add(1)
					panic(http.ErrAbortHandler)
				}
				if arrived.Add(1) == int64(idle) {
					close(together)
				}
				<-together
			})}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			var clients sync.WaitGroup
			ask := func(path string) {
				var c connection
				defer c.close()
				_, _ = c.get(p, request{host: overloadedHost, path: path})
			}
			for range idle {
				clients.Go(func() { ask("/") })
			}
			clients.Wait()
			ask("/crash")
			first := crashes.Load()
			_, err = repeat(ctx, p, 1, request{host: overloadedHost, path: "/crash"}, http.StatusBadGateway)
			return fmt.Sprintf("502; the backend got it %d times", first), err
		},
	}
}

// manyConnections each send one request and then stay silent. The client closes only those that the proxy has.
func manyConnections(total int) overload {
	return overload{
		title:   count(total) + " connections that stay open",
		objects: func(c *cluster) []client.Object { return []client.Object{nginxIngress(c, "/", nil)} },
		apply: func(_ context.Context, p *process) (string, error) {
			var (
				watchers sync.WaitGroup
				closed   atomic.Int64
			)
			held, release := context.WithCancel(context.Background())
			defer watchers.Wait()
			defer release()
			for i := range total {
				// One source address has too few ports.
				conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(podAddress(i % 1000))}}).Dial("tcp", p.http)
				if err != nil {
					return "", fmt.Errorf("connection %d (is ulimit -n high enough?): %w", i, err)
				}
				detach := context.AfterFunc(held, func() { _ = conn.Close() })
				c := connection{conn, bufio.NewReaderSize(conn, 16)}
				if _, err := c.get(p, request{host: overloadedHost, path: "/"}); err != nil {
					return "", fmt.Errorf("connection %d: %w", i, err)
				}
				watchers.Go(func() {
					_ = conn.SetDeadline(time.Time{})
					_, _ = conn.Read(make([]byte, 1))
					if detach() {
						closed.Add(1)
						_ = conn.Close()
					}
				})
			}
			return fmt.Sprintf("All served; the proxy closed %s once idle", count(int(closed.Load()))), nil
		},
	}
}
