package example_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

var shop = metav1.ObjectMeta{Name: "shop"}

// inFirstVersion turns the sample into v1alpha1, with a size that is not the default.
var inFirstVersion = strings.NewReplacer("db.example.com/v1\n", "db.example.com/v1alpha1\n", "spec:\n", "spec:\n  diskSize: 2Gi\n")

func TestDatabase(t *testing.T) {
	dir := build(t, "database")
	sample := read(t, filepath.Join(dir, "sample.yaml"))
	t.Run("passes its own tests", func(t *testing.T) {
		assert.Regexp(t, `(?m)^ok\s+example.com/databases/internal/database`, run(t, dir, "go", "test", "-vet=off", "./internal/database"))
	})
	t.Run("renders offline", func(t *testing.T) { testRender(t, dir, sample) })

	e := harness.NewIsolated(t, controlplane.Options{Controllers: []string{"garbagecollector"}})
	deploy(e, dir, "databases")
	t.Run("may not delete a volume or a password", func(t *testing.T) {
		for resource, want := range map[string]string{"persistentvolumeclaims": "no", "secrets": "no", "jobs": "yes"} {
			assert.Equal(t, want, canOperator(e.For(t), "delete", resource), resource)
		}
		assert.Equal(t, "no", canOperator(e.For(t), "update", "leases", "--namespace=kube-system"))
	})
	t.Run("keeps its data through its life", func(t *testing.T) { testLife(e.For(t), sample) })
	t.Run("renders the difference from the cluster", func(t *testing.T) { testDiff(e.For(t).In(e.NewNamespace()), dir, sample) })
	t.Run("keeps its certificate when deployed again", func(t *testing.T) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "databases-webhook"}}
		system := e.For(t).In("databases-system")
		system.Get(secret)
		version := secret.ResourceVersion
		runOn(system, dir, "make", "deploy", "IMG=registry.test/databases:v1", "OVERLAY=config/test")
		system.Get(secret)
		assert.Equal(t, version, secret.ResourceVersion)
	})
}

func canOperator(e *harness.Env, question ...string) string {
	args := append([]string{"auth", "can-i", "--as=system:serviceaccount:databases-system:databases-controllers"}, question...)
	answer, _ := commandOn(e, "", filepath.Join(e.ControlPlane.Assets, "kubectl"), args...).Output() // "no" is a failure.
	return strings.TrimSpace(string(answer))
}

// finishMigration plays the Job controller, for the Job that runs the image.
func finishMigration(e *harness.Env, image string) {
	e.T.Helper()
	job := &batchv1.Job{ObjectMeta: shop}
	e.AwaitObject(job, func() error {
		return harness.Want(job.Spec.Template.Spec.Containers[0].Image == image, "it is the old one")
	})
	e.UpdateStatus(job, func() {
		job.Status = batchv1.JobStatus{Succeeded: 1, StartTime: new(metav1.Now()), CompletionTime: new(metav1.Now()), Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		}}
	})
}

