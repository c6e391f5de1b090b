package alb_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/test/awstest"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	prefix    = "alb.ingress.kubernetes.io/"
	namespace = "shop"
	cluster   = "test"
	group     = "team"
	nodePort  = 30080
)

// Every call is checked against the policy as it is made. This checks the other direction.
func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	code := m.Run()
	if whole := flag.Lookup("test.run").Value.String()+flag.Lookup("test.skip").Value.String()+flag.Lookup("test.list").Value.String() == ""; code == 0 && whole {
		if err := awstest.CheckPolicy(); err != nil {
			fmt.Println("FAIL:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// objects is a read.Reader over a map by name, in one namespace.
type objects[T any] map[string]*T

func (o objects[T]) Served() bool { return true }

func (o objects[T]) Get(_, name string) (*T, error) {
	if o[name] == nil {
		return nil, read.ErrNotFound
	}
	return o[name], nil
}

func (o objects[T]) List(string) (all []*T, _ error) {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		all = append(all, o[name])
	}
	return all, nil
}

func (o objects[T]) Find(index *read.Index[T], _, key string) ([]*T, error) {
	all, err := o.List("")
	return slices.DeleteFunc(all, func(one *T) bool { return !slices.Contains(index.Keys(one), key) }), err
}

// rig calls the suite as the runtime does, for the group "team", with no API server.
type rig struct {
	*awstest.Session
	t       *testing.T
	account *alb.Account
	trusted []string
	dryRun  bool
	// configure sets the flags at each restart.
	configure func(*alb.Account)

	// ingresses are oldest first.
	ingresses, leaving []*netv1.Ingress
	services           objects[corev1.Service]
	slices             objects[discoveryv1.EndpointSlice]
	nodes              objects[corev1.Node]
	pods               objects[corev1.Pod]
	secrets            objects[corev1.Secret]
	classes            objects[netv1.IngressClass]
	params             objects[elbv2api.IngressClassParams]
	namespaces         objects[corev1.Namespace]
	// other replaces the passes over the Ingresses with those of another row.
	other func() error

	findings   map[string]report.Findings
	conditions []provision.Condition[corev1.Pod]
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigIn(t, awstest.NewAccount(t))
}

func rigIn(t *testing.T, account *awstest.Account) *rig {
	r := &rig{
		Session: account.For(t).NewSession(cluster), t: t, services: objects[corev1.Service]{}, slices: objects[discoveryv1.EndpointSlice]{},
		nodes: objects[corev1.Node]{}, pods: objects[corev1.Pod]{}, secrets: objects[corev1.Secret]{},
		classes: objects[netv1.IngressClass]{}, params: objects[elbv2api.IngressClassParams]{}, namespaces: objects[corev1.Namespace]{},
	}
	for _, name := range []string{"web", "api", "docs"} {
		r.services[name] = &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http"), NodePort: nodePort}}},
		}
	}
	r.restart()
	return r
}

// restart loses all that the suite remembers.
func (r *rig) restart() {
	clients, err := r.Connect(r.t.Context(), r.VPC)
	require.NoError(r.t, err)
	r.account = &alb.Account{Clients: clients, Config: config.Config{Cluster: r.Cluster, VPC: r.VPC, Trusted: r.trusted}}
	if r.configure != nil {
		r.configure(r.account)
	}
}

func (r *rig) classInputs() alb.ClassInputs {
	return alb.ClassInputs{Account: r.account, Classes: r.classes, Params: r.params, Namespaces: r.namespaces, Ingresses: objects[netv1.Ingress]{}}
}

func (r *rig) targetInputs() alb.TargetInputs {
	return alb.TargetInputs{Account: r.account, Services: r.services, Slices: r.slices, Nodes: r.nodes, Pods: r.pods}
}

// put adds or replaces an Ingress. Each line is "annotation=value" or "[host] type path service",
// where the type is Exact, Prefix or Pattern and a service that starts with @ is an action.
func (r *rig) put(name string, lines ...string) *netv1.Ingress {
	ingress := &netv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{prefix + "group.name": group}}}
	for _, line := range lines {
		if key, value, ok := strings.Cut(line, "="); ok {
			if !strings.Contains(key, "/") {
				key = prefix + key
			}
			ingress.Annotations[key] = value
			continue
		}
		words := strings.Fields(line)
		if words[0] == "default" {
			ingress.Spec.DefaultBackend = new(backend(words[1]))
			continue
		}
		if len(words) == 3 {
			words = append([]string{""}, words...)
		}
		kind := netv1.PathType(strings.Replace(words[1], "Pattern", "ImplementationSpecific", 1))
		ingress.Spec.Rules = append(ingress.Spec.Rules, netv1.IngressRule{Host: words[0], IngressRuleValue: netv1.IngressRuleValue{
			HTTP: &netv1.HTTPIngressRuleValue{Paths: []netv1.HTTPIngressPath{{PathType: &kind, Path: words[2], Backend: backend(words[3])}}},
		}})
	}
	if at := slices.IndexFunc(r.ingresses, func(other *netv1.Ingress) bool { return other.Name == name }); at >= 0 {
		ingress.Status, r.ingresses[at] = r.ingresses[at].Status, ingress
	} else {
		r.ingresses = append(r.ingresses, ingress)
	}
	return ingress
}

