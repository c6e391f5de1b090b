package manager

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/webhook"
)

// webhooksPart is the server for the admission webhooks of every suite.
type webhooksPart struct {
	enabled                bool
	address                string
	dir, certFile, keyFile string
	mux                    webhook.Mux
}

func (p *webhooksPart) bindFlags(o *options) {
	fs := o.group("Admission webhooks")
	fs.BoolVar(&p.enabled, "enable-webhooks", true, "Serve the running suites' webhooks. The one that warns about Ingresses also needs --webhook-cert-path.")
	fs.StringVar(&p.address, "webhook-bind-address", ":9443", "Address for the webhooks.")
	fs.StringVar(&p.dir, "webhook-cert-path", "", "Folder with the webhooks' certificate and key, reloaded when they change.")
	fs.StringVar(&p.certFile, "webhook-cert-name", "tls.crt", "Name of the certificate in that folder.")
	fs.StringVar(&p.keyFile, "webhook-cert-key", "tls.key", "Name of the key in that folder.")
}

func (*webhooksPart) prepare(*wiring) error { return nil }

func (p *webhooksPart) provide(w *wiring) error {
	if p.enabled && !w.offline {
		suite.Provide(w.rt, &p.mux)
	}
	return nil
}

// listen binds before the health probes are served, so a ready replica always answers its webhooks.
func (p *webhooksPart) listen(m *Manager) (bound string, err error) {
	if !p.mux.Used() || p.dir == "" && !p.mux.Required() {
		return "", nil
	}
	// Where controller-runtime looks, and so where existing charts mount them.
	dir := cmp.Or(p.dir, filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs"))
	security, err := m.reloadingTLS(filepath.Join(dir, p.certFile), filepath.Join(dir, p.keyFile))
	if err != nil {
		return "", fmt.Errorf("the webhooks have no certificate: %w; set --webhook-cert-path, or --enable-webhooks=false", err)
	}
	return m.bind("--webhook-bind-address", p.address, &p.mux, security)
}

func (m *Manager) reloadingTLS(certFile, keyFile string) (*tls.Config, error) {
	watcher, err := certwatcher.New(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	m.rt.Go(watcher.Start)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: watcher.GetCertificate}, nil
}
