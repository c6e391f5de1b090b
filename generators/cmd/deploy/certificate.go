package main

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// certificateVolume is the generated Deployment's name for the Secret.
	certificateVolume = "webhook-certificate"
	// injectAnnotation is on the generated objects that need the CA.
	injectAnnotation = "cert-manager.io/inject-ca-from"
	bundleKey        = "ca.crt"

	year        = 365 * 24 * time.Hour
	lifetime    = 10 * year
	renewBefore = 5 * year
)

// provideCertificate puts the CA into the webhooks' configurations, and returns the Secret to apply. It leaves
// both to cert-manager if the manifests have a Certificate. isFirst is true if the cluster has no such Secret yet.
func provideCertificate(ctx context.Context, all objects) (toApply objects, isFirst bool, err error) {
	secret := secretOf(all)
	if secret == nil {
		return nil, false, nil
	}
	var text bytes.Buffer
	if err := kubectl(ctx, nil, &text, "get", "secret", secret.Name, "--namespace="+secret.Namespace, "--ignore-not-found", "--output=json"); err != nil {
		return nil, false, err
	}
	isFirst = text.Len() == 0
	if len(all.ofKind("Certificate")) > 0 {
		return nil, isFirst, nil
	}
	var stored corev1.Secret
	if !isFirst {
		if err := json.Unmarshal(text.Bytes(), &stored); err != nil {
			return nil, false, err
		}
	}

	configs := clientConfigs(all)
	secret.Data, err = renew(stored.Data, hostsOf(configs), time.Now())
	if err != nil {
		return nil, false, fmt.Errorf("making the webhooks' certificate: %w", err)
	}
	for _, config := range configs {
		config["caBundle"] = base64.StdEncoding.EncodeToString(secret.Data[bundleKey])
	}
	// A cert-manager in the cluster would look for a Certificate that is not there.
	for _, object := range all {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", injectAnnotation)
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(secret)
	return objects{{Object: fields}}, isFirst, err
}

// secretOf returns the Secret that the operator mounts, with no data, or nil if it has no webhooks.
func secretOf(all objects) *corev1.Secret {
	for _, deployment := range all.ofKind("Deployment") {
		for _, volume := range items(deployment.Object, "spec", "template", "spec", "volumes") {
			name, _, _ := unstructured.NestedString(volume, "secret", "secretName")
			if volume["name"] == certificateVolume && name != "" {
				return &corev1.Secret{
					TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
					ObjectMeta: metav1.ObjectMeta{Namespace: deployment.GetNamespace(), Name: name},
					Type:       corev1.SecretTypeTLS,
				}
			}
		}
	}
	return nil
}

// clientConfigs returns the places where the API server is told how to call the operator.
func clientConfigs(all objects) (configs []map[string]any) {
	for _, object := range all {
		if object.GetAnnotations()[injectAnnotation] == "" {
			continue
		}
		conversion, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "conversion", "webhook", "clientConfig")
		found := []any{conversion}
		for _, webhook := range items(object.Object, "webhooks") {
			found = append(found, webhook["clientConfig"])
		}
		for _, one := range found {
			if config, ok := one.(map[string]any); ok && config["service"] != nil {
				configs = append(configs, config)
			}
		}
	}
	return configs
}

func hostsOf(configs []map[string]any) (hosts []string) {
	for _, config := range configs {
		service, _ := config["service"].(map[string]any)
		hosts = append(hosts, fmt.Sprintf("%s.%s.svc", service["name"], service["namespace"]))
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// renew returns a Secret's data as it is, if its certificate will serve the hosts for long enough.
func renew(data map[string][]byte, hosts []string, now time.Time) (map[string][]byte, error) {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err == nil && len(data[bundleKey]) > 0 && now.Add(renewBefore).Before(pair.Leaf.NotAfter) {
		lacks := func(host string) bool { return pair.Leaf.VerifyHostname(host) != nil }
		if !slices.ContainsFunc(hosts, lacks) {
			return data, nil
		}
	}

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "webhooks"},
		DNSNames:    hosts,
		NotBefore:   now.Add(-time.Hour), // Clocks differ.
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return map[string][]byte{
		corev1.TLSCertKey:       certificatePEM,
		corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}),
		// Pods present the old certificate until the kubelet gives them the new.
		bundleKey: slices.Concat(certificatePEM, data[bundleKey]),
	}, nil
}
