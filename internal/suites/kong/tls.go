package kong

import (
	"errors"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const refusedTraffic = "its traffic is refused"

// readTLS returns nil unless the Service's protocol is secure.
func (in AnnotationInputs) readTLS(a *annotations, secure bool) *routing.BackendTLS {
	written := a.get("tls-verify")
	verify, ok := parseFlag(written)
	if written != "" && !ok {
		a.refuse("tls-verify", written, `"true" or "false"`)
	}
	client := a.get("client-cert")
	authorities := authoritiesOf{a.owner.Namespace, a.get("ca-certificates-secrets"), a.get("ca-certificates-configmaps")}
	if !secure {
		for _, name := range []string{"tls-verify", "client-cert", "ca-certificates-secrets", "ca-certificates-configmaps"} {
			if a.get(name) != "" && (verify || name != "tls-verify") {
				a.findings.Add(report.Warnf(ReasonSettingIgnored, a.field(name), "the Service is spoken to in plain text, so this is ignored").
					Fix("set %sprotocol to https, grpcs or tls", prefix))
			}
		}
		return nil
	}

	settings := &routing.BackendTLS{Verify: verify, MaxDepth: a.number("tls-verify-depth", 0, 64)}
	if client != "" {
		var err error
		settings.Client, err = in.Certs.KeyPair(a.owner.Namespace, client)
		if err != nil {
			a.close(certs.Explain(err, a.owner.Namespace, client, a.field("client-cert"), refusedTraffic))
		}
	}
	switch {
	case authorities.secrets == "" && authorities.configMaps == "":
	case !verify:
		a.findings.Add(report.Warnf(ReasonSettingIgnored, a.field("tls-verify"), "CA certificates are named, but the Service's certificate is not checked").Fix(`set it to "true"`))
	default:
		loaded := read.Shared(in.Certs.Memo, authorities, in, loadAuthorities)
		settings.Roots = loaded.roots
		if loaded.roots == nil {
			loaded.fault.Field = a.field(loaded.fault.Field)
			a.close(loaded.fault)
		}
	}
	return settings
}

type (
	authoritiesOf     struct{ namespace, secrets, configMaps string }
	loadedAuthorities struct {
		roots *routing.Authorities
		// fault has the annotation's short name as its Field.
		fault report.Finding
	}
)

func loadAuthorities(key authoritiesOf, in AnnotationInputs) loadedAuthorities {
	var bundles [][]byte
	add := func(cert, caCert []byte) error {
		if len(cert) == 0 {
			cert = caCert
		}
		if _, err := certs.ParseAuthorities(cert); err != nil {
			return errors.New("has no usable PEM certificate under cert or ca.crt")
		}
		bundles = append(bundles, cert)
		return nil
	}
	for _, name := range split(key.secrets, ",") {
		secret, err := in.Certs.Secrets.Get(key.namespace, name)
		if err == nil {
			err = add(secret.Data["cert"], secret.Data["ca.crt"])
		}
		if err != nil {
			return loadedAuthorities{fault: certs.Explain(err, key.namespace, name, "ca-certificates-secrets", refusedTraffic)}
		}
	}
	for _, name := range split(key.configMaps, ",") {
		what := "ConfigMap " + key.namespace + "/" + name
		field := "ca-certificates-configmaps"
		configMap, err := in.ConfigMaps.Get(key.namespace, name)
		if err != nil {
			return loadedAuthorities{fault: unreadable(err, what, field, refusedTraffic)}
		}
		if err := add([]byte(configMap.Data["cert"]), []byte(configMap.Data["ca.crt"])); err != nil {
			return loadedAuthorities{fault: report.Refusef(certs.ReasonInvalidCertificate, field, "%s %v, so %s", what, err, refusedTraffic).Fix("replace its content")}
		}
	}
	roots, _ := certs.ParseAuthorities(bundles...) // Each has been parsed alone.
	return loadedAuthorities{roots: roots}
}
