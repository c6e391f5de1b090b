package alb_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/internal/test/awstest"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

const prefix = "alb.ingress.kubernetes.io/"

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	harness.Main(m, controlplane.Options{CRDs: []string{controlplane.RepoPath("config/crd/elbv2.k8s.aws")}})
}

type env struct {
	*harness.Env
	aws *awstest.Session
}

func newEnv(t *testing.T) *env {
	t.Parallel()
	e := &env{harness.New(t), awstest.NewAccount(t).NewSession("test")}
	e.AWS = e.aws.Connect
	return e
}

func (e *env) start(flags ...string) *harness.Manager {
	return e.StartManager(append([]string{"--suites=alb", "--cluster-name=test", "--aws-vpc-id=" + e.aws.VPC}, flags...)...)
}

func (e *env) service(name string) {
	e.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}})
}

// ingress sends /name to the Service web. Annotations are keys and values in turn.
func (e *env) ingress(name string, annotations ...string) *netv1.Ingress {
	ingress := harness.Ingress(name, "", "/"+name, "web")
	ingress.Spec.IngressClassName, ingress.Annotations = new("alb"), map[string]string{prefix + "target-type": "ip"}
	for pair := range slices.Chunk(annotations, 2) {
		ingress.Annotations[prefix+pair[0]] = pair[1]
	}
	e.Create(ingress)
	return ingress
}

// awaitStacks waits for load balancers, each as "stack scheme paths", with one
// target group for each path, a security group each and the shared one, and nothing else.
func (e *env) awaitStacks(want ...string) {
	e.T.Helper()
	e.Await(fmt.Sprint(want), func() error {
		view, rules := e.aws.View(), 0
		var have []string
		for _, b := range view.Balancers {
			words := []string{b.Tags["signalbox.dev/stack"], string(b.Scheme)}
			if name, own := strings.CutPrefix(words[0], e.Namespace+"/"); own {
				words[0] = "/" + name
			}
			for _, rule := range b.Listeners[80].Rules {
				words, rules = append(words, rule.Paths[0]), rules+1
			}
			have = append(have, strings.Join(words, " "))
		}
		slices.Sort(have)
		if slices.Equal(have, want) && len(view.TargetGroups) == rules && len(view.SecurityGroups) == len(want)+min(len(want), 1) {
			return nil
		}
		time.Sleep(300 * time.Millisecond) // Looking takes moto's time from the manager.
		return fmt.Errorf("have %q, %q and %v", have, view.TargetGroups, view.SecurityGroups)
	})
}

func (e *env) awaitAddress(ingress *netv1.Ingress, has bool) {
	e.T.Helper()
	e.AwaitObject(ingress, func() error {
		return harness.Want(strings.HasSuffix(strings.Join(harness.Addresses(ingress), ""), ".elb.amazonaws.com") == has, "status is %v", ingress.Status)
	})
}

func TestChangingGroupSchemeAndClass(t *testing.T) {
	e := newEnv(t)
	e.service("web")
	a, b := e.ingress("a"), e.ingress("b", "group.name", "team")
	e.start()
	e.awaitAddress(a, true)
	e.awaitStacks("/a internal /a", "team internal /b")

	e.Update(a, func() { a.Annotations[prefix+"group.name"] = "team" })
	e.awaitStacks("team internal /a /b")
	e.Update(b, func() { b.Annotations[prefix+"scheme"] = "internet-facing" })
	e.awaitStacks("team internet-facing /a /b")

	e.Update(a, func() { a.Spec.IngressClassName = new("other") })
	e.AwaitObject(a, func() error { return harness.Want(len(a.Finalizers) == 0, "it has %v", a.Finalizers) })
	e.awaitAddress(a, false)
	e.Delete(b)
	e.AwaitGone(b)
	e.awaitStacks()
}

func TestOnlyATrustedNamespaceJoinsAnothersGroup(t *testing.T) {
	e := newEnv(t)
	tenant := &env{e.In(e.NewNamespace()), e.aws}
	watch := "--watch-namespace=" + e.Namespace + "," + tenant.Namespace
	e.service("web")
	tenant.service("web")
	old, forged := tenant.ingress("old"), tenant.ingress("forged", "scheme", "none")
	owner := e.ingress("owner", "group.name", "team")
	m := e.start(watch)
	e.awaitAddress(owner, true)
	tenant.awaitAddress(old, true)
	own := tenant.Namespace + "/old internal /old"

	tenant.Update(old, func() { old.Annotations[prefix+"group.name"] = "team" })
	tenant.AwaitWarning(old, "GroupNotAllowed", tenancy.Remedy(tenant.Namespace))
	m.Stop()
	tenant.Update(forged, func() {
		forged.Finalizers = owner.Finalizers
		for key, value := range owner.Annotations {
			forged.Annotations[key] = strings.ReplaceAll(value, string(owner.UID), string(forged.UID))
		}
		forged.Annotations[prefix+"scheme"] = "internet-facing"
	})
	m = e.start(watch)
	tenant.AwaitWarning(forged, "GroupNotAllowed", tenancy.Remedy(tenant.Namespace))
	want := []string{own, "team internal /owner"}
	slices.Sort(want)
	e.awaitStacks(want...)
	tenant.Delete(forged)
	tenant.AwaitGone(forged)

	m.Stop()
	e.start(watch, "--trusted-namespaces="+tenant.Namespace)
	if e.Namespace < tenant.Namespace {
		e.awaitStacks("team internal /owner /old")
	} else {
		e.awaitStacks("team internal /old /owner")
	}
}

