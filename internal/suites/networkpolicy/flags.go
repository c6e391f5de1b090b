package networkpolicy

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags are the suite's flags.
type Flags struct {
	settings Settings
	labels   string
}

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs := o.Group("Network policies")
	fs.StringVar(&f.settings.ProxyNamespace, "network-policy-proxy-namespace", "", "Namespace of the proxy's pods, which a service with an ingress admits. Empty is the runtime namespace.")
	fs.StringVar(&f.labels, "network-policy-proxy-labels", "app.kubernetes.io/name=signalbox,app.kubernetes.io/component=proxy", "Labels of those pods.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) (err error) {
	if given := f.settings.ProxyNamespace; given != "" && len(validation.IsDNS1123Label(given)) > 0 {
		return fmt.Errorf("--network-policy-proxy-namespace: %q is not a namespace's name", given)
	}
	f.settings.ProxyNamespace = cmp.Or(f.settings.ProxyNamespace, o.RuntimeNamespace, setup.InstallNamespace)
	// No labels would admit the whole namespace.
	f.settings.ProxyLabels, err = labels.ConvertSelectorToLabelsMap(f.labels)
	if err != nil || len(f.settings.ProxyLabels) == 0 {
		return fmt.Errorf("--network-policy-proxy-labels: %q is not a list of labels; write key=value,key=value", f.labels)
	}
	return nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, _ *setup.Options) error {
	suite.Provide(rt, f.settings)
	return nil
}
