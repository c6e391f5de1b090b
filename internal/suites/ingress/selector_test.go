package ingress_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/ingress"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// unreadable stands for a kind that is forbidden.
type unreadable[T any] struct{ read.Reader[T] }

func (unreadable[T]) Get(_, _ string) (*T, error) { return nil, read.ErrUnavailable }

func TestAnUnreadableNamespaceOpensNothingAndClearsNoStatus(t *testing.T) {
	selector, err := labels.Parse("!private")
	require.NoError(t, err)
	classes := class.Inputs{
		Settings:   class.Settings{Names: []string{class.Own}, Namespaces: selector},
		Classes:    unreadable[netv1.IngressClass]{},
		Namespaces: unreadable[corev1.Namespace]{},
	}
	object := &netv1.Ingress{Spec: netv1.IngressSpec{IngressClassName: new(class.Own), Rules: []netv1.IngressRule{{Host: "a.test"}}}}
	assert.True(t, ingress.Served(object, classes), "it has not left the class")

	config := ingress.Translate(object, ingress.Inputs[draft.Annotator, draft.Annotator]{Spec: ingress.SpecInputs{Class: classes}})
	assert.Empty(t, config.Routes)
	assert.True(t, config.Findings.Refused())

	addresses := publish.Inputs{Settings: publish.Settings{Addresses: []string{"192.0.2.1"}}}
	_, write := ingress.Status(object, mirror.Outcome[*routing.Config]{Served: true}, ingress.StatusInputs{Class: classes, Publish: addresses})
	assert.False(t, write)
}
