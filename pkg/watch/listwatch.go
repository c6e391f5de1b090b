package watch

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
)

// listWatch wraps an informer's calls. It reports their failures, and retries
// them itself, because the reflector would back off for up to a minute.
type listWatch struct {
	calls   toolscache.ListerWatcherWithContext
	watcher *watcher
	source  *source
	streams bool
	// relists is true if an earlier informer has filled the store.
	relists bool
	gone    func()
}

// IsWatchListSemanticsUnSupported tells the reflector not to ask for a streamed list.
func (l *listWatch) IsWatchListSemanticsUnSupported() bool { return !l.streams }

func (l *listWatch) ListWithContext(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
	if l.relists && options.ResourceVersion == "0" {
		options.ResourceVersion = "" // "0" allows an answer that is older than the store.
	}
	err = l.retry(ctx, false, func() (err error) {
		if l.source.onlyMetadata() {
			list, err = listVersions(ctx, l.calls.ListWithContext)
		} else {
			list, err = l.calls.ListWithContext(ctx, options)
		}
		return err
	})
	return list, err
}

func (l *listWatch) WatchWithContext(ctx context.Context, options metav1.ListOptions) (events apiwatch.Interface, err error) {
	err = l.retry(ctx, options.SendInitialEvents != nil, func() (err error) {
		events, err = l.calls.WatchWithContext(ctx, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.watcher.link.up()
	return drainedWatch{events}, nil
}

// drainedWatch discards the events that are left when it stops. The cache passes a
// metadata watch through watch.Filter, whose goroutine would wait for ever to deliver one.
type drainedWatch struct{ apiwatch.Interface }

func (w drainedWatch) Stop() {
	w.Interface.Stop()
	go func() {
		for range w.ResultChan() {
			continue
		}
	}()
}

// retry returns only the errors that the reflector answers with another kind of request.
func (l *listWatch) retry(ctx context.Context, streamed bool, call func() error) error {
	for failures := 0; ; failures++ {
		err := call()
		switch {
		case err == nil:
			if failures > 0 {
				l.watcher.watching(l.source)
			}
			return nil
		case apierrors.IsNotFound(err):
			l.gone()
			return err
		case ctx.Err() != nil, streamed && !unanswered(err), apierrors.IsResourceExpired(err), apierrors.IsGone(err),
			apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
			return err
		}
		l.watcher.failed(err)
		if !backoff.Sleep(ctx, wait.Jitter(retry.Delay(failures), retryJitter)) {
			return ctx.Err()
		}
	}
}

// List and Watch complete toolscache.ListerWatcher. The reflector calls the two above.
func (l *listWatch) List(options metav1.ListOptions) (runtime.Object, error) {
	return l.ListWithContext(context.Background(), options)
}

func (l *listWatch) Watch(options metav1.ListOptions) (apiwatch.Interface, error) {
	return l.WatchWithContext(context.Background(), options)
}
