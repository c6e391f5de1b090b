package snippet

import (
	"errors"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// contexts is a set of the places where a directive can stand.
type contexts uint8

const (
	InHTTP contexts = 1 << iota
	InServer
	InLocation
	inIf
	inServerIf
	inLimitExcept
	inAuth

	anyLevel   = InHTTP | InServer | InLocation
	anyLevelIf = anyLevel | inIf
)

// many stands for no limit on the number of arguments.
const many = 1 << 20

// directive is all that is known of one name. The file that declares it also carries it out.
type directive struct {
	in           contexts
	fewest, most int
	// apply's error completes the directive's name. It is nil for statements and blocks, which the compiler reads itself.
	apply func(b *block.Block, args []string) error
	// noEffect is true for a directive that is accepted and changes nothing.
	noEffect bool
	// ignored, when set, marks one of those that would change something in nginx.
	ignored *difference
}

var directives = map[string]directive{}

// declare adds a directive under each of the names, which spaces separate.
func declare(names string, in contexts, fewest, most int, apply func(b *block.Block, args []string) error) bool {
	for name := range strings.FieldsSeq(names) {
		directives[name] = directive{in: in, fewest: fewest, most: most, apply: apply}
	}
	return true
}

// accept is declare for directives that change nothing.
func accept(names string, in contexts, fewest, most int) bool {
	for name := range strings.FieldsSeq(names) {
		directives[name] = directive{in: in, fewest: fewest, most: most, noEffect: true}
	}
	return true
}

// declareValue is declare for a directive that stores its one argument.
func declareValue[V any](names string, in contexts, parser func(string) (V, error), place func(*block.Block) *V) bool {
	return declare(names, in, 1, 1, func(b *block.Block, args []string) (err error) {
		parsed, err := parser(args[0])
		if err != nil {
			return parse.BadArgument(args[0], err)
		}
		*place(b) = parsed
		return nil
	})
}

// fileDirectives read the proxy's own files.
var fileDirectives = strings.Fields(`root alias try_files include load_module auth_basic_user_file auth_digest_user_file proxy_store ssl_certificate
	ssl_certificate_key ssl_client_certificate ssl_trusted_certificate ssl_dhparam ssl_crl proxy_ssl_certificate proxy_ssl_certificate_key modsecurity_rules_file`)

var errFile = errors.New("names a file, and no snippet reads files here")

// check finds a directive that may stand where it does.
func check(d *conf.Directive, where contexts) (directive, error) {
	known, found := directives[d.Name]
	switch {
	case !found && strings.Contains(d.Name, "lua"):
		return known, d.Errorf("is Lua, which is never run here")
	case !found && slices.Contains(fileDirectives, d.Name):
		return known, d.Errorf("%v", errFile)
	case !found:
		return known, d.Errorf("is not supported")
	case known.in&where == 0:
		return known, d.Errorf("is not allowed at this place")
	case len(d.Args) < known.fewest || len(d.Args) > known.most:
		return known, d.Errorf("has the wrong number of arguments")
	case (d.Block != nil) != slices.Contains(blockDirectives, d.Name):
		return known, d.Errorf("has a block where it should have a semicolon, or the reverse")
	}
	return known, nil
}

var blockDirectives = []string{"if", "location", "limit_except", "map", "geo"}

// Configure applies the directives that hold wherever they stand in their block. Scripts and inner blocks come afterwards.
func Configure(b *block.Block, all []conf.Directive, where contexts) error {
	for i := range all {
		d := &all[i]
		known, err := check(d, where)
		if err != nil {
			return err
		}
		if known.apply == nil {
			continue
		}
		if err := known.apply(b, d.Args); err != nil {
			return d.Errorf("%v", err)
		}
	}
	return nil
}

// ApplyOne applies a directive that stands for an annotation or a key. Its error completes the directive's name.
func ApplyOne(b *block.Block, name string, args ...string) error {
	return directives[name].apply(b, args)
}
