package snippet

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

var (
	_ = declare("allow", anyLevel|inLimitExcept, 1, 1, allowAddresses)
	_ = declare("deny", anyLevel|inLimitExcept, 1, 1, denyAddresses)
	_ = declareValue("satisfy", anyLevel, satisfiesAny, func(b *block.Block) *bool { return &b.SatisfyAny })
	_ = declare("auth_basic", anyLevel, 1, 1, authBasic)
)

var _ = declare("modsecurity", InLocation, 1, 1, func(b *block.Block, args []string) error {
	on, err := parse.OnOff(args[0])
	if err == nil && on && b.Filters[block.PhaseFirewall] == nil {
		return errors.New("has no rules; use the annotation enable-modsecurity")
	}
	if !on {
		b.Filters[block.PhaseFirewall] = nil
	}
	return err
})

var (
	_ = declare("set_real_ip_from", anyLevel, 1, 1, func(b *block.Block, args []string) error {
		prefix, err := parse.AddressRange(args[0])
		if err != nil {
			return parse.BadArgument(args[0], err)
		}
		f := b.OwnForwarding()
		f.Header = cmp.Or(f.Header, "X-Real-Ip")
		f.RealIP, f.From = true, append(slices.Clip(f.From), prefix)
		return nil
	})
	_ = declareValue("real_ip_header", anyLevel, parse.HeaderName, func(b *block.Block) *string { return &b.OwnForwarding().Header })
)

func allowAddresses(b *block.Block, args []string) error {
	return addAddressRule(b, args[0], filterspec.AddressRule{Allow: true})
}

func denyAddresses(b *block.Block, args []string) error {
	return addAddressRule(b, args[0], filterspec.AddressRule{Allow: false})
}

func addAddressRule(b *block.Block, addresses string, rule filterspec.AddressRule) error {
	if addresses != "all" {
		prefix, err := parse.AddressRange(addresses)
		if err != nil {
			return parse.BadArgument(addresses, err)
		}
		rule.Range = prefix
	}
	b.Access.Add(b, rule)
	return nil
}

func satisfiesAny(text string) (bool, error) {
	choice, err := parse.Exactly("all", "any")(text)
	return choice == "any", err
}

// authBasic can only lift the passwords or name their realm, since they come from auth-secret.
func authBasic(b *block.Block, args []string) error {
	realm := args[0]
	if strings.Contains(realm, "$") {
		return errors.New("is not supported with a variable")
	}
	var guards []routing.Filter
	hasPasswords := false
	for _, guard := range b.Filters[block.PhaseAuthentication] {
		passwords, isBasic := guard.(*filterspec.BasicAuth)
		if !isBasic {
			guards = append(guards, guard)
			continue
		}
		hasPasswords = true
		if realm != "off" {
			guards = append(guards, &filterspec.BasicAuth{Realm: realm, Hashes: passwords.Hashes})
		}
	}
	if !hasPasswords && realm != "off" {
		return errors.New("has no passwords; name them in auth-type and auth-secret")
	}
	b.Filters[block.PhaseAuthentication] = guards
	return nil
}
