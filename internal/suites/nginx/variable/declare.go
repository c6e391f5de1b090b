package variable

import (
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

var namedGroup = regexp.MustCompile(`\(\?P?<(\w+)>`)

// DeclareAll makes known the variables that the directives set or capture.
func (s *Scope) DeclareAll(all ...[]conf.Directive) {
	d := declarer{scope: s, own: map[string]bool{}}
	for _, directives := range all {
		conf.Walk(directives, d.read)
	}
}

// declarer adds variables to a scope. It changes none that it did not add, since the ConfigMap's are shared.
type declarer struct {
	scope *Scope
	own   map[string]bool
}

func (d declarer) read(directive *conf.Directive) {
	assigns := directive.Name == "set" || directive.Name == "auth_request_set"
	if assigns && len(directive.Args) == 2 {
		name := strings.ToLower(strings.TrimPrefix(directive.Args[0], "$"))
		d.declare(name, nil)
		if strings.Contains(directive.Args[1], "$") {
			d.markVarying(name)
		}
	}
	for _, match := range namedGroup.FindAllStringSubmatch(directive.Name+" "+strings.Join(directive.Args, " "), -1) {
		name := strings.ToLower(match[1])
		d.declare(name, routing.Template{{Variable: routing.VarCapture, Text: match[1]}})
		d.markVarying(name)
	}
}

// declare adds a variable, unless it is known or cannot be changed. initial is its value until it is set.
func (d declarer) declare(name string, initial routing.Template) {
	s := d.scope
	_, builtIn := plainVariables[name]
	readOnly := builtIn && !slices.Contains(changeable, name)
	if s.Declared[name] != nil || readOnly {
		return
	}
	if part, err := s.Lookup(name); err == nil {
		initial = routing.Template{part}
	}
	if s.Declared == nil {
		s.Declared = map[string]*routing.CustomVariable{}
	}
	s.Declared[name] = &routing.CustomVariable{Name: name, Default: initial, Fixed: initial == nil}
	d.own[name] = true
}

// markVarying records that a request may have a say in the variable's value.
func (d declarer) markVarying(name string) {
	known := d.scope.Declared[name]
	if known == nil || !known.Fixed {
		return
	}
	if !d.own[name] {
		known = new(*known)
		d.scope.Declared[name] = known
		d.own[name] = true
	}
	known.Fixed = false
}
