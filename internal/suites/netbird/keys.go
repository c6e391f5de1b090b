package netbird

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// shownLength is how much of a key the server shows after its creation.
	shownLength   = 5
	setupKeyField = "setup-key"
)

// SecretInputs finds the Secret that holds an object's setup key.
type SecretInputs struct {
	Own read.Children[corev1.Secret]
	All read.Reader[corev1.Secret]
}

// stored returns the key in the owner's Secret, which NetBird's operator may have made.
func (in SecretInputs) stored(owner metav1.Object, name, field string) (string, error) {
	secret, err := in.Own.Get(owner.GetNamespace(), name)
	if errors.Is(err, read.ErrNotFound) {
		secret, err = in.All.Get(owner.GetNamespace(), name)
	}
	switch {
	case errors.Is(err, read.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case !children.OwnedBy(secret, owner):
		return "", provision.Terminal(report.Refusef(children.ReasonConflict, "", "the Secret %s exists and does not belong to this object, so no key is made", name).
			Fix("delete it, or rename this object"))
	}
	return string(secret.Data[field]), nil
}

// keyring is the setup keys of one object: the current one, and any that a rotation or a lost answer has left.
type keyring struct {
	client *api.Client
	owner  metav1.Object
	// id is the field of the owner's status.
	id *string
}

// suffix ends the name of each key that we create, since the name is a key's only text.
func (k keyring) suffix() string { return "-" + Digest(string(k.owner.GetUID()), 12) }

func (k keyring) all(ctx context.Context) ([]*api.SetupKey, error) {
	keys, err := k.client.SetupKeys().List(ctx)
	return slices.DeleteFunc(keys, func(key *api.SetupKey) bool { return key.ID != *k.id && !strings.HasSuffix(key.Name, k.suffix()) }), err
}

func usable(key *api.SetupKey, plain string) bool {
	return key != nil && key.State != "expired" && key.State != "revoked" && len(plain) > shownLength && strings.HasPrefix(key.Key, plain[:shownLength])
}

// ensure returns what the Secret should hold, also with an error. An old key is
// deleted, and the status moves on, only in a pass that finds the new one in the Secret.
func (k keyring) ensure(ctx context.Context, r Rechecker, plain string, wanted api.SetupKeyRequest, missing error) (string, error) {
	current, err := k.client.SetupKeys().Get(ctx, *k.id)
	if err == nil && !usable(current, plain) {
		current, err = k.tidy(ctx, plain)
	}
	if err != nil {
		return plain, err
	}
	if current == nil {
		if missing != nil {
			return plain, missing
		}
		wanted.Name, wanted.Type = wanted.Name+k.suffix(), "reusable"
		created, err := k.client.SetupKeys().Create(ctx, wanted)
		if err != nil {
			return plain, err
		}
		return created.Key, provision.Wait(0, "the key to be stored in its Secret")
	}

	*k.id = current.ID
	if wanted.ExpiresIn > 0 {
		r.RecheckAfter(max(time.Until(current.Expires), time.Second))
	}
	if !current.AutoGroups.Equal(wanted.AutoGroups) {
		if err := k.client.SetAutoGroups(ctx, current.ID, wanted.AutoGroups); err != nil {
			return plain, err
		}
	}
	if current.State == "overused" {
		return plain, provision.Terminal(report.Refusef("KeyOverused", "", "the setup key has reached its usage limit").Fix("delete its Secret to get a new key"))
	}
	return plain, missing
}

// tidy returns the key that the Secret holds, if any, and deletes those that nobody can use.
func (k keyring) tidy(ctx context.Context, plain string) (current *api.SetupKey, err error) {
	keys, err := k.all(ctx)
	if at := slices.IndexFunc(keys, func(key *api.SetupKey) bool { return usable(key, plain) }); at >= 0 {
		current = keys[at]
	}
	for _, key := range keys {
		if err == nil && key != current && (current != nil || key.ID != *k.id) {
			err = k.client.SetupKeys().Delete(ctx, key.ID)
		}
	}
	return current, err
}

func (k keyring) deleteAll(ctx context.Context) error {
	keys, err := k.all(ctx)
	for _, key := range keys {
		if err == nil {
			err = k.client.SetupKeys().Delete(ctx, key.ID)
		}
	}
	return err
}

func secretOf(name, field, value string, labels map[string]string) *corev1.Secret {
	if value == "" {
		return nil
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Data: map[string][]byte{field: []byte(value)}}
}

// keyOfSetupKey selects the key in a SetupKey's Secret.
func keyOfSetupKey(name string) *corev1.SecretKeySelector {
	return secretKey("setup-key-"+name, setupKeyField)
}

func secretKey(name, field string) *corev1.SecretKeySelector {
	return &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: field}
}

// SetupKeyInputs is what EnsureSetupKey reads.
type SetupKeyInputs struct {
	Installation Installation
	Settings     *Settings
	Groups       GroupInputs
	Secrets      SecretInputs
}

// SetupKeyChildren is what a SetupKey gets.
type SetupKeyChildren struct{ Secret *corev1.Secret }

// EnsureSetupKey keeps a valid key in the object's Secret.
func EnsureSetupKey(ctx context.Context, r *provision.Request[nbv1alpha1.SetupKey, nbv1alpha1.SetupKeyStatus], in SetupKeyInputs) (made SetupKeyChildren, err error) {
	m := r.Only()
	defer func() { err = Conclude(r, err, newer(&m.Status.Progress, m.Object)) }()
	spec, secretName := m.Object.Spec, keyOfSetupKey(m.Object.Name).Name
	var life time.Duration
	if spec.Duration != "" {
		// Zero seconds would never expire.
		life, err = time.ParseDuration(spec.Duration)
		if err != nil || life < time.Second {
			return made, provision.Terminal(report.Refusef(reasonInvalid, "spec.duration", "%q cannot be a key's life", spec.Duration).Fix("create the object again, with one such as 24h"))
		}
	}
	plain, err := in.Secrets.stored(m.Object, secretName, setupKeyField)
	if err != nil {
		return made, err
	}
	groups, err := in.Groups.resolve(ctx, m.Object.Namespace, "spec.autoGroups", spec.AutoGroups)
	if err != nil {
		return made, err
	}
	plain, err = keyring{in.Settings.API, m.Object, &m.Status.SetupKeyID}.ensure(ctx, r, plain, api.SetupKeyRequest{
		Name: spec.Name + " " + Signature(in.Installation, m.Object), ExpiresIn: int(life.Seconds()), AutoGroups: groups.ids, Ephemeral: spec.Ephemeral, AllowExtraDNSLabels: spec.AllowExtraDNSLabels,
	}, groups.missing)
	return SetupKeyChildren{secretOf(secretName, setupKeyField, plain, nil)}, err
}

// DeleteSetupKey deletes the object's keys.
func DeleteSetupKey(ctx context.Context, r *provision.Request[nbv1alpha1.SetupKey, nbv1alpha1.SetupKeyStatus], in Inputs) error {
	if len(r.Orphans) > 0 {
		return DeleteOrphans(ctx, in.Settings.API, r.Orphans)
	}
	m := r.Only()
	return concludeDelete(r, keyring{in.Settings.API, m.Object, &m.Status.SetupKeyID}.deleteAll(ctx), newer(&m.Status.Progress, m.Object))
}
