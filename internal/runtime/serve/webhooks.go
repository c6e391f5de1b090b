package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Webhooks says how a manager's webhook server is set up.
type Webhooks struct {
	Enabled bool
	Address string
	// CertDir holds the certificate and key, which are reloaded when they change.
	// Empty is where controller-runtime looks, and so where existing charts mount them.
	CertDir, CertName, KeyName string
}

// FlagSet is what the flag and pflag packages' sets have in common.
type FlagSet interface {
	BoolVar(value *bool, name string, standard bool, usage string)
	StringVar(value *string, name, standard, usage string)
}

// BindFlags adds the flags that fill w.
func (w *Webhooks) BindFlags(fs FlagSet) {
	fs.BoolVar(&w.Enabled, "enable-webhooks", true, "Serve the running suites' webhooks. One that fails open, such as that for Ingresses, also needs --webhook-cert-path.")
	fs.StringVar(&w.Address, "webhook-bind-address", ":9443", "Address for the webhooks.")
	fs.StringVar(&w.CertDir, "webhook-cert-path", "", "Folder with the webhooks' certificate and key, reloaded when they change.")
	fs.StringVar(&w.CertName, "webhook-cert-name", "tls.crt", "Name of the certificate in that folder.")
	fs.StringVar(&w.KeyName, "webhook-cert-key", "tls.key", "Name of the key in that folder.")
}

// NewServer returns the server for [suite.Runtime.NewManager], and the address that it will bind.
// The server is nil if there are no webhook rows, or if all may fail open and no certificate is named.
func (w *Webhooks) NewServer(hooks []suite.Webhook) (server webhook.Server, address string, err error) {
	if !w.Enabled || IsOff(w.Address) || !slices.ContainsFunc(hooks, func(hook suite.Webhook) bool { return w.CertDir != "" || !hook.FailOpen }) {
		return nil, "", nil
	}
	dir := cmp.Or(w.CertDir, filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs"))
	certName, keyName := cmp.Or(w.CertName, "tls.crt"), cmp.Or(w.KeyName, "tls.key")
	if _, err := tls.LoadX509KeyPair(filepath.Join(dir, certName), filepath.Join(dir, keyName)); err != nil {
		return nil, "", fmt.Errorf("the webhooks have no certificate: %w; set --webhook-cert-path, or --enable-webhooks=false", err)
	}
	// The server takes port 0 for its default, and reports a taken port only after the start.
	trial, err := new(net.ListenConfig).Listen(context.Background(), "tcp", w.Address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; set another --webhook-bind-address, or --enable-webhooks=false", err)
	}
	defer trial.Close()
	host, _, _ := net.SplitHostPort(w.Address) // It has just been bound.
	bound, _ := trial.Addr().(*net.TCPAddr)
	return webhook.NewServer(webhook.Options{
		Host: host, Port: bound.Port, CertDir: dir, CertName: certName, KeyName: keyName,
		// Without HTTP/2, a client cannot flood the server with streams that it resets.
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.MinVersion, c.NextProtos = tls.VersionTLS12, []string{"http/1.1"} }},
	}), bound.String(), nil
}
