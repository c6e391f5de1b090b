package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/export"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Facilities are what the administrator provides for limits and for Kong's plugins.
type Facilities struct {
	// RateLimitStore and SyslogAddress are URLs, or empty.
	RateLimitStore, SyslogAddress string
	// LookupEnv is nil where the proxy's environment is not at hand.
	LookupEnv func(string) (string, bool)
	// Stdout and Stderr are for the file-log plugin. Nil is the process's own.
	Stdout, Stderr io.Writer
}

func (f *Facilities) bindFacilities(fs *pflag.FlagSet) {
	fs.StringVar(&f.RateLimitStore, "rate-limit-store", "",
		"Redis in which replicas share limit-rps, limit-rpm and Kong's cluster policy: redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS. Add ?master_name=NAME for Sentinel, or ?cluster=true.")
	fs.StringVar(&f.SyslogAddress, "syslog-address", "", "Server for Kong's syslog plugin: udp://HOST:PORT, tcp://HOST:PORT or unixgram:///PATH.")
}

func (f *Facilities) open(log logr.Logger, metrics prometheus.Registerer) (opened steps.Facilities, err error) {
	opened = steps.Facilities{
		Queues: export.NewQueues(log), Offline: f.LookupEnv == nil,
		Stdout: cmp.Or[io.Writer](f.Stdout, os.Stdout), Stderr: cmp.Or[io.Writer](f.Stderr, os.Stderr),
		LimitStoreErrors: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "signalbox_proxy_rate_limit_store_errors_total", Help: "Times that a shared rate limit could not use its Redis.",
		}),
	}
	opened.LimitStore, err = parseStore(strings.TrimSpace(f.RateLimitStore))
	if err != nil {
		return opened, err
	}
	opened.Syslog, err = parseSyslog(strings.TrimSpace(f.SyslogAddress))
	if err != nil || metrics == nil {
		return opened, err
	}
	return opened, errors.Join(metrics.Register(opened.Queues), metrics.Register(opened.LimitStoreErrors))
}

// storeTimeout is Kong's default for its Redis.
const storeTimeout = 2 * time.Second

func parseStore(text string) (store *filterspec.Redis, err error) {
	if text == "" {
		return store, err
	}
	// The parser's error would quote the password.
	malformed := errors.New("--rate-limit-store must look like redis://USER:PASSWORD@HOST:6379/0, with any special character of the password escaped")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" {
		return nil, malformed
	}
	store = &filterspec.Redis{
		Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), Username: u.User.Username(),
		Timeout: storeTimeout, TLS: u.Scheme == "rediss", Verify: true,
	}
	store.Password, _ = u.User.Password()
	store.Database, err = strconv.Atoi(cmp.Or(strings.Trim(u.Path, "/"), "0"))
	if err != nil {
		return nil, malformed
	}
	return store, readTopology(store, u.RawQuery)
}

// readTopology reads the query of --rate-limit-store.
func readTopology(store *filterspec.Redis, rawQuery string) error {
	malformed := errors.New("the query of --rate-limit-store takes cluster=true, or master_name=NAME with sentinel_password=PASSWORD, and then addr=HOST:PORT for each further server")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return malformed
	}
	for name, values := range query {
		switch {
		case name == "cluster" && values[0] == "true":
			store.Cluster = true
		case name == "master_name":
			store.SentinelMaster = values[0]
		case name == "sentinel_password":
			store.SentinelPassword = values[0]
		case name == "addr" && !slices.ContainsFunc(values, lacksPort):
			store.OtherAddresses = strings.Join(values, " ")
		default:
			return malformed
		}
	}
	usesSentinel := store.SentinelMaster != ""
	if len(query) > 0 && store.Cluster == usesSentinel {
		return malformed
	}
	if store.Cluster && store.Database != 0 {
		return errors.New("a Redis Cluster has only database 0; remove the number from --rate-limit-store")
	}
	return nil
}

func lacksPort(address string) bool {
	_, port, _ := net.SplitHostPort(address)
	return port == ""
}

func parseSyslog(text string) (server *url.URL, err error) {
	if text == "" {
		return server, err
	}
	server, err = url.Parse(text)
	if err == nil {
		namesPort := (server.Scheme == "udp" || server.Scheme == "tcp") && server.Port() != ""
		namesFile := server.Scheme == "unixgram" && server.Path != ""
		if namesPort || namesFile {
			return server, nil
		}
	}
	return nil, fmt.Errorf("--syslog-address is %q, but must look like udp://HOST:514, tcp://HOST:514 or unixgram:///PATH", text)
}
