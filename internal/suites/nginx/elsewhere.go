package nginx

import (
	"errors"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// refuseMisplacedGuards closes the routes whose author or administrator counts on a guard that would not be carried out.
func (in Inputs) refuseMisplacedGuards(d *draft.Draft) {
	reportForeignGuards(d)
	refuseGuardsOnServices(d)
	if d.Class == "" || in.Settings.ConfigMap.Name == "" {
		return
	}
	if finding := read.Shared(in.Certs.Memo, classKey{d.Class}, in, unappliedConfigMap); finding != nil {
		d.Close(*finding)
	}
}

// reportForeignGuards deals with the guards of other controllers.
func reportForeignGuards(d *draft.Draft) {
	var keys []string
	for key, value := range d.Annotations {
		prefix, name, found := strings.Cut(key, "/")
		isGuard := found && misplaced.SoundsLikeGuard(name) && !misplaced.SwitchedOff(value)
		if !isGuard || prefix == "konghq.com" {
			continue
		}
		_, misspelt := annotation.CutWrongPrefix(key, d.Policy.Dialect)
		_, saidAgain := d.Annotations[Prefix+name]
		if !misspelt && !saidAgain {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	const remedy = "say it with the annotations of ingress-nginx or Kong, or remove it"
	for _, key := range keys {
		field := report.AnnotationField(key)
		_, name, _ := strings.Cut(key, "/")
		// In the classes of ingress-nginx and Kong it guarded nothing before either, so serving the routes opens nothing.
		if d.Policy.Dialect == routing.Standard && misplaced.SoundsLikeAccessRule(name) {
			d.Close(report.Refusef(misplaced.ReasonMisplacedGuard, field, "this guard is for another controller, so %s", reason.RoutesClosed).Fix(remedy))
		} else {
			d.Config.Findings.Add(report.Warnf(reason.UnsupportedAnnotation, field, "this guard is for another controller, so it guards nothing here").Fix(remedy))
		}
	}
}

func refuseGuardsOnServices(d *draft.Draft) {
	for i := range d.Rules {
		rule := &d.Rules[i]
		if rule.Service == nil {
			continue
		}
		key := misplaced.NginxGuard(rule.Service.Annotations)
		// Charts often put one set of annotations on all their objects.
		if _, alsoOnIngress := d.Annotations[key]; key == "" || alsoOnIngress {
			continue
		}
		service := report.ID{Kind: "Service", Namespace: rule.Service.Namespace, Name: rule.Service.Name}
		finding := misplaced.OnOther(service, rule.Service.Annotations, rule.Ref.Field)
		d.Config.Findings.Add(*finding)
		rule.Close(*finding)
	}
}

type classKey struct{ name string }

// unappliedConfigMap returns nil unless a ConfigMap has guards that were meant for the class, and that its routes would not get.
func unappliedConfigMap(key classKey, in Inputs) *report.Finding {
	object, _ := in.Class.Classes.Get("", key.name) // A class needs no object.
	dialect := in.Class.Named(key.name).Dialect
	followsConfigMap := dialect == routing.Nginx
	isForeign := object != nil && dialect == routing.Standard && !strings.HasPrefix(object.Spec.Controller, class.Controller)

	own, hasOwn := configMapOfRelease(object)
	followsOwn := followsConfigMap && own == in.Settings.ConfigMap
	if hasOwn && !followsOwn && !in.Settings.Named && in.hasGuards(own) {
		finding := report.Refusef(misplaced.ReasonMisplacedGuard, "spec.ingressClassName", "ConfigMap %s has guards for class %s, and is not followed, so %s", own, key.name, reason.RoutesClosed).
			Fix("have an administrator set --configmap=%s and --controller-class=%s", own, object.Spec.Controller)
		return &finding
	}
	// Beside a class that follows it, the ConfigMap may well be meant for that class alone.
	mayBeMeant := in.Settings.Named && (isForeign || !in.Class.Serves(routing.Nginx))
	if followsConfigMap || !mayBeMeant || !in.clusterOf(routing.Nginx).MayRefuseRequests() {
		return nil
	}
	finding := report.Refusef(misplaced.ReasonMisplacedGuard, "spec.ingressClassName", "the guards in ConfigMap %s apply only to ingress-nginx's classes, and %s is none, so %s",
		in.Settings.ConfigMap, key.name, reason.RoutesClosed).
		Fix("have an administrator serve a class of ingress-nginx's, or remove --configmap")
	if isForeign {
		finding = finding.Fix("have an administrator set --controller-class=%s", object.Spec.Controller)
	}
	return &finding
}

// configMapOfRelease names the ConfigMap that ingress-nginx's chart installed together with an IngressClass, which may be nil.
func configMapOfRelease(object *netv1.IngressClass) (name types.NamespacedName, found bool) {
	const chart = "ingress-nginx"
	if object == nil || object.Labels["app.kubernetes.io/name"] != chart {
		return name, false
	}
	release := object.Annotations["meta.helm.sh/release-name"]
	if !strings.Contains(release, chart) {
		release += "-" + chart
	}
	name = types.NamespacedName{Namespace: object.Annotations["meta.helm.sh/release-namespace"], Name: release + "-controller"}
	return name, name.Namespace != ""
}

// hasGuards is also true of a ConfigMap that cannot be read.
func (in Inputs) hasGuards(name types.NamespacedName) bool {
	object, err := in.ConfigMaps.Get(name.Namespace, name.Name)
	if err != nil {
		return !errors.Is(err, read.ErrNotFound)
	}
	return configmap.Parse(name, object.Data, in.ConfigMaps).MayRefuseRequests()
}
