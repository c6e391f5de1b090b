// Package database is the example's logic.
package database

import (
	"crypto/rand"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"

	v1 "example.com/databases/pkg/apis/db/v1"
)

// Inputs is what Derive reads.
type Inputs struct{ ConfigMaps read.Reader[corev1.ConfigMap] }

// credential is made once, and stays for as long as the volume that it opens.
type credential interface {
	children.CreateOnce
	children.Retain
}

// Children is what a Database gets.
type Children struct {
	Password  children.With[corev1.Secret, credential]
	Volume    children.Retained[corev1.PersistentVolumeClaim]
	Service   *corev1.Service
	Migration children.Recreated[batchv1.Job] `after:"Password,Volume"`
	Server    *appsv1.StatefulSet             `after:"Migration"`
}

// Derive returns a Database's children.
func Derive(db *v1.Database, in Inputs) (result derive.Result[Children]) {
	config, err := in.ConfigMaps.Get(db.Namespace, db.Spec.ConfigMap)
	if errors.Is(err, read.ErrNotFound) {
		result.Findings.Add(report.Refusef("NoConfigMap", "spec.configMap", "%q does not exist", db.Spec.ConfigMap).Fix("create it"))
		return result
	}
	if err != nil {
		return derive.Retry[Children](err)
	}
	result.Children = Children{
		Password:  secret(db, rand.Text()),
		Volume:    volume(db),
		Service:   service(db),
		Migration: migration(db),
		Server:    server(db, config),
	}
	return result
}

// ValidateUpdate keeps the volume from shrinking.
func ValidateUpdate(old, updated *v1.Database, _ struct{}) (findings report.Findings) {
	if updated.Spec.Storage.Cmp(*old.Spec.Storage) < 0 {
		findings.Add(report.Refusef("Shrinks", "spec.storage", "a volume cannot shrink").Fix("keep at least %s", old.Spec.Storage))
	}
	return findings
}