func TestDeletingWhileDownAndDryRun(t *testing.T) {
	e := newEnv(t)
	e.service("web")
	kept, deleted, forced := e.ingress("kept"), e.ingress("deleted"), e.ingress("forced")
	m := e.start()
	for _, ingress := range []*netv1.Ingress{kept, deleted, forced} {
		e.awaitAddress(ingress, true)
	}
	m.Stop()
	e.Update(forced, func() { forced.Finalizers = nil })
	e.Delete(deleted, forced)

	e.aws.Reset()
	m = e.start("--dry-run", "--orphan-grace=1ms")
	e.AwaitWarning(deleted, "DryRun", "would delete the load balancer")
	e.Await("the sweep's report", func() error { return harness.Want(strings.Contains(m.Log(), "Would delete orphans"), "not logged") })
	m.Stop()
	assert.Empty(t, awstest.Mutations(e.aws.Reset()))
	assert.Empty(t, slices.DeleteFunc(m.Writes(), func(write string) bool { return strings.Contains(write, "/events") }))

	m = e.start("--orphan-grace=1ms")
	e.AwaitGone(deleted)
	m.AwaitMetric(1, "signalbox_orphans_deleted_total")
	e.awaitStacks("/kept internal /kept")
	for _, call := range awstest.Mutations(e.aws.Reset()) {
		assert.Contains(t, call, "Delete")
	}
}

func TestTheGateHoldsAPodUntilItsTargetIsHealthy(t *testing.T) {
	e := newEnv(t)
	const old, next = "10.0.9.1", "10.0.9.2"
	e.aws.Set(func(b *awstest.Behaviour) { b.Unhealthy = []string{next} })
	e.service("web")
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "web", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{old}}},
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "next"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "web", Image: "web"}}, ReadinessGates: []corev1.PodReadinessGate{{ConditionType: targets.Gate}},
	}}
	e.Create(slice, pod)
	ingress := e.ingress("a")
	e.start()
	e.awaitAddress(ingress, true)
	awaitGate := func(want corev1.ConditionStatus) {
		e.AwaitObject(pod, func() error {
			return harness.Want(len(pod.Status.Conditions) == 2 && slices.ContainsFunc(pod.Status.Conditions,
				func(c corev1.PodCondition) bool { return c.Type == targets.Gate && c.Status == want }), "conditions are %v", pod.Status.Conditions)
		})
	}
	e.awaitTargets(old + ":8080")
	e.aws.Reset()

	e.Update(slice, func() {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{next}, Conditions: discoveryv1.EndpointConditions{Ready: new(false)},
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID},
		})
	})
	e.UpdateStatus(pod, func() {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.ContainersReady, Status: corev1.ConditionTrue}}
	})
	awaitGate(corev1.ConditionFalse)
	e.awaitTargets(old+":8080", next+":8080")
	e.aws.Set(func(b *awstest.Behaviour) { b.Unhealthy = nil })
	awaitGate(corev1.ConditionTrue)
	e.Update(slice, func() { slice.Endpoints[0].Conditions.Terminating = new(true) })
	e.awaitTargets(next + ":8080")

	calls := e.aws.Reset()
	assert.Equal(t, []string{"RegisterTargets", "DeregisterTargets"}, awstest.Mutations(calls))
	assert.NotContains(t, calls, "DescribeLoadBalancers", "a full pass")
}

func TestBadFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"--suites=alb --aws-vpc-id=vpc-1": "--cluster-name",
		"--suites=alb --cluster-name=a":   "--aws-vpc-id",
		"--suites=alb --aws-cluster-name=a --aws-vpc-id=vpc-1 --default-target-type=pod":            "--default-target-type",
		"--suites=alb --aws-cluster-name=a --aws-vpc-id=vpc-1 --default-tags=signalbox.dev/stack=a": "reserved",
		"--suites=ingress --dry-run": "--suites=alb",
	} {
		_, err := manager.New(strings.Fields(flags), manager.Environment{})
		require.ErrorContains(t, err, want, flags)
	}
}
