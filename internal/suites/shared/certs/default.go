package certs

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Settings names the certificate for clients that ask for no known host.
type Settings struct{ Default types.NamespacedName }

// DefaultInputs is what Default reads.
type DefaultInputs struct {
	Settings Settings
	Certs    Inputs
}

// Default serves the default certificate, if one is set.
func Default(in DefaultInputs) *routing.Config {
	config, secret := &routing.Config{}, in.Settings.Default
	if secret.Name == "" {
		return config
	}
	pair, err := in.Certs.KeyPair(secret.Namespace, secret.Name)
	if err != nil {
		config.Findings.Add(Explain(err, secret.Namespace, secret.Name, "--default-certificate", "a self-signed certificate is the default"))
		return config
	}
	config.Certificates = []routing.Certificate{{KeyPair: pair}}
	return config
}
