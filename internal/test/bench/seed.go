//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
)

const seedWorkers = 16

// storage is where the API server keeps a kind. Other kinds, such as Services with their
// allocated addresses, are created the usual way.
var storage = map[string]struct {
	folder string
	custom bool
}{
	"Ingress":       {folder: "ingress"},
	"Secret":        {folder: "secrets"},
	"EndpointSlice": {folder: "endpointslices"},
	"HTTPRoute":     {"gateway.networking.k8s.io/httproutes", true},
	"KongConsumer":  {"configuration.konghq.com/kongconsumers", true},
}

// seeder fills a cluster by writing to etcd what the API server would, which is several
// times faster. Nothing that is timed is created this way.
type seeder struct {
	*cluster
	etcd http.Client

	mu sync.Mutex
	// models have the server's own metadata for each kind, from a dry run.
	models map[schema.GroupVersionKind]client.Object
	newest map[schema.GroupVersionKind]seeded
}

type seeded struct {
	object   client.Object
	revision int64
}

// load creates the objects of each number in [from, to).
func (c *cluster) load(ctx context.Context, from, to int, objects func(int) []client.Object) error {
	s := &seeder{
		cluster: c, etcd: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: seedWorkers}},
		models: map[schema.GroupVersionKind]client.Object{}, newest: map[schema.GroupVersionKind]seeded{},
	}
	defer s.etcd.CloseIdleConnections()
	group, seeding := errgroup.WithContext(ctx)
	group.SetLimit(seedWorkers)
	for i := from; i < to && seeding.Err() == nil; i++ {
		group.Go(func() error {
			for _, object := range objects(i) {
				if err := s.seed(seeding, object); err != nil {
					return fmt.Errorf("loading %T %s: %w", object, object.GetName(), err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.awaitCaches(ctx)
}

func (s *seeder) seed(ctx context.Context, object client.Object) error {
	kind, err := s.Client.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	place, known := storage[kind.Kind]
	if !known {
		return s.Client.Create(ctx, object)
	}
	model, err := s.model(ctx, kind, object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(metav1.Now())
	object.SetGeneration(model.GetGeneration())
	object.SetManagedFields(model.GetManagedFields())
	var value bytes.Buffer
	if place.custom {
		err = json.NewEncoder(&value).Encode(object)
	} else {
		err = protobuf.NewSerializer(nil, nil).Encode(object, &value)
	}
	if err != nil {
		return err
	}
	revision, err := s.call(ctx, "put", map[string][]byte{"key": []byte(path.Join("/registry", place.folder, namespace, object.GetName())), "value": value.Bytes()})
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision > s.newest[kind].revision {
		s.newest[kind] = seeded{object, revision}
	}
	return err
}

func (s *seeder) model(ctx context.Context, kind schema.GroupVersionKind, object client.Object) (client.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.models[kind] == nil {
		model, _ := object.DeepCopyObject().(client.Object)
		model.SetName("model") // The object itself may be there already, and be loaded anew.
		if err := s.Client.Create(ctx, model, client.DryRunAll); err != nil {
			return nil, err
		}
		s.models[kind] = model
	}
	return s.models[kind], nil
}

// call makes one of etcd's key-value calls.
func (s *seeder) call(ctx context.Context, method string, arguments map[string][]byte) (revision int64, err error) {
	body, err := json.Marshal(arguments)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.EtcdURL()+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := s.etcd.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("etcd answered %s", response.Status)
	}
	var answer struct {
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Header.Revision, err
}

// awaitCaches waits until the API server's caches have each kind's newest object.
func (s *seeder) awaitCaches(ctx context.Context) error {
	cached := &client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: "0"}}
	for kind, newest := range s.newest {
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
			return s.Client.Get(ctx, client.ObjectKeyFromObject(newest.object), newest.object, cached) == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for the API server to show the last %s: %w", kind.Kind, err)
		}
	}
	return nil
}

// empty removes what a section has left.
func (c *cluster) empty(ctx context.Context) error {
	s := &seeder{cluster: c}
	for _, place := range storage {
		folder := path.Join("/registry", place.folder)
		// '0' follows '/'.
		if _, err := s.call(ctx, "deleterange", map[string][]byte{"key": []byte(folder + "/"), "range_end": []byte(folder + "0")}); err != nil {
			return err
		}
	}
	for _, object := range []client.Object{
		&corev1.Service{}, &corev1.Secret{}, &discoveryv1.EndpointSlice{}, &netv1.Ingress{},
		&gatewayv1.Gateway{}, &gatewayv1.GatewayClass{}, &gatewayv1.HTTPRoute{}, &kongv1.KongPlugin{}, &kongv1.KongConsumer{},
	} {
		kind, err := c.Client.GroupVersionKindFor(object)
		if err != nil {
			return err
		}
		err = errors.Join(
			c.Client.DeleteAllOf(ctx, object, client.InNamespace(namespace)),
			c.Client.DeleteAllOf(ctx, object, client.InNamespace(tenant)),
		)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return err
		}
		left := &metav1.PartialObjectMetadataList{}
		err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
			left.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			err := c.Client.List(ctx, left, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
			// No manager is left to take its finalizer off a GatewayClass.
			for i := range left.Items {
				if held := &left.Items[i]; len(held.Finalizers) > 0 {
					held.SetGroupVersionKind(kind)
					_ = c.Client.Patch(ctx, held, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
				}
			}
			// The API server puts its own Service and slice back.
			return err == nil && !slices.ContainsFunc(left.Items, func(o metav1.PartialObjectMetadata) bool { return o.Name != "kubernetes" }), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for the last %s to go: %w", kind.Kind, err)
		}
	}
	return nil
}
