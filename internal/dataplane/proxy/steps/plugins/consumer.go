package plugins

import (
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Consumer is a prepared [routing.Consumer].
type Consumer struct {
	spec    *routing.Consumer
	realm   string
	plugins Set
}

// Spec implements [exchange.Consumer].
func (c *Consumer) Spec() *routing.Consumer { return c.spec }

// Realm implements [exchange.Consumer].
func (c *Consumer) Realm() string { return c.realm }

// PrepareConsumer checks a consumer's plugins and credentials.
func PrepareConsumer(spec *routing.Consumer, realm string, site *steps.Site, findings *report.Findings) *Consumer {
	c := &Consumer{spec, realm, Prepare(spec.Plugins, steps.OnConsumer, site, findings)}
	for i := range spec.Credentials {
		credential := &spec.Credentials[i]
		if credential.TTL > 0 {
			findings.Add(report.Warnf(ReasonInvalidCredential, credential.Field, "the key in %s stops working %s after that Secret was created", credential.Source.ID, credential.TTL).
				Fix("to start the time again, delete the Secret and create it anew"))
		}
		if credential.Type != routing.JWTCredential {
			continue
		}
		if _, err := access.VerificationKey(credential); err != nil {
			findings.Add(report.Refusef(ReasonInvalidCredential, credential.Field, "the jwt credential in %s does not work: %v", credential.Source.ID, err).
				Fix("correct the Secret"))
		}
	}
	return c
}
