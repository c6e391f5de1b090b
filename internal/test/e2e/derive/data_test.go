package derive_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/testrows"
	"github.com/signalbox-dev/signalbox/internal/test/testrows/toy"
	toys "github.com/signalbox-dev/signalbox/internal/test/testrows/zz_generated"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// These tests are about what an operator that keeps data relies on.

type toyOperator struct {
	*suite.Runtime
	toy.Backend
	stop func()
}

// runToy runs a suite of the tests' own table, with just the grants of its rows.
func runToy(e *harness.Env, name string, moreNamespaces ...string) *toyOperator {
	rows := testrows.Suite(e.T, name).Rows
	var role controlplane.Role
	for _, row := range rows {
		for _, grant := range row.Grants {
			role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{grant.Group}, Resources: []string{grant.Resource}, Verbs: grant.Verbs})
		}
	}
	rt, err := suite.New(suite.Options{Config: e.Credentials(role), AddToScheme: toys.AddToScheme, Namespaces: append(moreNamespaces, e.Namespace)})
	require.NoError(e.T, err)
	o := &toyOperator{Runtime: rt}
	suite.Provide(rt, &o.Backend)
	o.stop = testrows.Start(e.T, rt, rows, nil)
	return o
}

func asking(name string, annotations map[string]string) *netv1.Ingress {
	parent := harness.Ingress(name, "db.test", "/", "db")
	parent.Annotations = annotations
	return parent
}

func awaitOwner(e *harness.Env, child, parent client.Object) {
	e.T.Helper()
	e.AwaitObject(child, func() error {
		return harness.Want(children.OwnedBy(child, parent), "it is not the parent's: %v", child)
	})
}

func TestARefusalAndAPassingErrorDeleteNothing(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent, password := asking("db", map[string]string{"account": "db"}), &corev1.Secret{ObjectMeta: named("db")}
	e.Create(parent)
	o := runToy(e, "store")
	account := &corev1.ServiceAccount{ObjectMeta: named("db")}
	awaitOwner(e, account, parent)
	e.Get(password)

	e.Update(parent, func() { parent.Annotations = map[string]string{"refuse": "yes"} })
	e.AwaitWarning(parent, "Missing")
	untouched(e, password)

	o.Down.Store(true)
	e.Update(parent, func() { parent.Annotations = nil })
	e.AwaitWarning(parent, derive.ReasonRetrying, "the backend is down")
	untouched(e, account)
	o.Down.Store(false)
	e.AwaitGone(account) // Only the retry can have run the function.
}

func TestAChildWithoutANameIsReportedAndItsPredecessorStays(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent, account := asking("db", map[string]string{"account": "db"}), &corev1.ServiceAccount{ObjectMeta: named("db")}
	e.Create(parent)
	runToy(e, "store")
	awaitOwner(e, account, parent)
	e.Update(parent, func() { parent.Annotations["account"] = "" })
	e.AwaitWarning(parent, children.ReasonRejected, "ServiceAccount has no name")
	untouched(e, account)
}

func TestOtherManagersFieldsStay(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent := asking("db", map[string]string{"volume": "1Gi", "account": "db"})
	e.Create(parent, &storagev1.StorageClass{ObjectMeta: named(e.Namespace), Provisioner: "example.com/none", AllowVolumeExpansion: new(true)})
	runToy(e, "store")
	claim, account := &corev1.PersistentVolumeClaim{ObjectMeta: named("db")}, &corev1.ServiceAccount{ObjectMeta: named("db")}
	awaitOwner(e, account, parent)

	e.Update(claim, func() { claim.Spec.VolumeName = "bound" })
	e.UpdateStatus(claim, func() { claim.Status.Phase = corev1.ClaimBound })
	e.Update(account, func() {
		account.ImagePullSecrets, account.Secrets = []corev1.LocalObjectReference{{Name: "registry"}}, nil
	})
	e.Update(parent, func() { parent.Annotations["volume"] = "2Gi" })
	e.AwaitObject(claim, func() error {
		return harness.Want(claim.Spec.Resources.Requests.Storage().String() == "2Gi", "it has not grown")
	})
	e.AwaitObject(account, func() error { return harness.Want(len(account.Secrets) == 1, "our own field is not repaired") })
	assert.Equal(t, "bound", claim.Spec.VolumeName)
	assert.Len(t, account.ImagePullSecrets, 1)
	assert.Empty(t, e.Warnings(parent))
}

