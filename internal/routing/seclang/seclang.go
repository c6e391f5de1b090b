// Package seclang reads ModSecurity's rule language for Coraza. Rules can reach no file, program or host.
package seclang

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
)

// maxDirective stays under the length at which Coraza's parser stops reading without a word.
const maxDirective = 60 << 10

// The two files of ingress-nginx's image that rules may include, and their counterparts here.
const (
	Recommended = "Include /etc/nginx/modsecurity/modsecurity.conf"
	CoreRules   = "Include /etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf"

	recommended = "Include @coraza.conf-recommended"
	setupFile   = "@crs-setup.conf.example"
	coreSetup   = "Include " + setupFile
	coreRules   = "Include @owasp_crs/*.conf"
)

// Rules are directives, one to a line, by when they take effect.
type Rules struct {
	settings, rules []string
	// exceptions change other rules. ModSecurity takes them in any order, but Coraza only afterwards.
	exceptions []string
	// exclusions are the exceptions that only take something away, and so need no rules compiled anew.
	exclusions []Exclusion
	// defaults are the SecDefaultActions. ModSecurity applies them to every rule, but Coraza only to later ones.
	defaults []string
}

var (
	settingNames = strings.Fields(`secruleengine secrequestbodyaccess secrequestbodylimit secrequestbodylimitaction secrequestbodynofileslimit secrequestbodyjsondepthlimit
		secresponsebodyaccess secresponsebodymimetype secresponsebodymimetypesclear secresponsebodylimit secresponsebodylimitaction secargumentslimit`)
	ruleNames      = strings.Fields("secrule secaction secmarker")
	exceptionNames = strings.Fields("secruleremovebyid secruleremovebytag secruleremovebymsg secruleupdatetargetbyid secruleupdatetargetbytag secruleupdateactionbyid")
	// needless directives say where ModSecurity writes, or tune it.
	needless = strings.Fields(`secauditengine secauditlog secauditlog2 secauditlogformat secauditlogparts secauditlogrelevantstatus secauditlogstoragedir secauditlogtype
		secauditlogdirmode secauditlogfilemode secdebuglog secdebugloglevel secdatadir sectmpdir secuploaddir secuploadkeepfiles secuploadfilemode secuploadfilelimit
		sectmpsaveuploadedfiles secstatusengine secpcrematchlimit secpcrematchlimitrecursion secunicodemapfile seccookieformat secargumentseparator seccollectiontimeout
		seccomponentsignature secwebappid secserversignature secrequestbodyinmemorylimit`)
)

var (
	// defaultTag only labels the audit log, and Coraza refuses it in a default action.
	defaultTag   = regexp.MustCompile(`(?i),\s*tag\s*:\s*('[^']*'|[^,]*)`)
	defaultPhase = regexp.MustCompile(`(?i)\bphase\s*:\s*'?(\w+)`)
	phaseNumbers = map[string]string{"request": "2", "response": "4", "logging": "5"}
)

// firstOfEachPhase keeps one default action a phase, as Coraza demands.
func firstOfEachPhase(defaults []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(defaults, func(directive string) bool {
		match := defaultPhase.FindStringSubmatch(directive)
		if match == nil {
			return false // Coraza names the fault.
		}
		phase := cmp.Or(phaseNumbers[match[1]], match[1])
		repeated := seen[phase]
		seen[phase] = true
		return repeated
	})
}

// directives yields each directive on one line, with the number of the line on which it ends.
func directives(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		var begun string
		for number, line := range strings.Split(text+"\n", "\n") {
			line = strings.TrimSpace(line)
			if strings.HasPrefix(line, "#") {
				continue
			}
			if head, continues := strings.CutSuffix(line, `\`); continues && len(begun) < maxDirective {
				begun += head
				continue
			}
			if !yield(strings.TrimSpace(begun+line), number+1) {
				return
			}
			begun = ""
		}
	}
}

// Parse sorts the text's directives. It does not check their arguments: see [RuleSet.Check].
func Parse(text string) (parsed Rules, err error) {
	for directive, line := range directives(text) {
		if err := parsed.add(directive); err != nil {
			return parsed, fmt.Errorf("line %d: %w", line, err)
		}
	}
	return parsed, nil
}

func (r *Rules) add(directive string) error {
	if directive == "" {
		return nil
	}
	written := strings.Fields(directive)[0]
	name, arguments := strings.ToLower(written), strings.TrimSpace(directive[len(written):])
	directive = written + " " + arguments
	switch {
	case len(directive) >= maxDirective || strings.HasSuffix(directive, "`") || strings.HasSuffix(directive, `\`):
		return fmt.Errorf("%.40q is longer than %d KiB, or unfinished", written, maxDirective>>10)
	case largestExpression(directive) > regexsize.Max:
		return fmt.Errorf("%.40q has an expression that cannot be used: %w", written, regexsize.ErrTooLarge)
	case name == "include":
		return r.include(strings.Trim(arguments, `"'`))
	case name == "secdefaultaction":
		r.defaults = append(r.defaults, written+` "`+strings.Trim(defaultTag.ReplaceAllString(","+strings.Trim(arguments, `"`), ""), ", ")+`"`)
	case slices.Contains(settingNames, name):
		r.settings = append(r.settings, directive)
	case slices.Contains(ruleNames, name):
		r.rules = append(r.rules, directive)
	case slices.Contains(exceptionNames, name):
		return r.addException(name, arguments, directive)
	case !slices.Contains(needless, name):
		return fmt.Errorf("%.40q is not a supported directive", written)
	}
	return nil
}

func (r *Rules) addException(name, arguments, directive string) error {
	exclusions, ok := parseExclusions(name, arguments)
	if !ok {
		r.exceptions = append(r.exceptions, directive)
		return nil
	}
	r.exclusions = append(r.exclusions, exclusions...)
	if len(r.exclusions) > maxExclusions {
		return fmt.Errorf("the rules have more exceptions than the limit of %d", maxExclusions)
	}
	return nil
}

func (r *Rules) include(file string) error {
	const core = "/etc/nginx/owasp-modsecurity-crs/"
	switch folder, name := path.Split(file); {
	case "Include "+file == Recommended:
		r.settings = append(r.settings, recommended)
	case "Include "+file == CoreRules:
		r.rules = append(r.rules, coreSetup, coreRules)
	case file == core+"crs-setup.conf":
		r.rules = append(r.rules, coreSetup)
	case folder == core+"rules/" && name == "*.conf":
		r.rules = append(r.rules, coreRules)
	default:
		return errors.New("only modsecurity.conf and the whole OWASP rule set can be included")
	}
	return nil
}
