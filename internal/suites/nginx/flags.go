package nginx

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags are those that ingress-nginx's controller has too.
type Flags struct{ settings Settings }

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs := o.Group("ingress-nginx")
	f.settings.ConfigMap = StandardConfigMap
	fs.Var((*setup.ObjectFlag)(&f.settings.ConfigMap), "configmap", "ConfigMap with ingress-nginx's settings, for its classes. Once this is set, it must exist. Empty is none.")
	fs.Var((*setup.ObjectFlag)(&f.settings.TCPServices), "tcp-services-configmap", "ConfigMap that maps TCP ports to Services.")
	fs.Var((*setup.ObjectFlag)(&f.settings.UDPServices), "udp-services-configmap", "ConfigMap that maps UDP ports to Services.")
	fs.Var((*setup.ObjectFlag)(&f.settings.DefaultBackend), "default-backend-service", "Service for requests that no rule matches, and for custom-http-errors.")
	fs.StringVar(&f.settings.HealthCheckPath, "health-check-path", "/healthz", "Path that answers 200 for unknown hosts, if a class of ingress-nginx's is served. Empty is none.")
	fs.BoolVar(&f.settings.Passthrough, "enable-ssl-passthrough", false, "Allow the ssl-passthrough annotation.")
	fs.BoolVar(&f.settings.NoCatchAll, "disable-catch-all", false, "Refuse the Ingresses that have a defaultBackend.")
	fs.BoolVar(&f.settings.NoExternalName, "disable-svc-external-name", false, "Refuse the rules of Ingresses that lead to an ExternalName Service.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) error {
	s := &f.settings
	configMapKind := schema.GroupKind{Kind: "ConfigMap"}
	if s.HealthCheckPath != "" && !strings.HasPrefix(s.HealthCheckPath, "/") {
		return fmt.Errorf("--health-check-path: %q is not a path; start it with a slash", s.HealthCheckPath)
	}
	s.Named = o.FlagSet.Changed("configmap") && s.ConfigMap.Name != ""
	s.Trusted = o.Trusted
	s.LastSeen = &LastSeen{}
	if s.Named || o.Routing.Class.MayServe(routing.Nginx) {
		o.AlsoWatch(s.ConfigMap.Namespace, configMapKind)
	}
	o.AlsoWatch(s.TCPServices.Namespace, configMapKind)
	o.AlsoWatch(s.UDPServices.Namespace, configMapKind)
	o.AlsoWatch(s.DefaultBackend.Namespace, setup.Service, setup.EndpointSlice)
	o.Model.OnServer = func(server *routing.Server) { s.LastSeen.Set(server.Source) }
	return nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, o *setup.Options) error {
	if o.LeaderElect && !f.settings.Named && o.Runs("ingress") {
		f.settings.LastSeen.KeepInLease(rt, types.NamespacedName{Namespace: o.RuntimeNamespace, Name: o.LeaseName + "-ingress-nginx"})
	}
	suite.Provide(rt, f.settings)
	return nil
}
