package webhook_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/webhook"
)

const futurePod = `{"metadata":{"name":"web"},"spec":{"novelty":9007199254740993,"containers":[{"name":"app","image":"app","novelty":true}]}}`

func review(t *testing.T, request admissionv1.AdmissionRequest, function func(*corev1.Pod, struct{}) report.Findings) *admissionv1.AdmissionResponse {
	t.Helper()
	rt, err := suite.New(suite.Options{AddToScheme: corev1.AddToScheme})
	require.NoError(t, err)
	require.NoError(t, rt.Setup([]suite.Row{{Register: (&webhook.Hook[corev1.Pod]{
		Kind: kind.New[corev1.Pod](kind.Info{Version: "v1", Kind: "Pod", Namespaced: true}), Path: "/pods",
		Mutates: request.Operation != admissionv1.Delete,
		Review:  suite.Bind(function, func(*suite.Injector) struct{} { return struct{}{} }),
	}).Register}}))
	require.Len(t, rt.Webhooks, 1)

	request.Namespace = "shop"
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: &request})
	require.NoError(t, err)
	call, answer := httptest.NewRequest(http.MethodPost, "/pods", bytes.NewReader(body)), httptest.NewRecorder()
	call.Header.Set("Content-Type", "application/json")
	rt.Webhooks[0].Handler.ServeHTTP(answer, call)
	var reviewed admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &reviewed))
	return reviewed.Response
}

func TestPatchHoldsOnlyWhatTheFunctionChanged(t *testing.T) {
	create := admissionv1.AdmissionRequest{Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: []byte(futurePod)}}
	assert.Empty(t, review(t, create, func(*corev1.Pod, struct{}) report.Findings { return nil }).Patch)

	response := review(t, create, func(pod *corev1.Pod, _ struct{}) report.Findings {
		pod.Labels = map[string]string{"in": pod.Namespace}
		pod.Spec.Containers[0].Image = "app:2"
		pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, corev1.Container{Name: "sidecar"})
		return report.Findings{report.Warnf("Slow", "spec", "two\nlines"), report.Notef("Quiet", "", "unsaid")}
	})
	require.True(t, response.Allowed)
	assert.Equal(t, []string{"spec: two lines"}, response.Warnings)
	patch, err := jsonpatch.DecodePatch(response.Patch)
	require.NoError(t, err)
	patched, err := patch.Apply([]byte(futurePod))
	require.NoError(t, err)
	assert.JSONEq(t, `{"metadata":{"name":"web","labels":{"in":"shop"}},"spec":{"novelty":9007199254740993,"containers":[
		{"name":"sidecar","resources":{}},{"name":"app","image":"app:2","novelty":true}]}}`, string(patched))
}

func TestRefusalDeniesADeletion(t *testing.T) {
	deletion := admissionv1.AdmissionRequest{Operation: admissionv1.Delete, OldObject: runtime.RawExtension{Raw: []byte(futurePod)}}
	response := review(t, deletion, func(pod *corev1.Pod, _ struct{}) report.Findings {
		return report.Findings{report.Refusef("InUse", "", "%s is in use", pod.Name).Fix("wait")}
	})
	assert.False(t, response.Allowed)
	assert.Equal(t, "web is in use; wait", response.Result.Message)
}

func TestAStoredObjectThatWouldBeRefusedCanLoseItsFinalizer(t *testing.T) {
	const stored = `{"metadata":{"name":"web","finalizers":["a/b"],"annotations":{"signalbox.dev/provision.b":"{}"}},"spec":{"hostname":"bad"}}`
	update := func(updated string, function func(*corev1.Pod, struct{}) report.Findings) *admissionv1.AdmissionResponse {
		return review(t, admissionv1.AdmissionRequest{
			Operation: admissionv1.Update, OldObject: runtime.RawExtension{Raw: []byte(stored)}, Object: runtime.RawExtension{Raw: []byte(updated)},
		}, function)
	}
	always := func(*corev1.Pod, struct{}) report.Findings {
		return report.Findings{report.Refusef("Bad", "", "it is bad")}
	}
	const released = `{"metadata":{"name":"web"},"spec":{"hostname":"bad"}}`
	response := update(released, always)
	assert.True(t, response.Allowed)
	assert.Equal(t, []string{"it is bad"}, response.Warnings)

	assert.False(t, update(`{"metadata":{"name":"web"},"spec":{"hostname":"bad","novelty":1}}`, always).Allowed, "a field that the Go type lacks")
	assert.False(t, update(`{"metadata":{"name":"web","labels":{"a":"b"}},"spec":{"hostname":"bad"}}`, always).Allowed, "a label")
	assert.False(t, update(released, func(pod *corev1.Pod, _ struct{}) (findings report.Findings) {
		if len(pod.Finalizers) == 0 {
			findings.Add(report.Refusef("Unprotected", "", "the finalizer must stay"))
		}
		return findings
	}).Allowed, "a refusal of this very change")
}

func TestADeletionEndsThoughAnotherWebhookChangesTheObject(t *testing.T) {
	response := review(t, admissionv1.AdmissionRequest{
		Operation: admissionv1.Update,
		OldObject: runtime.RawExtension{Raw: []byte(`{"metadata":{"name":"web","deletionTimestamp":"2026-01-01T00:00:00Z","finalizers":["a/b"]}}`)},
		Object:    runtime.RawExtension{Raw: []byte(`{"metadata":{"name":"web","deletionTimestamp":"2026-01-01T00:00:00Z","labels":{"default":"added"}}}`)},
	}, func(*corev1.Pod, struct{}) report.Findings {
		return report.Findings{report.Refusef("Bad", "", "it is bad")}
	})
	assert.True(t, response.Allowed)
}
