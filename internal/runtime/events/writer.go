package events

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	maxMessage    = 1024
	maxNamePrefix = 200
)

// Writer returns the leader's work of turning findings into Events.
//
// client-go's recorders merge Events that share a reason, drop them under load
// and repeat them after a restart. Here an Event's name is a hash of what it
// says, so each finding is reported once, whichever replica leads.
func (rec *Recorder) Writer(c client.Client, component string) func(context.Context) {
	queue := &leader.Queue[pendingEvent]{Workers: 2, Retry: backoff.Exponential{First: 50 * time.Millisecond, Max: 5 * time.Minute}}
	queue.Handle = func(ctx context.Context, p pendingEvent) error {
		if !rec.isDue(p) {
			return nil
		}
		err := write(ctx, c, newEvent(&p.object, p.finding, component), p.recurs)
		if err != nil && ctx.Err() == nil {
			rec.log.Error(err, "Cannot write an Event", "object", p.object.String())
		}
		return err
	}
	queue.CatchUp = func() {
		rec.mu.Lock()
		defer rec.mu.Unlock()
		for key, n := range rec.standing {
			for _, finding := range n.reported() {
				queue.Add(pendingEvent{key: key, object: n.object, finding: finding})
			}
		}
	}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.onNew = queue.Add
	return queue.Run
}

// Collect keeps Events in memory, in place of a Writer. It returns the function that lists those that are due.
func (rec *Recorder) Collect(component string) func() []*corev1.Event {
	var reported []pendingEvent
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.onNew = func(p pendingEvent) {
		if !slices.Contains(reported, p) {
			reported = append(reported, p)
		}
	}
	return func() (events []*corev1.Event) {
		for _, p := range reported {
			if rec.isDue(p) {
				events = append(events, newEvent(&p.object, p.finding, component))
			}
		}
		return events
	}
}

// isDue is false for a fault that no longer stands. A Normal Event tells what happened, and so stays true.
func (rec *Recorder) isDue(p pendingEvent) bool {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if p.object.UID == "" {
		return false
	}
	n := rec.standing[p.key]
	return p.finding.Normal || n != nil && n.object.UID == p.object.UID && slices.Contains(n.findings, p.finding)
}

func write(ctx context.Context, c client.Client, event *corev1.Event, recurs bool) error {
	now := event.LastTimestamp.UTC().Format(time.RFC3339)
	err := c.Create(ctx, event)
	switch {
	case apierrors.IsAlreadyExists(err) && recurs:
		return c.Patch(ctx, event, client.RawPatch(types.MergePatchType, []byte(`{"lastTimestamp":"`+now+`"}`)))
	case apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	default:
		return err
	}
}

func newEvent(object *report.Object, finding report.Finding, component string) *corev1.Event {
	message := finding.String()
	digest := sha256.Sum256([]byte(object.UID + "\n" + finding.Reason + "\n" + message))
	prefix := strings.TrimRight(object.Name[:min(len(object.Name), maxNamePrefix)], ".-")
	now := metav1.Now()
	eventType := corev1.EventTypeWarning
	if finding.Normal {
		eventType = corev1.EventTypeNormal
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(object.Namespace, metav1.NamespaceDefault),
			Name:      fmt.Sprintf("%s.%x", prefix, digest[:8]),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: object.APIVersion(), Kind: object.Kind,
			Namespace: object.Namespace, Name: object.Name, UID: types.UID(object.UID),
		},
		Type:           eventType,
		Reason:         finding.Reason,
		Message:        strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""),
		Source:         corev1.EventSource{Component: component},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
}
