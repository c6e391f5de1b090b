package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	strictjson "sigs.k8s.io/json"

	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// input is one object from a file.
type input struct {
	// place is its file and line.
	place string
	// written is in the file's version, and key in the version that the rows watch.
	written *unstructured.Unstructured
	key     simulated.Key
}

func (in *input) fail(err error) error {
	return fmt.Errorf("%s: %s %s: %w", in.place, in.key.Kind, in.key.Name, err)
}

// read returns the objects of the kinds that a row watches, and reports every problem at once.
func (r *renderer) read() (inputs []*input, err error) {
	var errs []error
	reader := &manifest.Reader{
		Scheme: r.rt.Scheme,
		Stdin:  r.Stdin,
		// Defaults are applied to the fields as written, so the reader decodes nothing.
		Wants: func(schema.GroupVersionKind) string { return "" },
		OnSkipped: func(found manifest.Skipped, fields map[string]any) {
			in, err := r.newInput(found, fields)
			errs = append(errs, err)
			if in != nil {
				inputs = append(inputs, in)
			}
		},
	}
	reader.Read(r.Paths...)
	for i := range reader.Problems {
		errs = append(errs, &reader.Problems[i])
	}
	places := map[simulated.Key]string{}
	for _, in := range inputs {
		if first, repeated := places[in.key]; repeated {
			errs = append(errs, in.fail(fmt.Errorf("it is also at %s; keep one", first)))
		}
		places[in.key] = in.place
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(inputs) == 0 {
		return nil, errors.New("the files hold no object of a kind that this operator watches")
	}
	return inputs, nil
}

// newInput returns nil for an object that no row would see.
func (r *renderer) newInput(found manifest.Skipped, fields map[string]any) (*input, error) {
	in := &input{place: fmt.Sprintf("%s:%d", found.File, found.Line), written: &unstructured.Unstructured{}}
	watched, isWatched := r.watchedVersion(found.Kind)
	if !isWatched {
		r.notef("%s: no row watches the kind %s, so it is skipped", in.place, found.Kind.GroupKind())
		return nil, nil
	}
	in.key.GroupVersionKind, in.key.Name = watched.GroupVersionKind(), found.Name
	if found.Name == "" {
		return nil, fmt.Errorf("%s: %s has no metadata.name", in.place, found.Kind.Kind)
	}
	text, err := json.Marshal(fields)
	if err == nil {
		err = utiljson.Unmarshal(text, &in.written.Object)
	}
	if err != nil {
		return nil, in.fail(err)
	}
	in.written.SetGroupVersionKind(found.Kind)
	if watched.Namespaced {
		in.key.Namespace = cmp.Or(found.Namespace, r.Namespace)
	}
	in.written.SetNamespace(in.key.Namespace)
	if r.hasRow(suite.Provision, found.Kind.GroupKind()) {
		r.notef("%s: the Provision row of %s is not run, since it would call a remote service", in.place, found.Kind.Kind)
	}
	return in, nil
}

// watchedVersion prefers the version that is asked for.
func (r *renderer) watchedVersion(gvk schema.GroupVersionKind) (watched kind.Info, found bool) {
	if info, exact := r.api.Kinds[gvk]; exact {
		return info, true
	}
	for other, info := range r.api.Kinds {
		if other.GroupKind() == gvk.GroupKind() && (!found || other.Version < watched.Version) {
			watched, found = info, true
		}
	}
	return watched, found
}

// admit stores the inputs as an API server would: with their defaults, converted, and reviewed by the webhook rows.
func (r *renderer) admit(ctx context.Context, inputs []*input) error {
	var errs []error
	for _, in := range inputs {
		object, err := r.decodeWithDefaults(in)
		if err == nil {
			err = r.store(ctx, object)
		}
		if err != nil {
			errs = append(errs, in.fail(err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	// A webhook may read any of the others, whatever their order.
	stored := r.api.Snapshot()
	for _, in := range inputs {
		if err := r.review(ctx, in, stored[in.key]); err != nil {
			errs = append(errs, in.fail(err))
		}
	}
	return errors.Join(errs...)
}

func (r *renderer) decodeWithDefaults(in *input) (client.Object, error) {
	gvk := in.written.GroupVersionKind()
	at := slices.IndexFunc(r.rt.Rows, func(row suite.Row) bool { return row.Defaults != "" && row.Kind.GroupVersionKind() == gvk })
	if at >= 0 {
		var schema defaults
		if err := utiljson.Unmarshal([]byte(r.rt.Rows[at].Defaults), &schema); err != nil {
			return nil, err
		}
		schema.apply(in.written.Object)
	}
	object, err := r.decode(in.written, in.key.GroupVersionKind)
	if secret, ok := object.(*corev1.Secret); ok {
		foldStringData(secret)
	}
	return object, err
}

func foldStringData(secret *corev1.Secret) {
	for name, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[name] = []byte(value)
	}
	secret.StringData = nil
}

// decode refuses unknown fields, as kubectl has the API server do.
func (r *renderer) decode(written *unstructured.Unstructured, watched schema.GroupVersionKind) (client.Object, error) {
	object, err := r.api.NewObject(written.GroupVersionKind())
	if err != nil {
		return nil, fmt.Errorf("the operator does not know the apiVersion %s; write %s", written.GetAPIVersion(), watched.GroupVersion())
	}
	text, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	// Only a file is held to the Go type. A cluster may be newer.
	unknown, err := strictjson.UnmarshalStrict(text, object, strictjson.DisallowUnknownFields)
	if err == nil && r.Cluster == nil {
		err = errors.Join(unknown...)
	}
	if err != nil || written.GroupVersionKind() == watched {
		return object, err
	}
	return r.convert(object, watched)
}

func (r *renderer) convert(from runtime.Object, to schema.GroupVersionKind) (client.Object, error) {
	converted, err := r.api.NewObject(to)
	if err != nil {
		return nil, err
	}
	hub, isHub := from.(conversion.Hub)
	if spoke, isSpoke := from.(conversion.Convertible); isSpoke {
		hub, isHub = r.newHub(to.GroupKind())
		if isHub {
			err = spoke.ConvertTo(hub)
		}
	}
	if err != nil {
		return nil, err
	}
	if !isHub {
		return nil, fmt.Errorf("the operator cannot convert this version; write %s", to.GroupVersion())
	}
	if spoke, isSpoke := converted.(conversion.Convertible); isSpoke {
		return converted, spoke.ConvertFrom(hub)
	}
	converted, _ = hub.(client.Object)
	return converted, nil
}

func (r *renderer) newHub(of schema.GroupKind) (conversion.Hub, bool) {
	for _, version := range r.rt.Scheme.VersionsForGroupKind(of) {
		object, _ := r.rt.Scheme.New(version.WithKind(of.Kind)) // The scheme has just listed it.
		if hub, ok := object.(conversion.Hub); ok {
			return hub, true
		}
	}
	return nil, false
}

// review runs the Default rows, and then the Validate rows.
func (r *renderer) review(ctx context.Context, in *input, before client.Object) error {
	object, _ := before.DeepCopyObject().(client.Object)
	var denials []error
	for _, mutating := range []bool{true, false} {
		for _, hook := range r.rt.Webhooks {
			if hook.Admit == nil || hook.Mutates != mutating {
				continue
			}
			findings, err := hook.Admit(object)
			denials = append(denials, err)
			for _, finding := range findings {
				switch finding.Severity {
				case report.Refusal:
					denials = append(denials, fmt.Errorf("its webhook denies it: %s", finding))
				case report.Warning:
					r.notef("%s: warning: %s", in.place, finding)
				}
			}
		}
	}
	if err := errors.Join(denials...); err != nil || equality.Semantic.DeepEqual(before, object) {
		return err
	}
	return r.api.Update(ctx, object)
}
