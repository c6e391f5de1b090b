package gateway

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/grants"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonConfigMapNotFound is the reason of a finding about a CA bundle's ConfigMap that does not exist.
const ReasonConfigMapNotFound = "ConfigMapNotFound"

const (
	serviceKind   = "Service"
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
	bundleKey     = "ca.crt"
)

// ReferenceInputs is what following a reference to a certificate reads.
type ReferenceInputs struct {
	Grants     read.Reader[gatewayv1beta1.ReferenceGrant]
	ConfigMaps read.Reader[corev1.ConfigMap]
	Certs      certs.Inputs
}

// reference leads from a Gateway API object to another object, with the defaults applied.
type reference struct {
	from        layout.Key
	group, kind string
	types.NamespacedName
	field string
}

func refer(from layout.Key, field string, group gatewayv1.Group, kind gatewayv1.Kind, namespace *gatewayv1.Namespace, name gatewayv1.ObjectName) reference {
	return reference{from, string(group), string(kind), types.NamespacedName{Namespace: cmp.Or(string(ptr.Deref(namespace, "")), from.Namespace), Name: string(name)}, field}
}

func (r reference) is(kind string) bool { return r.group == "" && r.kind == kind }

func (r reference) kindName() string {
	if r.group == "" {
		return r.kind
	}
	return r.kind + "." + r.group
}

// forbidden checks for a ReferenceGrant. It is called before any read of the target, so that a status never tells whether it exists.
func (in ReferenceInputs) forbidden(ref reference) *fault {
	from := report.ID{Group: gatewayv1.GroupName, Kind: ref.from.Kind, Namespace: ref.from.Namespace}
	if allowed, _ := grants.Allow(in.Grants, from, report.ID{Group: ref.group, Kind: ref.kind, Namespace: ref.Namespace, Name: ref.Name}); allowed {
		return nil
	}
	return layout.Faultf(gatewayv1.RouteReasonRefNotPermitted, ref.field, "no ReferenceGrant lets %ss in namespace %s use %s %s",
		ref.from.Kind, ref.from.Namespace, ref.kindName(), ref.NamespacedName).Fix("add one in namespace %s", ref.Namespace)
}

// keyPair reads a certificate and its key. invalid is the condition's reason for any fault but a missing grant.
func (in ReferenceInputs) keyPair(from layout.Key, field string, spec gatewayv1.SecretObjectReference, invalid, consequence string) (*routing.KeyPair, *fault) {
	ref := refer(from, field, ptr.Deref(spec.Group, ""), ptr.Deref(spec.Kind, secretKind), spec.Namespace, spec.Name)
	if denied := in.forbidden(ref); denied != nil {
		return nil, denied
	}
	if !ref.is(secretKind) {
		return nil, layout.Faultf(invalid, field, "a certificate cannot come from the kind %s, so %s", ref.kindName(), consequence).Fix("name a Secret")
	}
	pair, err := in.Certs.KeyPair(ref.Namespace, ref.Name)
	if err != nil {
		return nil, &fault{Reason: invalid, Finding: certs.Explain(err, ref.Namespace, ref.Name, field, consequence)}
	}
	return pair, nil
}

func (in ReferenceInputs) clientCertificate(gateway *gatewayv1.Gateway) (*routing.KeyPair, *fault) {
	tls := gateway.Spec.TLS
	if tls == nil || tls.Backend == nil || tls.Backend.ClientCertificateRef == nil {
		return nil, nil
	}
	return in.keyPair(gatewayKey(gateway), "spec.tls.backend.clientCertificateRef", *tls.Backend.ClientCertificateRef,
		string(gatewayv1.GatewayReasonInvalidClientCertificateRef), "requests for backends with a BackendTLSPolicy fail")
}

// authorities joins the bundles that can be read, and is nil if none can.
// invalidKind is the condition's reason for a reference to another kind.
func (in ReferenceInputs) authorities(refs []reference, invalidKind string) (roots *routing.Authorities, faults []*fault) {
	var bundles [][]byte
	for _, ref := range refs {
		if bundle, broken := in.bundle(ref, invalidKind); broken != nil {
			faults = append(faults, broken)
		} else {
			bundles = append(bundles, bundle)
		}
	}
	if len(bundles) > 0 {
		roots, _ = certs.ParseAuthorities(bundles...) // Each has been parsed.
	}
	return roots, faults
}

func (in ReferenceInputs) bundle(ref reference, invalidKind string) ([]byte, *fault) {
	if !ref.is(configMapKind) && !ref.is(secretKind) {
		return nil, layout.Faultf(invalidKind, ref.field, "CA certificates cannot come from the kind %s", ref.kindName()).Fix("name a ConfigMap or a Secret")
	}
	if denied := in.forbidden(ref); denied != nil {
		return nil, denied
	}
	bundle, err := in.readBundle(ref)
	if err == nil {
		return bundle, nil
	}
	const invalid = gatewayv1.ListenerReasonInvalidCACertificateRef
	if !errors.Is(err, read.ErrNotFound) {
		return nil, layout.Faultf(invalid, ref.field, "%s %s %v", ref.kind, ref.NamespacedName, err).Fix("give it PEM certificates under the key %s", bundleKey)
	}
	absent := layout.Faultf(invalid, ref.field, "%s %s does not exist", ref.kind, ref.NamespacedName).Fix("create it, or correct the name")
	absent.Finding.Reason = ReasonConfigMapNotFound
	if ref.is(secretKind) {
		absent.Finding.Reason = certs.ReasonSecretNotFound
	}
	return nil, absent
}

func (in ReferenceInputs) readBundle(ref reference) (bundle []byte, err error) {
	if ref.is(secretKind) {
		secret, err := in.Certs.Secrets.Get(ref.Namespace, ref.Name)
		if err != nil {
			return nil, err
		}
		bundle = secret.Data[bundleKey]
	} else {
		configMap, err := in.ConfigMaps.Get(ref.Namespace, ref.Name)
		if err != nil {
			return nil, err
		}
		bundle = configMap.BinaryData[bundleKey]
		if bundle == nil {
			bundle = []byte(configMap.Data[bundleKey])
		}
	}
	_, err = certs.ParseAuthorities(bundle)
	return bundle, err
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
