package watch

import (
	"context"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// source is one API version that can fill a table.
type source interface {
	info() kind.Info
	// open returns the calls to make, an empty object of the type that they return, and where those go.
	open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error)
	offer(object runtime.Object) bool
}

// sink takes what a reflector delivers.
type sink interface {
	trim(object kind.Object)
	put(object kind.Object)
	remove(object kind.Object)
	replace(objects []kind.Object)
}

// stream is a reflector that writes straight into the store. An informer in
// between would add a queue, a goroutine and a second copy of every key.
type stream struct {
	source    source
	sink      sink
	reflector *cache.Reflector
	onListed  func()
}

func openStream(ctx context.Context, s *session, from source, selector, namespace string, link *link) (*stream, error) {
	streaming, err := s.discovery.streamsLists(ctx)
	if err != nil {
		return nil, err
	}
	calls, example, sink, err := from.open(s, namespace)
	if err != nil {
		return nil, err
	}
	opened := &stream{source: from, sink: sink}
	observed := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			return calls.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			options.LabelSelector = selector
			events, err := calls.WatchWithContext(ctx, options)
			if err != nil {
				link.down()
			} else {
				link.up()
			}
			return events, err
		},
	}
	opened.reflector = cache.NewReflectorWithOptions(
		cache.ToListWatcherWithWatchListSemantics(observed, plainLists(!streaming)), example, opened,
		cache.ReflectorOptions{
			Name:    from.info().String(),
			Backoff: &wait.Backoff{Duration: firstRetry, Cap: lastRetry, Factor: 2, Jitter: 0.5, Steps: math.MaxInt32},
		})
	return opened, nil
}

// plainLists tells the reflector not to ask for a streamed list.
type plainLists bool

func (p plainLists) IsWatchListSemanticsUnSupported() bool { return bool(p) }

// trimmed narrows what the reflector delivers, which it has checked against the example object.
func (s *stream) trimmed(delivered any) kind.Object {
	object, _ := delivered.(kind.Object)
	s.sink.trim(object)
	return object
}

func (s *stream) Add(object any) error {
	s.sink.put(s.trimmed(object))
	return nil
}

func (s *stream) Update(object any) error { return s.Add(object) }

func (s *stream) Delete(object any) error {
	s.sink.remove(s.trimmed(object))
	return nil
}

func (s *stream) Replace(delivered []any, _ string) error {
	objects := make([]kind.Object, len(delivered))
	for i, object := range delivered {
		objects[i] = s.trimmed(object)
	}
	s.sink.replace(objects)
	s.onListed()
	return nil
}

func (*stream) Resync() error { return nil }

// Transformer trims the objects of a streamed list as they arrive.
func (s *stream) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.trimmed(object), nil }
}

func (s *session) restClient(info kind.Info) (rest.Interface, error) {
	return apiutil.RESTClientForGVK(info.GroupVersionKind(), false, false, s.Config, serializer.NewCodecFactory(s.Scheme), s.HTTP)
}

func (s *session) listWatch(info kind.Info, namespace string) (*cache.ListWatch, error) {
	client, err := s.restClient(info)
	if err != nil {
		return nil, err
	}
	return cache.NewFilteredListWatchFromClient(client, info.Resource, namespace, func(*metav1.ListOptions) {}), nil
}
