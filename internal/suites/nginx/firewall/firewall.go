package firewall

import (
	"strings"

	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

// Settings are those of the ConfigMap, or of an Ingress's annotations.
type Settings struct {
	Enabled, CoreRules bool
	// Snippet is nil without one.
	Snippet       *string
	TransactionID routing.Template
}

// Unquote undoes the escapes that nginx does, since ingress-nginx puts the snippet in quotes.
func Unquote(text string) string { return nginxEscapes.Replace(text) }

var nginxEscapes = strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`)

// Rules are those of the cluster or an Ingress that decide on the rules.
type Rules struct {
	Snippet               string
	HasSnippet, CoreRules bool
}

func (s *Settings) rules() Rules {
	return Rules{Snippet: ptr.Deref(s.Snippet, ""), HasSnippet: s.Snippet != nil, CoreRules: s.CoreRules}
}

func (s Rules) parse(recommended bool) (seclang.Rules, error) {
	var lines []string
	if s.HasSnippet {
		lines = append(lines, s.Snippet, "")
	} else if recommended {
		lines = append(lines, seclang.Recommended)
	}
	if s.CoreRules {
		lines = append(lines, seclang.CoreRules)
	}
	return seclang.Parse(strings.Join(lines, "\n"))
}

// Source is the cluster's firewall, if it has one, with an Ingress's additions.
type Source struct {
	clusterEnabled bool
	cluster, own   Rules
}

// Checked is shared by all the Ingresses with one rulesSource.
type Checked struct {
	Set *seclang.RuleSet
	Err error
}

var ruleSets intern.Table[Source, Checked]

// Check parses the rules, once for each source.
func (s Source) Check() *Checked {
	checked, _ := ruleSets.Get(s, func() (*Checked, error) {
		var outer seclang.Rules
		if s.clusterEnabled {
			outer, _ = s.cluster.parse(true) // It was checked when it was read.
		}
		own, err := s.own.parse(!s.clusterEnabled)
		if err != nil {
			return &Checked{Err: err}, nil
		}
		set := seclang.Join(outer, own)
		if s.own.HasSnippet {
			err = set.Check()
		}
		return &Checked{Set: set, Err: err}, nil
	})
	return checked
}

// Size implements costly.Source.
func (s Source) Size() int { return seclang.Size(s.own.Snippet) }

// Compile implements costly.Source.
func (s Source) Compile() any { return s.Check() }

// Source joins the cluster's settings, which s holds, with an Ingress's.
func (s *Settings) Source(own Rules) Source {
	if !s.Enabled {
		return Source{own: own}
	}
	return Source{clusterEnabled: true, cluster: s.rules(), own: own}
}