func TestAnItemAddedToAnAtomicListIsDrift(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent := asking("db", map[string]string{"untyped": "vault"})
	e.Create(parent)
	runToy(e, "store")
	class := &unstructured.Unstructured{}
	class.SetAPIVersion("secrets-store.csi.x-k8s.io/v1")
	class.SetKind("SecretProviderClass")
	class.SetName("db")
	awaitOwner(e, class, parent)

	e.Update(class, func() {
		class.Object["spec"] = map[string]any{"provider": "vault", "objects": []any{"a", "b"}, "theirs": "stays"}
	})
	want := map[string]any{"provider": "vault", "objects": []any{"a"}, "theirs": "stays"}
	e.AwaitObject(class, func() error {
		return harness.Want(assert.ObjectsAreEqual(want, class.Object["spec"]), "it is %v", class.Object["spec"])
	})

	e.Update(parent, func() { parent.Annotations = nil })
	e.AwaitGone(class)
}

func TestEachOfManyParentsGetsOnePassword(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const parents = 400
	o := runToy(e, "store")
	for i := range parents {
		parent := asking(fmt.Sprint("db-", i), nil)
		e.Create(parent)
		// A change at once runs the function again before the watch shows its Secret.
		require.NoError(t, e.Client.Patch(t.Context(), parent, client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"labels":{"a":"b"}}}`))))
	}
	e.Await("a Secret and a Normal Event for each", func() error {
		var secrets corev1.SecretList
		var events corev1.EventList
		require.NoError(t, e.Client.List(t.Context(), &secrets, client.InNamespace(e.Namespace)))
		require.NoError(t, e.Client.List(t.Context(), &events, client.InNamespace(e.Namespace), client.MatchingFields{"type": "Normal", "reason": "PasswordMade"}))
		return harness.Want(len(secrets.Items) == parents && len(events.Items) == parents, "there are %d and %d", len(secrets.Items), len(events.Items))
	})
	assert.EqualValues(t, parents, o.Passwords.Load())
}

func TestTheFunctionSeesWhatAnEarlierOperatorMade(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent := asking("db", map[string]string{"count": "yes", "copy": e.Namespace})
	e.Create(parent)
	earlier := func(name string) *corev1.Secret {
		secret := &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"password": []byte("old")}}
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, testrows.Ingresses.GroupVersionKind())}
		e.Create(secret)
		return secret
	}
	password, anothers := earlier("db"), earlier("made-by-another-controller")
	o := runToy(e, "store")
	copied := &corev1.ConfigMap{ObjectMeta: named("db")}
	awaitOwner(e, copied, parent)
	e.AwaitWarning(parent, "Sees", anothers.Name)
	assert.Zero(t, o.Passwords.Load())
	untouched(e, anothers)

	// Without its label, the Secret is neither in the store nor in the list from the start.
	e.Update(password, func() { password.Labels = nil })
	e.AwaitObject(password, func() error { return harness.Want(password.Labels[children.MakerLabel] != "", "it has no label") })
	assert.Equal(t, "old", string(password.Data["password"]))
	assert.Equal(t, "old", copied.Data["value"])
	untouched(e, copied)
}

func TestAProvisionRowSeesWhatAnEarlierOperatorMade(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent, password := asking("db", nil), &corev1.Secret{ObjectMeta: named("db"), Data: map[string][]byte{"password": []byte("old")}}
	e.Create(parent)
	password.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, testrows.Ingresses.GroupVersionKind())}
	e.Create(password)
	runToy(e, "remote-store")
	e.AwaitObject(password, func() error {
		return harness.Want(password.Annotations[children.DigestAnnotation] != "", "it has not been applied")
	})
	assert.Equal(t, "old", string(password.Data["password"]))
}

func TestOrphanedChildrenStayAndAreAdopted(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"while the operator runs": true, "while it is down": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			other := e.In(e.NewNamespace())
			parent := asking("db", map[string]string{"copy": other.Namespace})
			e.Create(parent)
			o := runToy(e, "store", other.Namespace)
			password, elsewhere := &corev1.Secret{ObjectMeta: named("db")}, &corev1.ConfigMap{ObjectMeta: named("db")}
			awaitOwner(other, elsewhere, parent)
			e.Get(password)
			before, uid := password.Data, elsewhere.UID

			if !running {
				o.stop()
			}
			require.NoError(t, e.Client.Delete(t.Context(), parent, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
			e.AwaitGone(parent)
			if !running {
				runToy(e, "store", other.Namespace)
			}
			other.AwaitObject(elsewhere, func() error { return harness.Want(!children.OwnedBy(elsewhere, parent), "it still has its owner") })

			again := asking("db", map[string]string{"copy": other.Namespace})
			e.Create(again)
			awaitOwner(e, password, again)
			awaitOwner(other, elsewhere, again)
			assert.Equal(t, before, password.Data)
			assert.Equal(t, uid, elsewhere.UID)

			e.Delete(again)
			other.AwaitGone(elsewhere)
		})
	}
}

func TestOnlyAnOwnerlessObjectIsAdopted(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	ownerless := toy.ConfigMap("settings", "theirs")
	first, second := asking("first", map[string]string{"adopt": "settings"}), asking("second", map[string]string{"adopt": "settings"})
	e.Create(ownerless, first)
	runToy(e, "store")
	e.AwaitObject(ownerless, func() error { return harness.Want(ownerless.Data["value"] == "ours", "it is unchanged") })
	assert.True(t, children.OwnedBy(ownerless, first))

	e.Create(second)
	e.AwaitWarning(second, children.ReasonConflict)
	untouched(e, ownerless)
}

func TestAJobIsRecreatedOnlyForAValidChange(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	parent, job := asking("db", map[string]string{"job": "first"}), &batchv1.Job{ObjectMeta: named("db")}
	e.Create(parent)
	runToy(e, "store")
	awaitOwner(e, job, parent)

	e.Update(parent, func() { parent.Annotations["job"] = "Not_A_Name" })
	e.AwaitWarning(parent, children.ReasonRejected, "Not_A_Name")
	untouched(e, job)

	e.Update(parent, func() { parent.Annotations["job"] = "second" })
	e.AwaitObject(job, func() error {
		return harness.Want(job.Spec.Template.Spec.Containers[0].Name == "second", "it is the old one")
	})
}

func TestSharingASecretStoresNoOthers(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	first, second := asking("first", map[string]string{"share": "common"}), asking("second", map[string]string{"share": "common"})
	e.Create(first, second, &corev1.Secret{ObjectMeta: named("unrelated")})
	// As the last release left it: with an owner, and no label.
	shared := &corev1.Secret{ObjectMeta: named("common")}
	shared.OwnerReferences = []metav1.OwnerReference{{APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Name: first.Name, UID: first.UID}}
	e.Create(shared)
	o := runToy(e, "store")
	e.AwaitObject(shared, func() error { return harness.Want(len(shared.OwnerReferences) == 2, "it has one owner") })
	assert.Empty(t, o.Store.Objects(testrows.Secrets.Info), "the whole kind is not watched")

	e.Update(first, func() { first.Annotations = nil })
	e.Update(second, func() { second.Annotations = nil })
	e.AwaitGone(shared)
}

func TestTwoRowsKeepEachOthersStatus(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	service := &corev1.Service{ObjectMeta: named("web"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}}}
	service.Annotations = map[string]string{"host": "web.test"}
	e.Create(service)
	o := runToy(e, "two-statuses")
	await := func(addresses int, reason string) {
		e.AwaitObject(service, func() error {
			announced := meta.FindStatusCondition(service.Status.Conditions, "Announced")
			both := announced != nil && announced.Reason == reason && meta.IsStatusConditionTrue(service.Status.Conditions, derive.ConditionReady)
			return harness.Want(both && len(service.Status.LoadBalancer.Ingress) == addresses, "its status is %v", service.Status)
		})
		untouched(e, service)
	}
	await(1, "Done")
	e.Update(service, func() { service.Annotations["reason"] = "Again" })
	await(1, "Again")

	o.stop()
	e.Update(service, func() { delete(service.Annotations, "host") })
	runToy(e, "two-statuses")
	await(0, "Again") // A row can still clear what it wrote before a restart.
}

func TestAKindIsTrimmedOnlyIfEveryRowAgrees(t *testing.T) {
	t.Parallel()
	for want, names := range map[string][]string{"": {"trimmed"}, "whole": {"trimmed", "mirrors"}} {
		rt, err := suite.New(suite.Options{AddToScheme: toys.AddToScheme})
		require.NoError(t, err)
		rows, err := suite.Select(toys.Suites, names, nil)
		require.NoError(t, err)
		require.NoError(t, rt.Setup(rows))
		rt.Watches.Offer(toy.ConfigMap("settings", "whole"))
		stored, _ := rt.Store.Objects(testrows.ConfigMaps.Info)[0].(*corev1.ConfigMap)
		assert.Equal(t, want, stored.Data["value"])
	}
}
