// Package v1alpha1 is the app config of Anthos's appconfig operator. Signalbox
// reads its services; the other fields are here so that existing manifests apply.
//
// +kubebuilder:object:generate=true
// +groupName=appconfigmgr.cft.dev
package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:root=true
// +kubebuilder:resource:path=appenvconfigtemplatev2s

// AppEnvConfigTemplateV2 describes an application's services, and who may call each.
type AppEnvConfigTemplateV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec,omitempty"`
	Status            Status `json:"status,omitempty"`
}

// Spec is what the application asks for.
type Spec struct {
	Services []Service `json:"services,omitempty"`
	// Not used by Signalbox.
	AllowedEgress []Egress `json:"allowedEgress,omitempty"`
	// Not used by Signalbox.
	Auth *Auth `json:"auth,omitempty"`
	// Not used by Signalbox.
	Ingress *Ingress `json:"ingress,omitempty"`
}

// Status is empty.
type Status struct{}

// Service is one set of pods.
type Service struct {
	// Name becomes part of the NetworkPolicy's name.
	Name string `json:"name,omitempty"`
	// DeploymentApp is the app label of the pods to protect.
	DeploymentApp string `json:"deploymentApp,omitempty"`
	// DeploymentPort is the pods' port that clients may reach. Without it, they may reach all.
	DeploymentPort int32 `json:"deploymentPort,omitempty"`
	// DeploymentPortProtocol is TCP, which is the default, UDP or SCTP.
	DeploymentPortProtocol string `json:"deploymentPortProtocol,omitempty"`
	// AllowedClients may call the pods. With none, there is no policy.
	AllowedClients []Client `json:"allowedClients,omitempty"`
	// Ingress, if set, also admits the proxy's pods.
	Ingress *ServiceIngress `json:"ingress,omitempty"`
	// Not used by Signalbox.
	DeploymentVersion string `json:"deploymentVersion,omitempty"`
	// Not used by Signalbox.
	ServicePort int32 `json:"servicePort,omitempty"`
	// Not used by Signalbox.
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// Not used by Signalbox.
	DisableAuth bool `json:"disableAuth,omitempty"`
}

// Client is a set of pods that may call a service.
type Client struct {
	// Name is the pods' app label, as app or namespace/app.
	Name string `json:"name,omitempty"`
}

// ServiceIngress is where a service is published.
type ServiceIngress struct {
	Host string `json:"host,omitempty"`
	Path string `json:"path,omitempty"`
}

// Egress lists outside hosts.
type Egress struct {
	Type  string   `json:"type,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

// Auth is about tokens and cloud credentials.
type Auth struct {
	JWT       *JWT       `json:"jwt,omitempty"`
	GCPAccess *GCPAccess `json:"gcpAccess,omitempty"`
}

// JWT names a token issuer.
type JWT struct {
	Type   string            `json:"type,omitempty"`
	Params map[string]string `json:"params,omitempty"`
}

// GCPAccess says where cloud credentials come from.
type GCPAccess struct {
	AccessType string      `json:"accessType,omitempty"`
	SecretInfo *SecretInfo `json:"secretInfo,omitempty"`
	VaultInfo  *VaultInfo  `json:"vaultInfo,omitempty"`
}

// SecretInfo names a Secret.
type SecretInfo struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// VaultInfo names a role in Vault.
type VaultInfo struct {
	ServiceAccount string `json:"serviceAccount,omitempty"`
	Path           string `json:"path,omitempty"`
	Roleset        string `json:"roleset,omitempty"`
}

// Ingress is what the services' Ingresses share.
type Ingress struct {
	TLS TLS `json:"tls,omitempty"`
}

// TLS names certificates.
type TLS struct {
	CertSecrets []string `json:"certSecrets,omitempty"`
}

// +kubebuilder:object:root=true

// AppEnvConfigTemplateV2List is a list of them.
type AppEnvConfigTemplateV2List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AppEnvConfigTemplateV2 `json:"items"`
}
