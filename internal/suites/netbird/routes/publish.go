package routes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// EarlierFinalizer is what NetBird's operator puts on an HTTPRoute that it has published.
	EarlierFinalizer = finalizerPrefix + "httproute"
	// lostGuard is followed by a hostname whose authentication went with its service.
	lostGuard = "guarded/"
	// takenOver is recorded once the services of NetBird's operator carry our marker.
	takenOver = "taken-over"

	maxNameStem = 180
	pathRewrite = "path_rewrite"
)

// Attached reports whether an HTTPRoute names one of our Gateways.
func Attached(object *gatewayv1.HTTPRoute, in Inputs) bool {
	v, err := in.resolveRoute(fromHTTP(object))
	// The runtime knows of a failed read.
	_, outOfView := errors.AsType[*provision.Refused](err)
	return outOfView || len(v.attachments) > 0
}

// PublishInputs is what an HTTPRoute's functions read.
type PublishInputs struct {
	Installation netbird.Installation
	Settings     *netbird.Settings
	Resolver     Inputs
	Resources    read.Reader[nbv1alpha1.NetworkResource]
}

// publication is one pass over an HTTPRoute.
type publication struct {
	*provision.Request[gatewayv1.HTTPRoute, gatewayv1.HTTPRouteStatus]
	PublishInputs
	route *route
	// ours and others are the account's services, by domain.
	ours, others map[string]*api.Service
}

// Publish keeps a reverse-proxy service for each hostname of a route on a public Gateway.
func Publish(ctx context.Context, r *provision.Request[gatewayv1.HTTPRoute, gatewayv1.HTTPRouteStatus], in PublishInputs) (provision.None, error) {
	m := r.Only()
	p := &publication{Request: r, PublishInputs: in, route: fromHTTP(m.Object)}
	v, err := in.Resolver.resolveRoute(p.route)
	if err != nil {
		return provision.None{}, err
	}
	m.Findings, m.Status.Parents = v.findings(), v.entries(m.Object, m.Status.Parents)
	return provision.None{}, netbird.Conclude(r, p.publish(ctx, v), p.setReady)
}

func (p *publication) setReady(v netbird.Readiness) (since time.Time) {
	var fault *report.Finding
	if v.Status != "True" {
		fault = &report.Finding{Reason: v.Reason, Message: v.Message}
	}
	entries := p.Only().Status.Parents
	for i := range entries {
		if conditions := &entries[i].Conditions; entries[i].ControllerName == controllerName {
			own := fault
			for _, c := range *conditions {
				if c.Type != "Ready" && c.Status != "True" {
					own = &report.Finding{Reason: c.Reason, Message: c.Message}
				}
			}
			setCondition(conditions, "Ready", p.route, own)
			since = meta.FindStatusCondition(*conditions, "Ready").LastTransitionTime.Time
		}
	}
	return since
}

