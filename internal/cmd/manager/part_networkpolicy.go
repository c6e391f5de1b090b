package manager

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/suites/networkpolicy"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// installNamespace is where config/ puts the proxy.
const installNamespace = "signalbox-system"

type networkPolicyPart struct {
	settings networkpolicy.Settings
	labels   string
}

func (p *networkPolicyPart) bindFlags(o *options) {
	fs := o.group("Network policies")
	fs.StringVar(&p.settings.ProxyNamespace, "network-policy-proxy-namespace", "", "Namespace of the proxy's pods, which a service with an ingress admits. Empty is the runtime namespace.")
	fs.StringVar(&p.labels, "network-policy-proxy-labels", "app.kubernetes.io/name=signalbox,app.kubernetes.io/component=proxy", "Labels of those pods.")
}

func (p *networkPolicyPart) prepare(w *wiring) (err error) {
	if given := p.settings.ProxyNamespace; given != "" && len(validation.IsDNS1123Label(given)) > 0 {
		return fmt.Errorf("--network-policy-proxy-namespace: %q is not a namespace's name", given)
	}
	p.settings.ProxyNamespace = cmp.Or(p.settings.ProxyNamespace, w.runtimeNamespace, installNamespace)
	// No labels would admit the whole namespace.
	if p.settings.ProxyLabels, err = labels.ConvertSelectorToLabelsMap(p.labels); err != nil || len(p.settings.ProxyLabels) == 0 {
		return fmt.Errorf("--network-policy-proxy-labels: %q is not a list of labels; write key=value,key=value", p.labels)
	}
	return nil
}

func (p *networkPolicyPart) provide(w *wiring) error {
	suite.Provide(w.rt, p.settings)
	return nil
}
