// Package leasestore keeps a value in a Lease, so that it outlives the process.
// A Lease is the one kind that the manager may write for itself.
package leasestore

import (
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const loadTimeout = 20 * time.Second

// Store reads and writes one annotation of one Lease, as JSON.
type Store[T any] struct {
	api        client.Client
	lease      types.NamespacedName
	annotation string
}

// New calls no API.
func New[T any](rt *suite.Runtime, lease types.NamespacedName, annotation string) *Store[T] {
	return &Store[T]{api: rt.Client, lease: lease, annotation: annotation}
}

// Load returns the zero value if none has been saved.
func (s *Store[T]) Load(ctx context.Context) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	var value T
	lease := &coordinationv1.Lease{}
	err := s.api.Get(ctx, s.lease, lease)
	// A Lease that may not be read can never have been written.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return value, nil
	}
	if err != nil {
		return value, err
	}
	err = json.Unmarshal([]byte(lease.Annotations[s.annotation]), &value)
	return value, err
}

// Save writes only a value that differs from the stored one.
func (s *Store[T]) Save(ctx context.Context, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.lease.Namespace, Name: s.lease.Name}}
	err = s.api.Get(ctx, s.lease, lease)
	if apierrors.IsNotFound(err) {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, s.annotation, string(encoded))
		return s.api.Create(ctx, lease)
	}
	if err != nil {
		return err
	}
	if lease.Annotations[s.annotation] == string(encoded) {
		return nil
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, s.annotation, string(encoded))
	return s.api.Update(ctx, lease)
}