func (p *publication) publish(ctx context.Context, v resolution) error {
	routers := map[string]nbv1alpha1.RouterReference{}
	for _, a := range slices.Backward(v.attachments) {
		// With a backend missing, a wider path would take its requests.
		if a.fault == nil && v.unresolved == nil {
			for _, name := range a.hostnames {
				routers[name] = a.router
			}
		}
	}
	if len(routers) > 0 {
		p.Only().Findings.Add(p.route.narrowed...)
	}
	if err := p.list(ctx); err != nil {
		return err
	}
	var errs []error
	for domain, service := range p.ours {
		if _, wanted := routers[domain]; !wanted {
			errs = append(errs, p.withdraw(ctx, service))
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(routers)) {
		errs = append(errs, p.publishOne(ctx, domain, routers[domain], v.usable))
	}
	if err := cmp.Or(errs...); err != nil || !p.takingOver() {
		return err
	}
	return p.WillCreate(ctx, takenOver)
}

func (p *publication) takingOver() bool {
	return slices.Contains(p.route.GetFinalizers(), EarlierFinalizer) && p.Origin(takenOver) != provision.Created
}

// list takes a service for ours if it has our marker, or is just as NetBird's operator makes one for this route.
func (p *publication) list(ctx context.Context) error {
	services, err := p.Settings.API.Services().List(ctx)
	if err != nil {
		return err
	}
	var resources []string
	if p.takingOver() {
		for _, b := range p.route.backends {
			found, err := p.Resources.Find(resourcesByService, p.route.GetNamespace(), b.service.Name)
			if err != nil {
				return err
			}
			for _, resource := range found {
				resources = append(resources, resource.Status.ResourceID)
			}
		}
	}
	p.ours, p.others = map[string]*api.Service{}, map[string]*api.Service{}
	for _, service := range services {
		earlier := service.Name == service.Domain && slices.Contains(p.route.hostnames, gatewayv1.Hostname(service.Domain)) &&
			slices.ContainsFunc(service.Targets, func(target api.Target) bool { return slices.Contains(resources, target.ID) })
		if earlier || netbird.Marked(service.Name, p.route) {
			p.ours[service.Domain] = service
		} else {
			p.others[service.Domain] = service
		}
	}
	return nil
}

func (p *publication) withdraw(ctx context.Context, service *api.Service) error {
	if service.Guarded() && len(p.Members) > 0 {
		if err := p.WillCreate(ctx, lostGuard+service.Domain); err != nil {
			return err
		}
	}
	return p.Settings.API.Services().Delete(ctx, service.ID)
}

// errTargetGoing means that a NetworkResource cannot go while a service targets it.
var errTargetGoing = provision.Wait(0, "a NetworkResource to be made again")

func (p *publication) publishOne(ctx context.Context, domain string, router nbv1alpha1.RouterReference, backends []backend) error {
	if p.others[domain] != nil {
		return provision.Terminal(*refusal("DuplicateName", "spec.hostnames", "delete that service, or use another hostname", "%s belongs to another service in NetBird, which is left alone", domain))
	}
	found := p.ours[domain]
	targets, err := p.targets(router, backends)
	if errors.Is(err, errTargetGoing) && found != nil {
		err = cmp.Or(p.withdraw(ctx, found), err)
	}
	if err != nil {
		return err
	}

	var wanted api.ServiceRequest
	if found != nil {
		wanted = found.ServiceRequest
		keepOptions(targets, found.Targets)
	}
	if wanted.Guarded() {
		p.Forget(lostGuard + domain)
	}
	if !netbird.Marked(wanted.Name, p.route) {
		wanted.Name = domain[:min(len(domain), maxNameStem)] + " " + netbird.Signature(p.Installation, p.Only().Object)
	}
	wanted.Domain, wanted.Mode, wanted.Targets = domain, "http", targets
	wanted.Enabled = p.Origin(lostGuard+domain) != provision.Created
	switch {
	case found == nil:
		_, err = p.Settings.API.Services().Create(ctx, wanted)
	case found.Name != wanted.Name || found.Mode != wanted.Mode || found.Enabled != wanted.Enabled || !sameTargets(found.Targets, targets):
		if header := found.RepeatedHeader(); header != "" {
			return provision.Terminal(*refusal("AuthenticationAtRisk", "spec.hostnames", "in NetBird, keep one value of that header until this route is Ready",
				"the service for %s is not changed, since NetBird would keep only one of the values of its %s authentication", domain, header))
		}
		err = p.Settings.API.Services().Replace(ctx, found.ID, wanted)
	}
	if err == nil && !wanted.Enabled {
		return provision.Terminal(*refusal("AuthenticationLost", "spec.hostnames", "set it up again in NetBird, or create this route anew to do without",
			"the service for %s had access controls before it had to be deleted, so the new one is disabled", domain))
	}
	return err
}

func (p *publication) targets(router nbv1alpha1.RouterReference, backends []backend) (targets []api.Target, err error) {
	for _, b := range backends {
		resources, err := p.Resources.Find(resourcesByService, b.service.Namespace, b.service.Name)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(resources, func(resource *nbv1alpha1.NetworkResource) bool { return resource.Spec.NetworkRouterRef == router })
		switch {
		case at >= 0 && resources[at].DeletionTimestamp != nil:
			return nil, errTargetGoing
		case at < 0 || resources[at].Status.ResourceID == "":
			return nil, provision.Wait(0, "the NetworkResource of the Service %s", b.service)
		}
		target := api.Target{ID: resources[at].Status.ResourceID, Type: "host", Protocol: "http", Port: *b.Port, Path: b.path, Enabled: true, Options: map[string]api.Kept{}}
		if b.path != "/" {
			target.Options[pathRewrite] = api.Kept(`"preserve"`) // NetBird would strip the prefix.
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func pathOf(target api.Target) string { return cmp.Or(target.Path, "/") }

// keepOptions carries over what users have set on the target of each path.
func keepOptions(wanted, found []api.Target) {
	for _, target := range wanted {
		if at := slices.IndexFunc(found, func(old api.Target) bool { return strings.TrimSuffix(pathOf(old), "/")+"/" == target.Path }); at >= 0 {
			for name, value := range found[at].Options {
				if name != pathRewrite && value != nil {
					target.Options[name] = value
				}
			}
		}
	}
}

func sameTargets(found, wanted []api.Target) bool {
	return len(found) == len(wanted) && !slices.ContainsFunc(wanted, func(want api.Target) bool {
		return !slices.ContainsFunc(found, func(is api.Target) bool {
			return is.ID == want.ID && is.Protocol == want.Protocol && is.Port == want.Port && pathOf(is) == want.Path && is.Enabled &&
				(want.Path == "/" || slices.Equal(is.Options[pathRewrite], want.Options[pathRewrite]))
		})
	})
}

// Unpublish deletes the route's services, and takes back its status.
func Unpublish(ctx context.Context, r *provision.Request[gatewayv1.HTTPRoute, gatewayv1.HTTPRouteStatus], in PublishInputs) error {
	if len(r.Orphans) > 0 {
		return netbird.DeleteOrphans(ctx, in.Settings.API, r.Orphans)
	}
	m := r.Only()
	p := &publication{Request: r, PublishInputs: in, route: fromHTTP(m.Object)}
	err := p.list(ctx)
	for _, service := range p.ours {
		err = cmp.Or(err, p.withdraw(ctx, service))
	}
	if err != nil {
		return netbird.Conclude(r, err, p.setReady)
	}
	m.Status.Parents = resolution{}.entries(m.Object, m.Status.Parents)
	return nil
}

// Published is the sweep of HTTPRoutes.
func Published(ctx context.Context, in netbird.Installation) ([]provision.Remote, error) {
	return netbird.Stamped[gatewayv1.HTTPRoute](ctx, in, in.Settings.API.Services(), func(service *api.Service) (string, string) { return service.ID, service.Name })
}
