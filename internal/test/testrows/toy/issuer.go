package toy

import (
	"context"
	"errors"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
)

// Issuer is the remote side of Issue and Revoke.
type Issuer struct {
	Down   atomic.Bool
	Tokens int
}

// IssuerInputs is what they read.
type IssuerInputs struct{ Issuer *Issuer }

// Issue gets a token once, and from then on keeps the child that holds it.
func Issue(_ context.Context, r *Request, in IssuerInputs) (Maps, error) {
	r.Only().Status = StatusOf("issued")
	switch {
	case in.Issuer.Tokens == 0:
		in.Issuer.Tokens++
		return Maps{[]*corev1.ConfigMap{ConfigMap("token", "shown once")}}, nil
	case r.Only().Object.Labels["drop"] == "":
		r.Keep("token")
	}
	return Maps{}, nil
}

// Revoke fails while the issuer is down.
func Revoke(_ context.Context, _ *Request, in IssuerInputs) error {
	if in.Issuer.Down.Load() {
		return errors.New("the service is down")
	}
	in.Issuer.Tokens = 0
	return nil
}
