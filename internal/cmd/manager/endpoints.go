package manager

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/internal/runtime/serve"
)

// endpointOptions configures the sockets that are about the manager itself.
type endpointOptions struct {
	health, metrics, pprof string
	balancerHealth         string
	tailPort               uint16
	secureMetrics          bool
	metricsCertDir         string
}

func (o *endpointOptions) bindFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.health, "health-probe-bind-address", ":8081", "Address for /healthz and /readyz; 0 turns it off.")
	fs.StringVar(&o.balancerHealth, "balancer-health-bind-address", "0", "Address for a load balancer's health check, on any path. Unlike /readyz, it fails from the start of --shutdown-delay. 0 turns it off.")
	fs.StringVar(&o.metrics, "metrics-bind-address", "0", "Address for Prometheus /metrics; 0 turns it off.")
	fs.BoolVar(&o.secureMetrics, "metrics-secure", false, "Serve metrics over HTTPS, to bearer tokens that may get the non-resource URL /metrics.")
	fs.StringVar(&o.metricsCertDir, "metrics-cert-path", "", "Folder with tls.crt and tls.key for --metrics-secure, reloaded when they change. Without it, a self-signed pair.")
	fs.Uint16Var(&o.tailPort, "tail-port", 0, "Loopback port that signalbox tail reaches through a port-forward; 0 turns it off. The chart and the manifests turn it on.")
	fs.StringVar(&o.pprof, "pprof-bind-address", "0", "Address for /debug/pprof, which has no authentication; 0 turns it off.")
}

func (m *Manager) listen() (err error) {
	o := m.endpoints
	m.bound.Health, err = m.bind("health-probe", o.health, serve.Probes(m.rt.Watches, m.Ready), nil)
	if err != nil {
		return err
	}

	m.bound.BalancerHealth, err = m.bind("balancer-health", o.balancerHealth, http.HandlerFunc(m.answerBalancer), nil)
	if err != nil {
		return err
	}

	metrics, security := serve.Metrics(m.metrics), (*tls.Config)(nil)
	if o.secureMetrics {
		metrics = newMetricsGuard(m.rt.Client, m.Log, metrics)
		security, err = m.metricsTLS()
		if err != nil {
			return err
		}
	} else if o.metricsCertDir != "" {
		return errors.New("--metrics-cert-path needs --metrics-secure")
	}
	metricsMux := http.NewServeMux()
	metricsMux.Handle("/metrics", metrics)
	m.bound.Metrics, err = m.bind("metrics", o.metrics, metricsMux, security)
	if err != nil {
		return err
	}

	// controller-runtime's own server would also show the command line, which can hold a token.
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	m.bound.Pprof, err = m.bind("pprof", o.pprof, profiles, nil)
	if err != nil {
		return err
	}

	if m.server == nil {
		return nil
	}
	if err := errors.Join(m.listenForTail(), m.server.Listen()); err != nil {
		return err
	}
	traffic := m.builtin.proxy.Addresses()
	m.bound.HTTP, m.bound.HTTPS, m.bound.ClusterLocal = traffic.HTTP, traffic.HTTPS, traffic.ClusterLocal
	return nil
}

// listenForTail binds only loopback, so that the API server's check of a port-forward is the only way in from outside the pod.
func (m *Manager) listenForTail() error {
	if m.endpoints.tailPort == 0 {
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("GET /tail", m.builtin.proxy.Tail())
	listener, err := serve.Listen(m.controllers, "tail", fmt.Sprint("127.0.0.1:", m.endpoints.tailPort), mux, nil)
	if err != nil {
		return fmt.Errorf("--tail-port: %w", err)
	}
	m.listeners = append(m.listeners, listener)
	return nil
}

// answerBalancer fails while the proxy still accepts, so that a balancer has the whole delay to move its traffic.
func (m *Manager) answerBalancer(w http.ResponseWriter, _ *http.Request) {
	if m.signalled.Load() || m.Ready() != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok"))
}

func (m *Manager) bind(name, address string, handler http.Handler, security *tls.Config) (bound string, err error) {
	if serve.IsOff(address) {
		return "", nil
	}
	listener, err := serve.Listen(m.controllers, name, address, handler, security)
	if err != nil {
		return "", fmt.Errorf("--%s-bind-address: %w", name, err)
	}
	m.listeners = append(m.listeners, listener)
	return listener.Addr().String(), nil
}
