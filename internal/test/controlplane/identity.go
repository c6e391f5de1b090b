package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Role is a set of rules, granted in one namespace or, with none, in the whole cluster.
type Role struct {
	Namespace string
	Rules     []rbacv1.PolicyRule
}

// GeneratedRole reads config/rbac/<name>/role.yaml. The name is a suite's, or
// that of a group of grants such as "leader-election".
func GeneratedRole(name string) (Role, error) {
	text, err := os.ReadFile(RepoPath("config/rbac", name, "role.yaml"))
	if err != nil {
		return Role{}, fmt.Errorf("reading the generated role of %q: %w", name, err)
	}
	var role rbacv1.ClusterRole
	err = yaml.UnmarshalStrict(text, &role)
	return Role{Rules: role.Rules}, err
}

// SuiteConfig returns the credentials of a new service account that has the suites' generated roles and no others.
func (c *ControlPlane) SuiteConfig(ctx context.Context, suites ...string) (*rest.Config, error) {
	roles := make([]Role, len(suites))
	for i, suite := range suites {
		var err error
		roles[i], err = GeneratedRole(suite)
		if err != nil {
			return nil, err
		}
	}
	return c.RoleConfig(ctx, roles...)
}

// RoleConfig returns the credentials of a new service account that has these roles and no others.
func (c *ControlPlane) RoleConfig(ctx context.Context, roles ...Role) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "signalbox-"}}
	if err := c.Client.Create(ctx, account); err != nil {
		return nil, err
	}
	for i, role := range roles {
		if err := c.bind(ctx, account, fmt.Sprintf("%s-%d", account.Name, i), role); err != nil {
			return nil, err
		}
	}
	return c.ServiceAccountConfig(ctx, account.Namespace, account.Name)
}

func (c *ControlPlane) bind(ctx context.Context, account *corev1.ServiceAccount, name string, role Role) error {
	if len(role.Rules) == 0 {
		return nil
	}
	if err := c.Client.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: role.Rules}); err != nil {
		return err
	}
	meta := metav1.ObjectMeta{Namespace: role.Namespace, Name: name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
	var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
	if role.Namespace != "" {
		binding = &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
	}
	if err := c.Client.Create(ctx, binding); err != nil {
		return err
	}
	return c.AwaitRole(ctx, account.Namespace, account.Name, role)
}

// AwaitRole waits until the authorizer, which reads from a cache, allows a service account each rule of a role.
func (c *ControlPlane) AwaitRole(ctx context.Context, namespace, account string, role Role) error {
	for _, rule := range role.Rules {
		spec := authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + namespace + ":" + account}
		if len(rule.Resources) == 0 {
			spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Path: rule.NonResourceURLs[0], Verb: rule.Verbs[0]}
		} else {
			resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
			spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Namespace: role.Namespace, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource, Verb: rule.Verbs[0],
			}
			if len(rule.ResourceNames) > 0 {
				spec.ResourceAttributes.Name = rule.ResourceNames[0]
			}
		}
		err := poll(ctx, fmt.Sprintf("%s to be granted %s", account, rule.String()), func(ctx context.Context) error {
			review := &authorizationv1.SubjectAccessReview{Spec: spec}
			if err := c.Client.Create(ctx, review); err != nil || review.Status.Allowed {
				return err
			}
			return errors.New("not allowed")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ServiceAccountConfig returns credentials that hold a token of an existing service account.
// As in a pod, they set no rate limit of their own.
func (c *ControlPlane) ServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	const month = 30 * 24 * 60 * 60
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(month))}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if err := c.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	return &rest.Config{
		Host:            c.Config.Host,
		BearerToken:     request.Status.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.Config.CAData},
	}, nil
}

// WriteKubeconfig writes credentials to a file that lasts until Stop, and returns its path.
func (c *ControlPlane) WriteKubeconfig(config *rest.Config) (string, error) {
	const name = "signalbox-local"
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			name: {Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData},
		},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(c.supervisor.dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(text)
	return file.Name(), errors.Join(err, file.Close())
}
