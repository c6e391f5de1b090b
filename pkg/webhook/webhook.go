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
	// Mutates sends Review's changes to the object back as a patch.
	Mutates  bool
	FailOpen bool
}

// Register gives the runtime the row's handler, for a manager's webhook server.
func (h *Hook[T]) Register(rt *suite.Runtime, row suite.Row) error {
	h.Review(rt.NewInjector()) // Finds missing settings now.
	count := rt.Reconciles(row)
	rt.Webhooks = append(rt.Webhooks, suite.Webhook{Path: h.Path, FailOpen: h.FailOpen, Handler: &admission.Webhook{
		LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return rt.Log.WithValues("webhook", h.Path) },
		Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
			response, err := h.answer(ctx, rt, &request)
			if count.Count(err); err != nil {
				return admission.Errored(http.StatusInternalServerError, err)
			}
			return response
		}),
	}})
	return nil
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
	review := h.Review(injector)
	for {
		object, err := h.decode(request)
		if err != nil {
			return admission.Response{}, err
		}
		// Compared with itself, not the request, or the patch would remove fields that the Go type lacks.
		before, err := json.Marshal(object)
		if err != nil {
			return admission.Response{}, err
		}
		var findings report.Findings
		if reads := injector.Track(tracker, func() { findings = review(object) }); !reads.Pending {
			return h.respond(request, before, object, findings)
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return admission.Response{}, errors.New("the objects needed for this review are not fetched yet")
		}
	}
}

func (h *Hook[T]) decode(request *admission.Request) (*T, error) {
	raw := request.Object.Raw
	if request.Operation == admissionv1.Delete {
		raw = request.OldObject.Raw
	}
	object := new(T)
	if err := json.Unmarshal(raw, object); err != nil {
		return nil, err
	}
	if h.Kind.Namespaced {
		h.Kind.Object(object).SetNamespace(request.Namespace)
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
