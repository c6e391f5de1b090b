package inspect

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/manifest"
)

// plan is an installation under whose flags the objects are checked. It may be running, or yet to be made.
type plan struct {
	// name is empty for the flags of the command line alone.
	name     string
	settings settings
	// assumed are the flags that were taken from ingress-nginx.
	assumed settings
}

// nginxController is one of ingress-nginx's in the input.
type nginxController struct {
	name    string
	flags   ingressnginx.Flags
	classes []string
}

// sharedFlags mean the same to both products, and change what is served.
var sharedFlags = slices.Concat(ingressnginx.ConfigMapFlags, []string{
	"controller-class", "default-backend-service", "disable-catch-all", "disable-svc-external-name", "enable-ssl-passthrough", "watch-ingress-without-class",
})

// settings has an empty --configmap if the controller has none, since the default is likely another's.
func (c *nginxController) settings() (shared settings) {
	for _, name := range sharedFlags {
		if value, given := c.flags[name]; given || name == ingressnginx.ConfigMapFlag {
			shared = append(shared, setting{name, value})
		}
	}
	return shared
}

// giveClasses falls back on the annotation's class for a controller whose IngressClass is not in the input.
func giveClasses(controllers []*nginxController, classes []*netv1.IngressClass) {
	for _, controller := range controllers {
		controller.classes = controller.flags.Classes(classes)
		if len(controller.classes) == 0 {
			controller.classes = []string{controller.flags.AnnotatedClass()}
		}
	}
}

// controllersByRelease stands in for workloads that are not in the input. ingress-nginx's
// chart gives an IngressClass and its ConfigMap the same instance label.
func controllersByRelease(objects []*manifest.Object, classes []*netv1.IngressClass) (controllers []*nginxController) {
	const instance = "app.kubernetes.io/instance"
	for _, object := range objects {
		configMap, isConfigMap := object.Object.(*corev1.ConfigMap)
		if !isConfigMap || !controllerName.MatchString(configMap.Name) || configMap.Labels[instance] == "" {
			continue
		}
		at := slices.IndexFunc(classes, func(class *netv1.IngressClass) bool { return class.Labels[instance] == configMap.Labels[instance] })
		if at >= 0 {
			name := configMap.Namespace + "/" + configMap.Name
			flags := ingressnginx.Flags{ingressnginx.ConfigMapFlag: name, "controller-class": classes[at].Spec.Controller}
			controllers = append(controllers, &nginxController{name: name, flags: flags})
		}
	}
	return controllers
}

// splitClasses returns those of the classes that are also in own, and the rest.
func splitClasses(classes, own []string) (taken, rest []string) {
	for _, class := range classes {
		if slices.Contains(own, class) {
			taken = append(taken, class)
		} else {
			rest = append(rest, class)
		}
	}
	return taken, rest
}

// plansFor decides under which flags to check. The command line's always win.
//
// Unless it names classes, every running installation is checked. A class that it names goes to the installation that
// serves it or else, where ingress-nginx has several controllers, to a new one with the flags of that class's controller.
func plansFor(given settings, running []plan, controllers []*nginxController) (plans []plan) {
	left := given.classes()
	if len(left) == 0 {
		for _, installed := range running {
			plans = append(plans, plan{name: installed.name, settings: installed.settings.overriddenBy(given)})
		}
		if len(plans) == 0 {
			plans = []plan{{settings: given}}
		}
		return plans
	}

	var taken []string
	for _, installed := range running {
		taken, left = splitClasses(left, installed.settings.classes())
		if len(taken) > 0 {
			plans = append(plans, plan{name: installed.name, settings: installed.settings.overriddenBy(given).serving(taken)})
		}
	}
	if len(controllers) > 1 && !given.has(ingressnginx.ConfigMapFlag) {
		for _, controller := range controllers {
			taken, left = splitClasses(left, controller.classes)
			if len(taken) > 0 {
				assumed := controller.settings().serving(taken)
				plans = append(plans, plan{name: "in place of " + controller.name, settings: assumed.overriddenBy(given).serving(taken), assumed: assumed})
			}
		}
	}
	switch {
	case len(left) == 0:
		return plans
	case len(running) == 1 && len(plans) == 0:
		return []plan{{name: running[0].name, settings: running[0].settings.overriddenBy(given).serving(left)}}
	default:
		return append(plans, plan{settings: given.serving(left)})
	}
}

func (p *plan) title() string { return cmp.Or(p.name, "the command line") }
