package kong

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Options configures a Plane.
type Options struct {
	// URLs or Service gives the replicas' Admin APIs.
	URLs      []string
	Service   types.NamespacedName
	PortNames []string

	Token, TokenFile          string
	CAFile, CertFile, KeyFile string
	ServerName                string
	SkipVerify                bool

	// SyncInterval is the least time between documents, and PollInterval the time between looks at a replica.
	SyncInterval, PollInterval, Timeout time.Duration

	// Offline makes no connection, and takes every document as accepted.
	Offline bool
	// Dial and Resolve are nil for the network.
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Log     logr.Logger
	Metrics prometheus.Registerer
}

// BindFlags adds the flags, other than the one for Service, and sets o to their defaults.
func (o *Options) BindFlags(fs *pflag.FlagSet) {
	fs.StringSliceVar(&o.PortNames, "kong-admin-port-names", []string{"admin-tls", "kong-admin-tls"}, "Ports of that Service to use. One whose name ends in -tls gets HTTPS, and any other plain HTTP.")
	fs.StringSliceVar(&o.URLs, "kong-admin-url", nil, "Admin API of each Kong replica, in place of a Service.")
	fs.StringVar(&o.Token, "kong-admin-token", "", "Sent as Kong-Admin-Token. Give it in the environment, or use a file.")
	fs.StringVar(&o.TokenFile, "kong-admin-token-file", "", "File with that token, read for each request.")
	fs.StringVar(&o.CAFile, "kong-admin-ca-cert-file", "", "PEM certificates to check the Admin API's against, in place of the system's.")
	fs.StringVar(&o.CertFile, "kong-admin-tls-client-cert-file", "", "PEM certificate to show to the Admin API, read for each connection.")
	fs.StringVar(&o.KeyFile, "kong-admin-tls-client-key-file", "", "Its key.")
	fs.StringVar(&o.ServerName, "kong-admin-tls-server-name", "", "Name that the Admin API's certificate must hold. Empty is the URL's host, or pod.SERVICE.NAMESPACE.svc.")
	fs.BoolVar(&o.SkipVerify, "kong-admin-tls-skip-verify", false, "Take any certificate from the Admin API, which is sent every credential and key.")
	fs.DurationVar(&o.SyncInterval, "kong-sync-interval", time.Second, "Least time between two documents. A change after a quiet spell goes at once.")
	fs.DurationVar(&o.PollInterval, "kong-poll-interval", 3*time.Second, "How often each replica is checked for a restart.")
	fs.DurationVar(&o.Timeout, "kong-admin-timeout", 30*time.Second, "Time for one call to the Admin API.")
}

func (o *Options) validate() error {
	switch {
	case len(o.URLs) == 0 && o.Service.Name == "":
		return errors.New("--dataplane=kong needs --kong-admin-url or --kong-admin-service")
	case len(o.URLs) > 0 && o.Service.Name != "":
		return errors.New("--kong-admin-url and --kong-admin-service exclude each other; keep one")
	case o.Token != "" && o.TokenFile != "":
		return errors.New("--kong-admin-token and --kong-admin-token-file exclude each other; keep one")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("--kong-admin-tls-client-cert-file and --kong-admin-tls-client-key-file go together; give both")
	case o.SkipVerify && o.CAFile != "":
		return errors.New("--kong-admin-tls-skip-verify and --kong-admin-ca-cert-file exclude each other; keep one")
	case o.SyncInterval < 0 || o.PollInterval <= 0 || o.Timeout <= 0:
		return errors.New("--kong-poll-interval and --kong-admin-timeout must be positive, and --kong-sync-interval cannot be negative")
	}
	for i, text := range o.URLs {
		// The URL is not quoted, since it may hold a password.
		if !isPlainURL(text) {
			return fmt.Errorf("--kong-admin-url: entry %d is not a URL such as http://localhost:8001; give no user, query or fragment", i+1)
		}
	}
	_, err := o.token()
	return err
}

func (o *Options) newClient() (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: o.ServerName, InsecureSkipVerify: o.SkipVerify} //nolint:gosec // Only by that flag.
	if o.Service.Name != "" {
		config.ServerName = cmp.Or(o.ServerName, "pod."+o.Service.Name+"."+o.Service.Namespace+".svc")
	}
	if o.CAFile != "" {
		bundle, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--kong-admin-ca-cert-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("--kong-admin-ca-cert-file: %s holds no PEM certificate", o.CAFile)
		}
	}
	if o.CertFile != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("--kong-admin-tls-client-cert-file: %w", err)
		}
	}
	const connectTimeout = 5 * time.Second
	return &http.Client{
		Transport: &http.Transport{
			TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout, IdleConnTimeout: time.Minute,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, connectTimeout)
				defer cancel()
				return o.dial(ctx, network, address)
			},
		},
		// A redirect would take the token and the document elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

func (o *Options) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if o.Dial == nil {
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	host, port, _ := net.SplitHostPort(address)
	if _, notIP := netip.ParseAddr(host); notIP != nil && o.Resolve != nil {
		found, err := o.Resolve(ctx, host)
		if err != nil || len(found) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%s has no address", host))
		}
		address = net.JoinHostPort(found[0].String(), port)
	}
	return o.Dial(ctx, network, address)
}

// address is where a replica's Admin API is.
type address struct {
	url string
	// ready is what its Service says. A replica that is named by URL counts as ready while it answers.
	ready, byURL bool
}

func (o *Options) isAdminService(port routing.ServicePort) bool {
	return port.Name == o.Service.Name && port.Namespace == o.Service.Namespace
}

// replicas lists those that are not ready too, since Kong is not ready until it has a document.
func (o *Options) replicas(table *Table) (list []address) {
	for _, url := range o.URLs {
		list = append(list, address{url: strings.TrimRight(url, "/"), ready: true, byURL: true})
	}
	if o.Service.Name == "" {
		return list
	}
	for endpoints := range table.AllEndpoints() {
		if !o.isAdminService(endpoints.Service) || !slices.Contains(o.PortNames, endpoints.PortName) {
			continue
		}
		scheme := "http://"
		if strings.HasSuffix(endpoints.PortName, "-tls") {
			scheme = "https://"
		}
		for i, hostPort := range slices.Concat(endpoints.Addresses, endpoints.Starting) {
			list = append(list, address{url: scheme + hostPort, ready: i < len(endpoints.Addresses)})
		}
	}
	return list
}

func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	hasExtras := u.User != nil || u.RawQuery != "" || u.Fragment != ""
	return isHTTP && u.Host != "" && !hasExtras
}
