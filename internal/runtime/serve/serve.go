// Package serve has the servers that are about a process itself: probes, metrics and webhooks.
package serve

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// IsOff reports whether a flag's value turns its server off.
func IsOff(address string) bool { return address == "" || address == "0" }

const shutdownTimeout = time.Second

// Listen binds an address, and has the manager serve it once that starts. A nil security is plain HTTP.
// The manager's built-in servers cannot say which port they were given, nor list kinds in a probe.
func Listen(mgr manager.Manager, name, address string, handler http.Handler, security *tls.Config) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	if security != nil {
		listener = tls.NewListener(listener, security)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	// Shutdown leaves a request that streams, or that has stalled, open for ever.
	server.RegisterOnShutdown(func() { time.AfterFunc(shutdownTimeout, func() { _ = server.Close() }) })
	return listener, mgr.Add(&manager.Server{Name: name, Listener: listener, ShutdownTimeout: new(shutdownTimeout), Server: server})
}

// Probes answers /healthz and /readyz. Both list the kinds that are not being followed.
func Probes(watches *watch.Set, ready func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, watches, nil) })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, watches, ready()) })
	return mux
}

func answerProbe(w http.ResponseWriter, watches *watch.Set, problem error) {
	text := "ok\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if problem != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		text = "not ready\n" + problem.Error() + "\n"
	}
	kinds := watches.Health()
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		switch health := kinds[name]; {
		case health.State != store.Synced:
			text += fmt.Sprintf("%s: %s\n", name, health.State)
		case health.Stale > time.Second:
			text += fmt.Sprintf("%s: stale for %s\n", name, health.Stale.Round(time.Second))
		}
	}
	_, _ = io.WriteString(w, text)
}

// Metrics serves controller-runtime's registry together with a runtime's own.
// Those stay apart so that one process can hold several runtimes.
func Metrics(own prometheus.Gatherer) http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers{metrics.Registry, own}, promhttp.HandlerOpts{})
}
