package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/pkg/store"
)

// endpointOptions configures the sockets that are about the manager itself.
type endpointOptions struct {
	health, metrics, pprof string
	secureMetrics          bool
	metricsCertDir         string
}

func (o *endpointOptions) bindFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.health, "health-probe-bind-address", ":8081", "Address for /healthz and /readyz; 0 turns it off.")
	fs.StringVar(&o.metrics, "metrics-bind-address", "0", "Address for Prometheus /metrics; 0 turns it off.")
	fs.BoolVar(&o.secureMetrics, "metrics-secure", false, "Serve metrics over HTTPS, to bearer tokens that may get the non-resource URL /metrics.")
	fs.StringVar(&o.metricsCertDir, "metrics-cert-path", "", "Folder with tls.crt and tls.key for --metrics-secure, reloaded when they change. Without it, a self-signed pair.")
	fs.StringVar(&o.pprof, "pprof-bind-address", "0", "Address for /debug/pprof, which has no authentication; 0 turns it off.")
}

type endpoint struct {
	listener net.Listener
	server   *http.Server
}

func (m *Manager) listen() (err error) {
	o := m.endpoints
	health := http.NewServeMux()
	health.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { m.answerProbe(w, nil) })
	health.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) { m.answerProbe(w, m.Ready()) })
	if m.bound.Health, err = m.bind("--health-probe-bind-address", o.health, health, nil); err != nil {
		return err
	}

	metrics, security := promhttp.HandlerFor(m.metrics, promhttp.HandlerOpts{}), (*tls.Config)(nil)
	if o.secureMetrics {
		metrics = newMetricsGuard(m.rt.Client, m.log, metrics)
		if security, err = m.metricsTLS(); err != nil {
			return err
		}
	} else if o.metricsCertDir != "" {
		return errors.New("--metrics-cert-path needs --metrics-secure")
	}
	metricsMux := http.NewServeMux()
	metricsMux.Handle("/metrics", metrics)
	if m.bound.Metrics, err = m.bind("--metrics-bind-address", o.metrics, metricsMux, security); err != nil {
		return err
	}

	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	if m.bound.Pprof, err = m.bind("--pprof-bind-address", o.pprof, profiles, nil); err != nil {
		return err
	}

	if m.bound.Webhooks, err = partOf[*webhooksPart](m.options).listen(m); err != nil {
		return err
	}

	if m.server == nil {
		return nil
	}
	if err := m.server.Listen(); err != nil {
		return err
	}
	traffic := partOf[*builtinPart](m.options).proxy.Addresses()
	m.bound.HTTP, m.bound.HTTPS, m.bound.ClusterLocal = traffic.HTTP, traffic.HTTPS, traffic.ClusterLocal
	return nil
}

func isOff(address string) bool { return address == "" || address == "0" }

func (m *Manager) bind(flag, address string, handler http.Handler, security *tls.Config) (bound string, err error) {
	if isOff(address) {
		return "", nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	if security != nil {
		listener = tls.NewListener(listener, security)
	}
	m.sockets = append(m.sockets, &endpoint{listener, &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 90 * time.Second, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}})
	return listener.Addr().String(), nil
}

func (e *endpoint) serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = e.server.Close() })()
	if err := e.server.Serve(e.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// answerProbe also lists the kinds that are not being followed.
func (m *Manager) answerProbe(w http.ResponseWriter, problem error) {
	text := "ok\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if problem != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		text = "not ready\n" + problem.Error() + "\n"
	}
	kinds := m.rt.Watches.Health()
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
