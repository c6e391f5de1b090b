package derive_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	osmpolicy "github.com/signalbox-dev/signalbox/pkg/apis/osmpolicy/v1alpha1"
	secretsstore "github.com/signalbox-dev/signalbox/pkg/apis/secretsstore/v1"
	"github.com/signalbox-dev/signalbox/pkg/children"
)

func TestEditedAndDeletedChildrenAreRepaired(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Create(config("shop", service("db", "//")))
	e.StartManager(policySuite)
	policy := policyOf("shop", "db")
	e.AwaitObject(policy, exists)
	want := *policy.Spec.DeepCopy()

	for name, edit := range map[string]func(){
		"a changed field":         func() { policy.Spec.PodSelector.MatchLabels["app"] = "other" },
		"a field that we omit":    func() { policy.Spec.Ingress = []netv1.NetworkPolicyIngressRule{{}} },
		"an item added to a list": func() { policy.Spec.PolicyTypes = append(policy.Spec.PolicyTypes, netv1.PolicyTypeEgress) },
		"the label that we watch": func() { delete(policy.Labels, children.MakerLabel) },
	} {
		e.Update(policy, func() { edit(); policy.Labels["team"] = "blue" })
		e.Await("the repair of "+name, func() error {
			policy = policyOf("shop", "db")
			e.Get(policy)
			return harness.Want(assert.ObjectsAreEqual(want, policy.Spec) && policy.Labels[children.MakerLabel] != "", "it is %v", policy)
		})
		assert.Equal(t, "blue", policy.Labels["team"], "others may label a child")
	}

	uid := policy.UID
	e.Delete(policy)
	e.AwaitObject(policy, func() error { return harness.Want(policy.UID != uid, "it is the old one") })
}

func TestAnUnchangedParentCausesNoWrite(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent, shop := config("shop", service("db", "web", "other/web")), annotated("shop", nil)
	e.Create(parent, shop)
	flags := []string{"--suites=network-policy,app-routing", tenant}
	m := e.StartManager(flags...)
	e.AwaitObject(policyOf("shop", "db"), exists)
	e.AwaitObject(&osmpolicy.IngressBackend{ObjectMeta: named("shop")}, exists)
	deployment := &appsv1.Deployment{ObjectMeta: named("keyvault-shop")}
	e.AwaitObject(deployment, exists)

	e.Update(parent, func() { parent.Labels = map[string]string{"team": "blue"} })
	e.UpdateStatus(deployment, func() { deployment.Status.Replicas = 1 })
	idle(e, m)
	require.Len(t, childWrites(m), 5, "one for each child")

	m.Stop()
	m = e.StartManager(flags...)
	for _, kind := range []string{"AppEnvConfigTemplateV2", "Service", "Ingress", "SecretProviderClass"} {
		e.Await("a pass over the "+kind, func() error {
			passes, _ := m.Metric("signalbox_reconciles_total", `kind="`+kind+`"`)
			return harness.Want(passes > 0, "there has been none")
		})
	}
	idle(e, m)
	require.Empty(t, m.Writes(), "after a restart")
}

func TestOnlyOurOwnChildrenArePruned(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	shop, blog := config("shop", service("db", "web"), service("cache", "web")), config("blog", service("db", "web"))
	e.Create(shop, blog)
	m := e.StartManager(policySuite)
	ours, neighbours, takenOver := policyOf("shop", "db"), policyOf("blog", "db"), policyOf("shop", "cache")
	for _, policy := range []*netv1.NetworkPolicy{ours, neighbours, takenOver} {
		e.AwaitObject(policy, exists)
	}
	m.Stop()

	lookalike := &netv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Name: "shop-service--copy", Labels: ours.Labels, Annotations: ours.Annotations}}
	e.Create(lookalike)
	e.Update(takenOver, func() { takenOver.OwnerReferences = nil })
	e.Update(shop, func() { shop.Spec.Services = nil })
	e.StartManager(policySuite)
	e.AwaitGone(ours)
	for _, policy := range []*netv1.NetworkPolicy{lookalike, neighbours, takenOver} {
		untouched(e, policy)
	}
}

func TestSomebodyElsesObjectIsLeftAloneUntilItGoes(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	theirs, parent := policyOf("shop", "db"), config("shop", service("db", "web"), service("cache", "web"))
	e.Create(theirs, parent)
	e.StartManager(policySuite)
	e.AwaitWarning(parent, children.ReasonConflict, "NetworkPolicy", "shop-service--db")
	e.AwaitObject(policyOf("shop", "cache"), exists)
	untouched(e, theirs)

	e.Delete(theirs)
	e.AwaitObject(theirs, func() error { return harness.Want(metav1.IsControlledBy(theirs, parent), "it is not ours") })
}

func TestADeletedParentTakesItsChildren(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	shop := annotated("shop", nil)
	e.Create(shop)
	e.StartManager(routingSuite, tenant)
	deployment, backend := &appsv1.Deployment{ObjectMeta: named("keyvault-shop")}, &osmpolicy.IngressBackend{ObjectMeta: named("shop")}
	e.AwaitObject(deployment, exists)
	e.AwaitObject(backend, exists)

	e.Delete(shop)
	e.AwaitGone(&netv1.Ingress{ObjectMeta: named("shop")})
	e.AwaitGone(&secretsstore.SecretProviderClass{ObjectMeta: named("keyvault-shop")})
	e.AwaitGone(deployment)
	e.AwaitGone(backend)
}

func TestAFailedReadStopsThePrune(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent := config("shop", service("db", "web"))
	e.Create(parent)
	m := e.StartManager(policySuite)
	old := policyOf("shop", "db")
	e.AwaitObject(old, exists)
	m.Stop()

	e.Update(parent, func() { parent.Spec.Services[0].Name = "database" })
	e.StartManager(policySuite, "--disable-kinds=Namespace")
	e.AwaitObject(policyOf("shop", "database"), exists)
	untouched(e, old)
}
