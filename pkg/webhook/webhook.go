// Package webhook is the shape that answers the API server's admission requests
// with a typed function. It runs on every replica.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Hook is one row. A Refusal among the function's findings denies the request,
// and each Warning is shown to the client.
type Hook[T any] struct {
	Kind kind.Of[T]
	Path string
	// Review gets the incoming object or, for a deletion, the stored one. It may
	// run more than once for a request, each time on a fresh copy.
	Review suite.Bound[T, report.Findings]
	// ReviewUpdate takes the place of Review in a row that compares the incoming object with the stored one.
	ReviewUpdate func(*suite.Injector) Compare[T]
	// SkipsCreate is true if the API server does not ask about new objects.
	SkipsCreate bool
	// Mutates sends Review's changes to the object back as a patch.
	Mutates  bool
	FailOpen bool
}

// Compare reviews an update. old is nil for any other request.
type Compare[T any] func(old, updated *T) report.Findings

// BindUpdate pairs a suite's function with the generated constructor of its inputs.
func BindUpdate[T, I any](function func(old, updated *T, in I) report.Findings, inputs func(*suite.Injector) I) func(*suite.Injector) Compare[T] {
	return func(injector *suite.Injector) Compare[T] {
		in := inputs(injector)
		return func(old, updated *T) report.Findings {
			if old == nil {
				return nil
			}
			return function(old, updated, in)
		}
	}
}

func (h *Hook[T]) bind(injector *suite.Injector) Compare[T] {
	if h.ReviewUpdate != nil {
		return h.ReviewUpdate(injector)
	}
	review := h.Review(injector)
	return func(_, object *T) report.Findings { return review(object) }
}

// Register gives the runtime the row's handler, for a manager's webhook server.
func (h *Hook[T]) Register(rt *suite.Runtime, row suite.Row) error {
	h.bind(rt.NewInjector()) // Finds missing settings now.
	count := rt.Reconciles(row)
	hook := suite.Webhook{Path: h.Path, FailOpen: h.FailOpen, Mutates: h.Mutates, Handler: &admission.Webhook{
		LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return rt.Log.WithValues("webhook", h.Path) },
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			response, err := h.answer(ctx, rt, &request)
			count.Count(err)
			if err != nil {
				return admission.Errored(http.StatusInternalServerError, err)
			}
			return response
		}),
	}}
	if !h.SkipsCreate {
		hook.Admit = func(object kind.Object) (report.Findings, error) { return h.admit(rt, object) }
	}
	rt.Webhooks = append(rt.Webhooks, hook)
	return nil
}

func (h *Hook[T]) admit(rt *suite.Runtime, object kind.Object) (findings report.Findings, err error) {
	if kind.As[T](object) == nil {
		return nil, nil
	}
	if !h.Mutates {
		object, _ = object.DeepCopyObject().(kind.Object)
	}
	injector, tracker := rt.NewInjector(), &store.Tracker{Wake: func() {}}
	defer rt.Store.Forget(tracker)
	err = rt.Recover(func() {
		injector.Track(tracker, func() { findings = h.bind(injector)(nil, kind.As[T](object)) })
	})
	return findings, err
}

// answer runs the function until none of its reads is still being fetched.
func (h *Hook[T]) answer(ctx context.Context, rt *suite.Runtime, request *admission.Request) (admission.Response, error) {
	injector, woken := rt.NewInjector(), make(chan struct{}, 1)
	tracker := &store.Tracker{Wake: func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}}
	defer rt.Store.Forget(tracker)
	review := h.bind(injector)
	for {
		old, object, err := h.decode(request)
		if err != nil {
			return admission.Response{}, err
		}
		// Compared with itself, not the request, or the patch would remove fields that the Go type lacks.
		before, err := json.Marshal(object)
		if err != nil {
			return admission.Response{}, err
		}
		var findings report.Findings
		reads := injector.Track(tracker, func() {
			findings = review(old, object)
			if findings.Refused() && (h.endsDeletion(old, object) || changesOnlyBookkeeping(request)) {
				findings = withoutOldRefusals(findings, review(old, old))
			}
		})
		if !reads.Pending {
			return h.respond(request, before, object, findings)
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return admission.Response{}, errors.New("the objects needed for this review are not fetched yet")
		}
	}
}

// decode returns a nil old object unless the request is an update.
func (h *Hook[T]) decode(request *admission.Request) (old, object *T, err error) {
	incoming := request.Object.Raw
	switch request.Operation {
	case admissionv1.Delete:
		incoming = request.OldObject.Raw
	case admissionv1.Update:
		old, err = h.decodeOne(request.OldObject.Raw, request.Namespace)
		if err != nil {
			return nil, nil, err
		}
	}
	object, err = h.decodeOne(incoming, request.Namespace)
	return old, object, err
}

func (h *Hook[T]) decodeOne(text []byte, namespace string) (*T, error) {
	object := new(T)
	if err := json.Unmarshal(text, object); err != nil {
		return nil, err
	}
	if h.Kind.Namespaced {
		h.Kind.Object(object).SetNamespace(namespace)
	}
	return object, nil
}

func (h *Hook[T]) respond(request *admission.Request, before []byte, object *T, findings report.Findings) (admission.Response, error) {
	var warnings, refusals []string
	for _, finding := range findings {
		// The API server drops a warning that holds a control character.
		text := strings.Join(strings.Fields(finding.String()), " ")
		switch finding.Severity {
		case report.Warning:
			warnings = append(warnings, text)
		case report.Refusal:
			refusals = append(refusals, text)
		}
	}
	response := admission.Allowed("")
	if len(refusals) > 0 {
		response = admission.Denied(strings.Join(refusals, "\n"))
	} else if h.Mutates {
		changed, err := withChanges(request.Object.Raw, before, object)
		if err != nil {
			return response, err
		}
		response = admission.PatchResponseFromRaw(request.Object.Raw, changed)
	}
	return response.WithWarnings(warnings...), nil
}