// finishRollout plays the StatefulSet controller, once the server has reached that generation.
func finishRollout(e *harness.Env, generation int64) {
	e.T.Helper()
	server := &appsv1.StatefulSet{ObjectMeta: shop}
	e.AwaitObject(server, func() error { return harness.Want(server.Generation == generation, "it is at %d", server.Generation) })
	kubectl(e, "wait", "--for=condition=Ready=false", "database/shop")
	e.UpdateStatus(server, func() {
		server.Status = appsv1.StatefulSetStatus{ObservedGeneration: generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
	})
	kubectl(e, "wait", "--for=condition=Ready", "database/shop")
}

const firstImage, secondImage = "registry.example.com/kvstore:1", "registry.example.com/kvstore:2"

func testLife(e *harness.Env, sample string) {
	db := e.Apply(inFirstVersion.Replace(sample))[1]
	job, server := &batchv1.Job{ObjectMeta: shop}, &appsv1.StatefulSet{ObjectMeta: shop}
	e.AwaitObject(job, func() error { return nil })
	kubectl(e, "wait", "--for=condition=Reconciling", "database/shop")
	assert.Empty(e.T, kubectl(e, "get", "statefulsets", "--output=name"), "the server waits for the migration")
	finishMigration(e, firstImage)
	finishRollout(e, 1)
	password, volume := &corev1.Secret{ObjectMeta: shop}, &corev1.PersistentVolumeClaim{ObjectMeta: shop}
	e.Get(password)
	e.Get(volume)
	firstPassword, firstVolume := string(password.Data["PASSWORD"]), volume.UID
	assert.Equal(e.T, "2Gi", volume.Spec.Resources.Requests.Storage().String(), "the renamed field is converted")
	assert.Equal(e.T, "2Gi 1", kubectl(e, "get", "databases.v1alpha1.db.example.com/shop", "--output=jsonpath={.spec.diskSize} {.status.observedGeneration}"))

	e.Await("the webhook to deny a smaller volume", func() error {
		err := e.Client.Patch(e.T.Context(), db.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"diskSize":"1Gi"}}`)), client.DryRunAll)
		return harness.Want(err != nil && strings.Contains(err.Error(), "keep at least 2Gi"), "the answer is %v", err)
	})

	kubectl(e, "patch", "configmap/shop-settings", `--patch={"data":{"greeting":"Hi"}}`)
	finishRollout(e, 2)

	kubectl(e, "patch", "database/shop", "--type=merge", `--patch={"spec":{"image":"`+secondImage+`"}}`)
	e.Consistently("the old server during the migration", time.Second, func() error {
		e.Get(server)
		return harness.Want(server.Generation == 2, "it has changed")
	})
	finishMigration(e, secondImage)
	finishRollout(e, 3)

	kubectl(e, "delete", "configmap/shop-settings")
	kubectl(e, "wait", "--for=condition=Stalled", "database/shop")
	e.Get(server)
	assert.Nil(e.T, server.DeletionTimestamp)

	e.Delete(db)
	e.AwaitGone(server)
	e.AwaitGone(job)
	e.Apply(inFirstVersion.Replace(sample))
	finishMigration(e, firstImage)
	finishRollout(e, 1)
	e.Get(password)
	e.Get(volume)
	assert.Equal(e.T, firstPassword, string(password.Data["PASSWORD"]))
	assert.Equal(e.T, firstVolume, volume.UID)
}

// render returns what the command prints, and its exit code.
func render(t testing.TB, dir, manifests string, flags ...string) (string, int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "bin/databases"), append([]string{"render", "-f", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(manifests)
	output, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	return string(output), cmd.ProcessState.ExitCode()
}

func testRender(t *testing.T, dir, sample string) {
	clean, code := render(t, dir, sample)
	require.Zero(t, code, clean)
	for _, want := range []string{"kind: StatefulSet", "kind: Job", "kind: Service", "storage: 1Gi", "PASSWORD: (hidden)", "waiting for Job default/shop"} {
		assert.Contains(t, clean, want)
	}
	asWindowsSavesIt, _ := render(t, dir, "\ufeff"+strings.ReplaceAll(sample, "\n", "\r\n"))
	assert.Equal(t, clean, asWindowsSavesIt)

	for _, c := range []struct {
		manifests, want string
		code            int
	}{
		{manifests: inFirstVersion.Replace(sample), want: "storage: 2Gi"},
		{manifests: sample + "---\n{apiVersion: v1, kind: Pod, metadata: {name: a}}", want: "no row watches the kind Pod"},
		{manifests: strings.Replace(sample, "name: shop-settings", "name: other", 1), want: "reason: NoConfigMap", code: 1},
		{manifests: sample + "  storgae: 2Gi\n", want: `<stdin>:8: Database shop: unknown field "spec.storgae"`, code: 2},
		{manifests: strings.Replace(sample, "com/v1", "com/v9", 1), want: "write db.example.com/v1", code: 2},
		{manifests: sample + "---\n" + sample, want: "it is also at <stdin>:1", code: 2},
		{manifests: "", want: "holds no Kubernetes object", code: 2},
	} {
		output, code := render(t, dir, c.manifests)
		assert.Contains(t, output, c.want)
		assert.Equal(t, c.code, code, c.want)
	}
}

func testDiff(e *harness.Env, dir, sample string) {
	diff := func(manifests string) (string, int) {
		return render(e.T, dir, manifests, "--diff", "--kubeconfig="+e.ControlPlane.Kubeconfig, "--namespace="+e.Namespace)
	}
	output, code := diff(sample)
	assert.Equal(e.T, 1, code)
	assert.Contains(e.T, output, "+kind: StatefulSet")
	assert.Empty(e.T, kubectl(e, "get", "databases,configmaps,secrets", "--output=name"), "nothing is written")

	e.Apply(sample)
	finishMigration(e, firstImage)
	finishRollout(e, 1)
	output, code = diff(sample)
	assert.Empty(e.T, output)
	assert.Zero(e.T, code)

	settings, _, _ := strings.Cut(strings.Replace(sample, "Hello", "Hi", 1), "---")
	output, _ = diff(settings)
	assert.Regexp(e.T, `(?m)^\+ +db.example.com/settings: `, output)
	assert.NotContains(e.T, output, "rendered: Job")

	output, _ = diff(strings.Replace(sample, firstImage, secondImage, 1))
	assert.Contains(e.T, output, "rendered: Job "+e.Namespace+"/shop (deleted and made again)")
	assert.Regexp(e.T, `(?m)^\+ +image: `+secondImage, output)
	assert.NotContains(e.T, output, "rendered: Secret")
}