func backend(name string) netv1.IngressBackend {
	if action, ok := strings.CutPrefix(name, "@"); ok {
		return netv1.IngressBackend{Service: &netv1.IngressServiceBackend{Name: action, Port: netv1.ServiceBackendPort{Name: "use-annotation"}}}
	}
	return netv1.IngressBackend{Service: &netv1.IngressServiceBackend{Name: name, Port: netv1.ServiceBackendPort{Number: 80}}}
}

func (r *rig) remove(names ...string) {
	r.ingresses = slices.DeleteFunc(r.ingresses, func(ingress *netv1.Ingress) bool {
		if slices.Contains(names, ingress.Name) {
			r.leaving = append(r.leaving, ingress)
		}
		return slices.Contains(names, ingress.Name)
	})
}

func (r *rig) node(name, instance string) *corev1.Node {
	r.nodes[name] = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}, Spec: corev1.NodeSpec{ProviderID: "aws:///us-east-1a/" + instance},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	return r.nodes[name]
}

func (r *rig) endpoints(service string, port int32, addresses ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		Ports:      []discoveryv1.EndpointPort{{Name: new("http"), Port: &port}},
	}
	for _, address := range addresses {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}})
	}
	r.slices[fmt.Sprint(service, port)] = slice
	return slice
}

// call runs one of the suite's functions, and keeps the statuses and findings that it leaves.
func (r *rig) call(function func(context.Context, *alb.Request) error) error {
	wrap := func(ingresses []*netv1.Ingress) (members []*provision.Member[netv1.Ingress, netv1.IngressStatus]) {
		for _, ingress := range ingresses {
			members = append(members, &provision.Member[netv1.Ingress, netv1.IngressStatus]{Object: ingress, Status: *ingress.Status.DeepCopy()})
		}
		return members
	}
	request := &alb.Request{Key: group, Members: wrap(r.ingresses), Leaving: wrap(r.leaving), DryRun: r.dryRun, Log: logr.Discard()}
	err := function(r.t.Context(), request)
	for _, m := range request.Everyone() {
		m.Object.Status = m.Status
		r.findings[m.Object.Name] = append(r.findings[m.Object.Name], m.Findings...)
	}
	return err
}

func (r *rig) follow() error {
	return r.call(func(ctx context.Context, request *alb.Request) (err error) {
		r.conditions, err = alb.Follow(ctx, request, r.targetInputs())
		return err
	})
}

// try makes passes until one does not ask to wait.
func (r *rig) try() (err error) {
	if r.other != nil {
		return r.other()
	}
	for range 3 {
		r.findings = map[string]report.Findings{}
		err = r.call(func(ctx context.Context, request *alb.Request) error {
			if len(r.ingresses) == 0 {
				return alb.Delete(ctx, request, alb.AccountInputs{Account: r.account})
			}
			_, err := alb.Ensure(ctx, request, alb.Inputs{
				Class: r.classInputs(), Services: r.services, Secrets: r.secrets,
			})
			return err
		})
		_, waiting := errors.AsType[*provision.Waiting](err)
		if err == nil {
			r.leaving = nil
		}
		if len(r.ingresses) > 0 && (err == nil || waiting) {
			if err := r.follow(); err != nil {
				return err
			}
		}
		if !waiting {
			break
		}
	}
	return err
}

// sync converges, and returns the first load balancer, if any.
func (r *rig) sync() (first awstest.Balancer) {
	r.t.Helper()
	require.NoError(r.t, r.try())
	if view := r.View(); len(view.Balancers) > 0 {
		first = view.Balancers[0]
	}
	return first
}

// settle is sync, and then checks that a restarted controller changes nothing.
func (r *rig) settle() awstest.Balancer {
	r.t.Helper()
	require.NoError(r.t, r.try())
	r.restart()
	r.Reset()
	b := r.sync()
	assert.Empty(r.t, awstest.Mutations(r.Reset()), "calls in a steady state")
	return b
}

func (r *rig) told(name string) string { return fmt.Sprint(r.findings[name]) }
