package watch

import (
	"strconv"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
)

// markerNamespace is not a valid name, so no object's request has it.
const markerNamespace = "/"

// markers tell when a list has been reconciled. An informer's "synced" says only that it is queued.
type markers struct {
	count   atomic.Int64
	waiting sync.Map
}

// add returns a request that is never reconciled. The worker closes reached in its place.
func (m *markers) add(reached chan<- struct{}) reconcile.Request {
	marker := reconcile.Request{NamespacedName: store.Key{Namespace: markerNamespace, Name: strconv.FormatInt(m.count.Add(1), 10)}}
	m.waiting.Store(marker, reached)
	return marker
}

func (m *markers) newQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	return markedQueue{workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Name: name}), m}
}

type markedQueue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	markers *markers
}

func (q markedQueue) Get() (reconcile.Request, bool) {
	for {
		request, shutdown := q.TypedRateLimitingInterface.Get()
		if request.Namespace != markerNamespace {
			return request, shutdown
		}
		stored, _ := q.markers.waiting.LoadAndDelete(request)
		if reached, ok := stored.(chan<- struct{}); ok {
			close(reached)
		}
		q.Done(request)
	}
}
