package wanted

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// MutualTLSOff is the mode in which a listener asks for no client certificate.
const MutualTLSOff = "off"

// ClientCheck is how a listener treats client certificates. Its JSON is a setting's value.
type ClientCheck struct {
	Mode                          string
	TrustStore                    string `json:",omitempty"`
	IgnoreClientCertificateExpiry bool   `json:",omitempty"`
	AdvertiseTrustStoreCaNames    string `json:",omitempty"`
}

func (c ClientCheck) String() string {
	if c.AdvertiseTrustStoreCaNames == MutualTLSOff {
		c.AdvertiseTrustStoreCaNames = ""
	}
	text, _ := json.Marshal(c) // Strings always encode.
	return string(text)
}

func (c ClientCheck) isValid() bool {
	if !slices.Contains([]string{"", "on", MutualTLSOff}, c.AdvertiseTrustStoreCaNames) {
		return false
	}
	switch c.Mode {
	case "verify":
		return c.TrustStore != ""
	case "passthrough", MutualTLSOff:
		return c.TrustStore == ""
	default:
		return false
	}
}

// ParseClientCheck reads a setting's value. An absent setting gives no mode.
func ParseClientCheck(setting string) (c ClientCheck) {
	_ = json.Unmarshal([]byte(setting), &c)
	return c
}

// Attributes returns the check in AWS's form, or nil if it has no mode.
func (c ClientCheck) Attributes() *types.MutualAuthenticationAttributes {
	switch c.Mode {
	case "":
		return nil
	case "verify":
		return &types.MutualAuthenticationAttributes{
			Mode:                          &c.Mode,
			TrustStoreArn:                 &c.TrustStore,
			IgnoreClientCertificateExpiry: &c.IgnoreClientCertificateExpiry,
			AdvertiseTrustStoreCaNames:    types.AdvertiseTrustStoreCaNamesEnum(cmp.Or(c.AdvertiseTrustStoreCaNames, MutualTLSOff)),
		}
	default:
		return &types.MutualAuthenticationAttributes{Mode: &c.Mode}
	}
}

func (m *Member) readMutualTLS() {
	var entries []struct {
		Port int32
		ClientCheck
	}
	if !(annotations{member: m}).decode(annotation.MutualTLS, &entries) {
		return
	}
	for _, entry := range entries {
		givenTwice := m.Settings[annotation.MutualTLSOf(entry.Port)] != ""
		switch {
		case entry.Mode == MutualTLSOff && m.Ports[entry.Port] != cloud.HTTPS:
		case m.Ports[entry.Port] != cloud.HTTPS:
			m.FailMutualTLS(entry.Port, report.Refusef(reason.Invalid, annotation.Field(annotation.MutualTLS), "the Ingress does not listen for HTTPS on port %d", entry.Port).Fix("add it to %s", annotation.ListenPorts))
		case !entry.isValid() || givenTwice:
			m.FailMutualTLS(entry.Port, report.Refusef(reason.Invalid, annotation.Field(annotation.MutualTLS), "the entry for port %d is not valid", entry.Port).
				Fix("give each port once, with the mode off, passthrough, or verify and a trustStore"))
		case entry.Mode == "verify":
			m.Set(annotation.MutualTLSOf(entry.Port), entry.String())
		default:
			m.Set(annotation.MutualTLSOf(entry.Port), ClientCheck{Mode: entry.Mode}.String())
		}
	}
}

// FailMutualTLS closes a port or, if the entry names none, all of the member's.
func (m *Member) FailMutualTLS(port int32, finding report.Finding) {
	delete(m.Settings, annotation.MutualTLSOf(port))
	m.close(finding)
	unmet := unmetGuard{guard: GuardNamed(annotation.MutualTLS)}
	if port != 0 {
		unmet.ports = []int32{port}
	}
	m.unmet = append(m.unmet, unmet)
}
