package children

import (
	"cmp"
	"errors"
	"slices"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// NewInjector returns an Injector whose read.Children fields see this row's children.
func (r *row) NewInjector() *suite.Injector {
	injector := r.rt.NewInjector()
	injector.Maker = r.maker
	return injector
}

// Reader fills a read.Children field. The injector comes from [Syncer.NewInjector].
func Reader[K any](s *suite.Injector, k kind.Of[K]) read.Reader[K] {
	labelled := suite.Reader(s, k.Labelled(MakerLabel+"="+s.Maker))
	if s.Unlabelled == nil {
		return labelled
	}
	return &reader[K]{Reader: labelled, kind: k, unlabelled: s.Unlabelled(k.Info)}
}

// reader adds, to the children in the store, those of the current parent that no watch shows.
type reader[K any] struct {
	read.Reader[K]
	kind       kind.Of[K]
	unlabelled func() ([]kind.Object, error)
}

func (r *reader[K]) Get(namespace, name string) (*K, error) {
	child, err := r.Reader.Get(namespace, name)
	if !errors.Is(err, read.ErrNotFound) {
		return child, err
	}
	others, err := r.unlabelled()
	if err != nil {
		return nil, err
	}
	for _, object := range others {
		if object.GetNamespace() == namespace && object.GetName() == name {
			return kind.As[K](object), nil
		}
	}
	return nil, read.ErrNotFound
}

func (r *reader[K]) List(namespace string) ([]*K, error) {
	found, err := r.Reader.List(namespace)
	if err != nil {
		return nil, err
	}
	return r.withUnlabelled(found, namespace, func(*K) bool { return true })
}

func (r *reader[K]) Find(index *read.Index[K], namespace, key string) ([]*K, error) {
	found, err := r.Reader.Find(index, namespace, key)
	if err != nil {
		return nil, err
	}
	return r.withUnlabelled(found, namespace, func(child *K) bool { return slices.Contains(index.Keys(child), key) })
}

func (r *reader[K]) withUnlabelled(found []*K, namespace string, matches func(*K) bool) ([]*K, error) {
	others, err := r.unlabelled()
	if err != nil {
		return nil, err
	}
	byName := func(a, b *K) int {
		first, second := r.kind.Object(a), r.kind.Object(b)
		return cmp.Or(cmp.Compare(first.GetNamespace(), second.GetNamespace()), cmp.Compare(first.GetName(), second.GetName()))
	}
	for _, object := range others {
		child := kind.As[K](object)
		inNamespace := namespace == "" || namespace == object.GetNamespace()
		at, known := slices.BinarySearchFunc(found, child, byName)
		if inNamespace && !known && matches(child) {
			found = slices.Insert(found, at, child)
		}
	}
	return found, nil
}
