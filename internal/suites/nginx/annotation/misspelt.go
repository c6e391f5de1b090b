package annotation

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/spelling"
)

// Meant is the annotation that a name was most likely meant to be. slip is false if that is only a guess.
func Meant(name string) (annotation *Annotation, slip bool) {
	annotation = Lookup(name)
	if annotation != nil {
		return annotation, true
	}
	nearest, slip := spelling.Nearest(name, Names)
	return Lookup(nearest), slip
}

// CutWrongPrefix takes the name from a key under a prefix that ingress-nginx does not read, but that was meant for it.
func CutWrongPrefix(key string, dialect routing.Dialect) (name string, ok bool) {
	name, ok = strings.CutPrefix(key, OldPrefix)
	if ok {
		// Other controllers use the old prefix too, Kong for these two names.
		kongs := dialect == routing.Kong && (name == "force-ssl-redirect" || name == "service-upstream")
		return name, !kongs && (Lookup(name) != nil || misplaced.SoundsLikeGuard(name))
	}
	for _, prefix := range []string{Prefix, "ingress.nginx.kubernetes.io/", "nginx.kubernetes.io/", "nginx.ingress.io/"} {
		name, ok = strings.CutPrefix(key, prefix)
		if ok {
			return name, prefix != Prefix
		}
	}
	return spelling.CutPrefix(key, Prefix)
}

// Keys lists the keys that are ingress-nginx's or were meant to be, sorted.
func Keys(annotations map[string]string, dialect routing.Dialect) (keys []string) {
	for key := range annotations {
		if _, wrong := CutWrongPrefix(key, dialect); wrong || strings.HasPrefix(key, Prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
