//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newRouteTarget is how long another namespace's new route may take beside a costly input.
const newRouteTarget = time.Second

// costlyInput is objects with which one namespace, or the ConfigMap, could exhaust the memory or hold up the writer.
type costlyInput struct {
	title string
	// settings are the ConfigMap's.
	settings  map[string]string
	ingresses func(c *cluster) []*netv1.Ingress
	// probe is a path of the overloadedHost, and want its status once all is in force.
	probe string
	want  int
}

func redirects(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// onOneHost returns Ingresses with a path each.
func onOneHost(count int, annotations func(i int) map[string]string) func(*cluster) []*netv1.Ingress {
	return func(c *cluster) (all []*netv1.Ingress) {
		for i := range count {
			all = append(all, nginxIngress(c, numbered("/app", i), annotations(i)))
		}
		return all
	}
}

func costlyInputs() []costlyInput {
	const (
		asRewrite  = "rewrite ^/old/%d(/.*)?$ /new/%[1]d$1 permanent;"
		asLocation = "location ~ ^/old/%d$ { return 301 /new/%[1]d; }"
		asIf       = "if ($request_uri ~ ^/old/%d$) { return 301 /new/%[1]d; }"
	)
	// The last Ingress brings the snippet, which so changes all the others at once.
	serverSnippet := func(format string) func(int) map[string]string {
		return func(i int) map[string]string {
			if i < 299 {
				return nil
			}
			return map[string]string{"server-snippet": redirects(400, format)}
		}
	}
	exception := func(format string) func(int) map[string]string {
		return func(i int) map[string]string {
			return map[string]string{"modsecurity-snippet": fmt.Sprintf(format, 941000+i)}
		}
	}
	one := func(paths int, format string, annotations map[string]string) func(*cluster) []*netv1.Ingress {
		return func(c *cluster) []*netv1.Ingress {
			return []*netv1.Ingress{withExpressions(nginxIngress(c, "/", annotations), paths, format)}
		}
	}
	firewall := map[string]string{"enable-modsecurity": "true", "enable-owasp-modsecurity-crs": "true"}
	regex := map[string]string{"use-regex": "true"}
	return []costlyInput{
		{
			title:     "A `server-snippet` of 400 rewrites, on a host with 300 Ingresses",
			ingresses: onOneHost(300, serverSnippet(asRewrite)), probe: "/old/399", want: http.StatusMovedPermanently,
		},
		{
			title:     "The same with 400 locations",
			ingresses: onOneHost(300, serverSnippet(asLocation)), probe: "/old/399", want: http.StatusMovedPermanently,
		},
		{
			title:     "One Ingress with 400 rewritten paths, and 400 redirects in a snippet",
			ingresses: one(400, "/app%d(/|$)(.*)", map[string]string{"rewrite-target": "/$2", "configuration-snippet": redirects(400, asIf)}),
			probe:     "/old/399", want: http.StatusMovedPermanently,
		},
		{
			title:     "A ConfigMap snippet of 150 redirects, and 1,000 Ingresses",
			settings:  map[string]string{"location-snippet": redirects(150, asRewrite)},
			ingresses: onOneHost(1000, func(int) map[string]string { return nil }), probe: "/app-999", want: http.StatusOK,
		},
		{
			title:    "The OWASP rules for all, and 200 Ingresses that each remove a rule",
			settings: firewall, ingresses: onOneHost(200, exception("SecRuleRemoveById %d")), probe: "/app-199", want: http.StatusOK,
		},
		{
			title:    "The same, each with a rule of its own that does so",
			settings: firewall, probe: "/app-199", want: http.StatusOK,
			ingresses: onOneHost(200, exception(`SecRule REQUEST_URI "@contains /edit" "id:1,phase:1,pass,ctl:ruleRemoveById=%d"`)),
		},
		{
			title:     "One regex path of 30 KB",
			ingresses: one(1, "/app%d/"+strings.Repeat(".{1000}", 4300), regex), probe: "/app0/x", want: http.StatusServiceUnavailable,
		},
		{
			title: "100 Ingresses, each with 25 regex paths of nearly 1 MiB",
			ingresses: func(c *cluster) (all []*netv1.Ingress) {
				for i := range 100 {
					all = append(all, one(25, numbered("/app", i)+"/%d/"+strings.Repeat(".{1000}", 4), regex)(c)...)
				}
				return all
			},
			probe: "/app-99/0/x", want: http.StatusServiceUnavailable,
		},
	}
}

// costlyObjects creates each input beside a running proxy, while another namespace keeps adding routes. It then starts a second proxy.
func (b *bench) costlyObjects(ctx context.Context) (*table, error) {
	t := newTable("Input", "Its requests get", "Slowest new route of another namespace", "Peak memory", "Peak of a restart", "Result")
	for _, input := range costlyInputs() {
		if !b.only.MatchString(input.title) {
			continue
		}
		b.progress("%s", input.title)
		if err := input.measure(ctx, b, t); err != nil {
			return nil, fmt.Errorf("%s: %w", input.title, err)
		}
		b.progress("%s", t.lastRow())
	}
	t.note = fmt.Sprintf("Targets: a new route within %s, and peaks under %s.", seconds(newRouteTarget.Seconds()), mebibytes(memoryTarget))
	return t, nil
}

func (input costlyInput) measure(ctx context.Context, b *bench, t *table) error {
	c, err := b.newClusterOf(ctx, routesPerService)
	if err != nil {
		return err
	}
	settings := &corev1.ConfigMap{ObjectMeta: named(numbered("settings", c.next())), Data: input.settings}
	if err := c.create(ctx, settings); err != nil {
		return err
	}
	var objects []client.Object
	for _, route := range input.ingresses(c) {
		objects = append(objects, route)
	}
	var (
		slowest time.Duration
		peaks   []float64
	)
	for _, create := range [][]client.Object{inTenant(backendPort, objects...), nil} {
		// The other namespace's class follows the ConfigMap too.
		p, err := b.asDeployed(c, "--configmap="+namespace+"/"+settings.Name, "--controller-class="+classController)
		if err != nil {
			return err
		}
		if _, err := p.awaitReady(ctx); err != nil {
			return err
		}
		done := make(chan error, 1)
		go func() {
			done <- errors.Join(c.create(ctx, create...), p.await(ctx, func() error { return input.check(p) }))
		}()
		took, err := slowestNewRoute(ctx, c, p, done)
		if err != nil {
			return err
		}
		p.settle()
		m, err := p.memory()
		if err != nil {
			return err
		}
		slowest, peaks = max(slowest, took), append(peaks, m.peak)
		p.stop()
	}
	t.add(input.title, strconv.Itoa(input.want), seconds(slowest.Seconds()), mebibytes(peaks[0]), mebibytes(peaks[1]),
		metOrMissed(slowest < newRouteTarget && slices.Max(peaks) < memoryTarget))
	return nil
}

func (input costlyInput) check(p *process) error {
	conn, err := net.Dial("tcp", p.http)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, request{host: overloadedHost, path: input.probe}.text())
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err == nil && response.StatusCode != input.want {
		err = fmt.Errorf("%s answers %s", input.probe, response.Status)
	}
	return err
}

// slowestNewRoute adds one route after another until done has a result, and times each from its creation.
func slowestNewRoute(ctx context.Context, c *cluster, p *process, done <-chan error) (slowest time.Duration, err error) {
	var conn connection
	defer conn.close()
	for {
		number := c.next()
		route := ingress(number, routeRequest(number))
		route.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = serviceOf(0)
		if err := c.create(ctx, route); err != nil {
			return 0, err
		}
		began := time.Now()
		if err := conn.await(ctx, p, routeRequest(number)); err != nil {
			return 0, err
		}
		slowest = max(slowest, time.Since(began))
		select {
		case err := <-done:
			return slowest, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
