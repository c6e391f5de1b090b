// Package kong tests Kong's kinds and annotations end to end, on both data planes.
package kong

import (
	"fmt"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

var ownCRDs = controlplane.RepoPath("config/crd", kongv1.GroupName)

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{CRDs: []string{ownCRDs}}) }

func start(e *harness.Env, flags ...string) *harness.Manager {
	e.T.Helper()
	return e.StartManager(append([]string{"--suites=ingress,kong", "--ingress-class=kong,signalbox", "--listener-host=127.0.0.1"}, flags...)...)
}

// annotate takes konghq.com/ annotations as name=value.
func annotate[O client.Object](object O, annotations ...string) O {
	all := map[string]string{}
	for _, annotation := range annotations {
		name, value, _ := strings.Cut(annotation, "=")
		if !strings.Contains(name, "/") {
			name = "konghq.com/" + name
		}
		all[name] = value
	}
	object.SetAnnotations(all)
	return object
}

// ingress is of the class kong, for the host name.test. A path that starts with /~ is an expression.
func ingress(name, path, service string, annotations ...string) *networkingv1.Ingress {
	object := annotate(harness.Ingress(name, strings.Split(name, "-")[0]+".test", path, service), annotations...)
	object.Spec.IngressClassName = new("kong")
	if strings.HasPrefix(path, "/~") {
		object.Spec.Rules[0].HTTP.Paths[0].PathType = new(networkingv1.PathTypeImplementationSpecific)
	}
	return object
}

func plugin(name, kind, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: configuration.konghq.com/v1, kind: KongPlugin, metadata: {name: %s}, plugin: %s, %s}\n", name, kind, rest)
}

func consumer(name, plugins string, credentials ...string) string {
	return fmt.Sprintf("---\n{apiVersion: configuration.konghq.com/v1, kind: KongConsumer, username: %s, credentials: [%s],"+
		" metadata: {name: %[1]s, annotations: {kubernetes.io/ingress.class: kong, konghq.com/plugins: %[3]q}}}\n", name, strings.Join(credentials, ", "), plugins)
}

// secret is a credential if it has a type.
func secret(name, credentialType, data string) string {
	labels := ""
	if credentialType != "" {
		labels = "konghq.com/credential: " + credentialType
	}
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {%s}}, stringData: {%s}}\n", name, labels, data)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func awaitProgrammed(e *harness.Env, name, reason string) *kongv1.KongConsumer {
	e.T.Helper()
	object := &kongv1.KongConsumer{ObjectMeta: named(name)}
	e.AwaitObject(object, func() error {
		condition := meta.FindStatusCondition(object.Status.Conditions, "Programmed")
		return harness.Want(condition != nil && condition.Reason == reason, "the condition is %v", condition)
	})
	return object
}
