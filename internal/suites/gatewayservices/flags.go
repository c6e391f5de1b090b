package gatewayservices

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags are the suite's flags. They also say where the gateway suite finds its Services.
type Flags struct {
	layout        layout.Settings
	services      Settings
	ports, labels string
	sharing       tenancy.Trusted
}

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs := o.Group("Gateway API")
	fs.StringVar(&f.ports, "gateway-ports", "20000-29999", "Range of the proxy's ports that gateway-services hands out to Gateways' listeners.")
	fs.StringVar((*string)(&f.services.Type), "gateway-service-type", string(corev1.ServiceTypeLoadBalancer), "Type of each Gateway's Service: LoadBalancer or ClusterIP.")
	fs.Var(&f.sharing, "share-address-with", "Namespaces whose Gateways may share the address and ports of the Ingresses; * for all.")
	fs.StringVar(&f.labels, "gateway-proxy-labels", "app.kubernetes.io/name=signalbox,app.kubernetes.io/component=proxy", "Labels of the proxy's pods, which those Services select.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) (err error) {
	from, to, _ := strings.Cut(f.ports, "-")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return fmt.Errorf("--gateway-ports: %q is not a range of ports; write it like 20000-29999", f.ports)
	}
	f.services.FirstPort, f.services.LastPort = int32(first), int32(last)
	if !slices.Contains([]corev1.ServiceType{corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeClusterIP}, f.services.Type) {
		return fmt.Errorf("--gateway-service-type: %q is not supported; use LoadBalancer or ClusterIP", f.services.Type)
	}
	f.services.ProxyLabels, err = labels.ConvertSelectorToLabelsMap(f.labels)
	if err != nil || len(f.services.ProxyLabels) == 0 {
		return fmt.Errorf("--gateway-proxy-labels: %q is not a list of labels; write key=value,key=value", f.labels)
	}
	f.services.ClusterDomain, f.services.Watched = o.ClusterDomain, o.Runtime.Namespaces
	f.layout = layout.Settings{Installation: o.Installation, Namespace: cmp.Or(o.RuntimeNamespace, setup.InstallNamespace), Offline: o.Offline, Sharing: f.sharing}
	if o.Runs("gateway") || o.Runs("gateway-services") {
		o.AlsoWatch(o.RuntimeNamespace, setup.Service, schema.GroupKind{Group: v1alpha1.GroupName, Kind: v1alpha1.GatewayParametersKind})
	}
	return nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, _ *setup.Options) error {
	rt.Store.InUseFinalizers = append(rt.Store.InUseFinalizers, inUseFinalizer)
	suite.Provide(rt, f.layout)
	suite.Provide(rt, f.services)
	return nil
}
