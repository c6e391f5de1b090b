// Package v1 is the part of cert-manager's API that Signalbox reads. cert-manager installs the CRDs.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GroupName is the API group.
const GroupName = "cert-manager.io"

// +kubebuilder:object:root=true

// Certificate asks an issuer for a certificate.
type Certificate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              CertificateSpec `json:"spec,omitempty"`
}

// CertificateSpec names the hosts and the issuer.
type CertificateSpec struct {
	CommonName string          `json:"commonName,omitempty"`
	DNSNames   []string        `json:"dnsNames,omitempty"`
	IssuerRef  IssuerReference `json:"issuerRef,omitempty"`
}

// IssuerReference names an Issuer, unless Kind or Group says otherwise.
type IssuerReference struct {
	Name  string `json:"name,omitempty"`
	Kind  string `json:"kind,omitempty"`
	Group string `json:"group,omitempty"`
}

// +kubebuilder:object:root=true

// Issuer signs the Certificates of its namespace.
type Issuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              IssuerSpec `json:"spec,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster

// ClusterIssuer signs the Certificates of every namespace.
type ClusterIssuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              IssuerSpec `json:"spec,omitempty"`
}

// IssuerSpec has no solvers unless the issuer uses ACME.
type IssuerSpec struct {
	ACME ACMEIssuer `json:"acme,omitempty"`
}

// ACMEIssuer lists the ways to prove that a host is one's own.
type ACMEIssuer struct {
	Solvers []Solver `json:"solvers,omitempty"`
}

// Solver answers the challenges of the hosts that it selects.
type Solver struct {
	Selector SolverSelector `json:"selector,omitempty"`
	HTTP01   *HTTP01Solver  `json:"http01,omitempty"`
}

// SolverSelector selects every host if it is empty.
type SolverSelector struct {
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	DNSNames    []string          `json:"dnsNames,omitempty"`
	DNSZones    []string          `json:"dnsZones,omitempty"`
}

// HTTP01Solver has no Ingress if it uses an HTTPRoute.
type HTTP01Solver struct {
	Ingress *IngressSolver `json:"ingress,omitempty"`
}

// IngressSolver makes an Ingress of a class, or edits the one with that Name.
type IngressSolver struct {
	IngressClassName string `json:"ingressClassName,omitempty"`
	Class            string `json:"class,omitempty"`
	Name             string `json:"name,omitempty"`
}

// UnmarshalJSON keeps a strict decoder from reporting the fields that this package leaves out.
func (c *Certificate) UnmarshalJSON(text []byte) error {
	type plain Certificate
	return json.Unmarshal(text, (*plain)(c))
}

// UnmarshalJSON is as for a [Certificate].
func (i *Issuer) UnmarshalJSON(text []byte) error {
	type plain Issuer
	return json.Unmarshal(text, (*plain)(i))
}

// UnmarshalJSON is as for a [Certificate].
func (i *ClusterIssuer) UnmarshalJSON(text []byte) error {
	type plain ClusterIssuer
	return json.Unmarshal(text, (*plain)(i))
}

// +kubebuilder:object:root=true

// CertificateList is a list of them.
type CertificateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Certificate `json:"items"`
}

// +kubebuilder:object:root=true

// IssuerList is a list of them.
type IssuerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Issuer `json:"items"`
}

// +kubebuilder:object:root=true

// ClusterIssuerList is a list of them.
type ClusterIssuerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterIssuer `json:"items"`
}
