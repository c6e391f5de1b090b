package kong

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/kong/plugin"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags are the flags of Kong's kinds, on either data plane.
type Flags struct {
	settings Settings
	vault    plugin.Vault
}

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs := o.Group("Kong's kinds")
	fs.Var((*portsFlag)(&f.settings.TCPPorts), "kong-tcp-ports", "Ports that TCPIngresses may use, such as 5432,9000-9010. A rule with no host gets plain TCP.")
	fs.Var((*portsFlag)(&f.settings.TLSPorts), "kong-tls-ports", "Ports that TCPIngresses may use, on which a rule with no host ends TLS.")
	fs.Var((*portsFlag)(&f.settings.UDPPorts), "kong-udp-ports", "Ports that UDPIngresses may use.")
	fs.Var((*setup.ObjectFlag)(&f.settings.UDPService), "publish-service-udp", "Service whose addresses go into the status of UDPIngresses, in place of the usual ones.")
	fs.StringSliceVar(&f.vault.Names, "kong-vault-env", nil,
		"Environment variables that any Kong plugin on the built-in proxy may read as {vault://env/NAME}, comma-separated. A final * stands for any ending.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) error {
	for _, port := range f.settings.TLSPorts {
		if slices.Contains(f.settings.TCPPorts, port) {
			return fmt.Errorf("port %d is in both --kong-tcp-ports and --kong-tls-ports; keep it in one", port)
		}
	}
	o.AlsoWatch(f.settings.UDPService.Namespace, setup.Service, setup.EndpointSlice)
	return nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, o *setup.Options) error {
	if !o.Offline {
		f.vault.LookupEnv = os.LookupEnv
	}
	suite.Provide(rt, f.settings)
	suite.Provide(rt, f.vault)
	return nil
}

// portsFlag is a flag that takes ports and ranges of them.
type portsFlag []int32

func (*portsFlag) Type() string { return "ports" }

func (f *portsFlag) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int32(*f)), "[]"), " ", ",")
}

func (f *portsFlag) Set(text string) error {
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first == 0 || first > last {
			return errors.New("write ports from 1 to 65535, or ranges such as 9000-9010, with commas between")
		}
		for port := first; port <= last; port++ {
			*f = append(*f, int32(port))
		}
	}
	return nil
}
