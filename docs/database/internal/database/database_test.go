package database_test

import (
	"bytes"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/suitetest"

	"example.com/databases/internal/database"
	v1 "example.com/databases/pkg/apis/db/v1"
	generated "example.com/databases/zz_generated"
)

var (
	options = suitetest.Options{Suites: generated.Suites, AddToScheme: generated.AddToScheme}
	shop    = metav1.ObjectMeta{Name: "shop"}
)

func newDatabase(size string) *v1.Database {
	return &v1.Database{ObjectMeta: shop, Spec: v1.DatabaseSpec{Image: "store:1", ConfigMap: "shop", Storage: new(resource.MustParse(size))}}
}

func finishMigration(c *suitetest.Cluster, how batchv1.JobConditionType) {
	job := &batchv1.Job{ObjectMeta: shop}
	c.UpdateStatus(job, func() { job.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue}} })
}

func finishRollout(c *suitetest.Cluster) {
	server := &appsv1.StatefulSet{ObjectMeta: shop}
	c.UpdateStatus(server, func() {
		server.Status = appsv1.StatefulSetStatus{ObservedGeneration: server.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
	})
}

func running(c *suitetest.Cluster) (*v1.Database, *corev1.ConfigMap) {
	db, config := newDatabase("1Gi"), &corev1.ConfigMap{ObjectMeta: shop}
	c.Create(config, db)
	finishMigration(c, batchv1.JobComplete)
	finishRollout(c)
	c.ExpectCondition(db, "Ready", metav1.ConditionTrue, "Ready")
	return db, config
}

func serverImage(c *suitetest.Cluster) string {
	server := &appsv1.StatefulSet{ObjectMeta: shop}
	c.Get(server)
	return server.Spec.Template.Spec.Containers[0].Image
}

func TestTheServerStartsAfterTheMigration(t *testing.T) {
	suitetest.Run(t, options, func(t *testing.T, c *suitetest.Cluster) {
		db := newDatabase("1Gi")
		c.Create(&corev1.ConfigMap{ObjectMeta: shop}, db)
		c.ExpectChildren(db, &corev1.Secret{ObjectMeta: shop}, &corev1.PersistentVolumeClaim{ObjectMeta: shop}, &corev1.Service{ObjectMeta: shop}, &batchv1.Job{ObjectMeta: shop})
		c.ExpectCondition(db, "Reconciling", metav1.ConditionTrue, "Progressing")

		finishMigration(c, batchv1.JobComplete)
		c.ExpectCondition(db, "Ready", metav1.ConditionFalse, "Progressing")
		finishRollout(c)
		c.ExpectCondition(db, "Ready", metav1.ConditionTrue, "Ready")
		c.ExpectEvents(db)
	})
}

func TestAFailedMigrationLeavesTheOldServer(t *testing.T) {
	suitetest.Run(t, options, func(t *testing.T, c *suitetest.Cluster) {
		db, _ := running(c)
		c.Update(db, func() { db.Spec.Image = "store:2" })
		finishMigration(c, batchv1.JobFailed)
		c.ExpectCondition(db, "Stalled", metav1.ConditionTrue, "ChildFailed")
		if image := serverImage(c); image != "store:1" {
			t.Errorf("the server runs %s", image)
		}

		c.Update(db, func() { db.Spec.Image = "store:3" })
		finishMigration(c, batchv1.JobComplete)
		if image := serverImage(c); image != "store:3" {
			t.Errorf("the server runs %s", image)
		}
	})
}

func TestNewSettingsRollTheServerAndMissingOnesDeleteNothing(t *testing.T) {
	suitetest.Run(t, options, func(t *testing.T, c *suitetest.Cluster) {
		db, config := running(c)
		c.Update(config, func() { config.Data = map[string]string{"greeting": "Hi"} })
		c.ExpectCondition(db, "Ready", metav1.ConditionFalse, "Progressing")
		finishRollout(c)
		c.ExpectCondition(db, "Ready", metav1.ConditionTrue, "Ready")

		c.Delete(config)
		c.ExpectCondition(db, "Stalled", metav1.ConditionTrue, "NoConfigMap")
		c.ExpectChildren(db, &corev1.Secret{ObjectMeta: shop}, &corev1.PersistentVolumeClaim{ObjectMeta: shop}, &corev1.Service{ObjectMeta: shop},
			&batchv1.Job{ObjectMeta: shop}, &appsv1.StatefulSet{ObjectMeta: shop})
	})
}

func TestTheVolumeAndThePasswordOutlastTheDatabase(t *testing.T) {
	suitetest.Run(t, options, func(t *testing.T, c *suitetest.Cluster) {
		db, _ := running(c)
		first := &corev1.Secret{ObjectMeta: shop}
		c.Get(first)
		c.Delete(db)
		c.ExpectChildren(db, &corev1.Secret{ObjectMeta: shop}, &corev1.PersistentVolumeClaim{ObjectMeta: shop})

		again, second := newDatabase("1Gi"), &corev1.Secret{ObjectMeta: shop}
		c.Create(again)
		c.ExpectChildren(again, &corev1.Secret{ObjectMeta: shop}, &corev1.PersistentVolumeClaim{ObjectMeta: shop}, &corev1.Service{ObjectMeta: shop}, &batchv1.Job{ObjectMeta: shop})
		c.Get(second)
		if !bytes.Equal(first.Data["PASSWORD"], second.Data["PASSWORD"]) {
			t.Error("the password has changed")
		}
	})
}

func TestTheVolumeCannotShrink(t *testing.T) {
	for size, refused := range map[string]bool{"1Gi": true, "2048Mi": false, "3Gi": false} {
		findings := database.ValidateUpdate(newDatabase("2Gi"), newDatabase(size), struct{}{})
		if findings.Refused() != refused {
			t.Errorf("from 2Gi to %s gives %v", size, findings)
		}
	}
}
