package apply

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// applyMutualTLS leaves a listener as it is unless a member gives its mode.
func (a *Applier) applyMutualTLS(ctx context.Context, port int32) error {
	have := a.Listeners[port]
	want := wanted.ParseClientCheck(a.plan.GuardSetting(annotation.MutualTLSOf(port)))
	if want.Mode == "" || want.String() == clientCheckOf(have).String() {
		return nil
	}
	err := a.Change(fmt.Sprintf("set mutual TLS on port %d to %s", port, want.Mode), func() error {
		return cloud.ErrorOf(a.ELB.ModifyListener(ctx, &elb.ModifyListenerInput{ListenerArn: &have.ARN, MutualAuthentication: want.Attributes()}))
	})
	return a.closeForMutualTLS(err, port)
}

func (a *Applier) closeForMutualTLS(err error, port int32) error {
	givers := a.plan.Agreed[annotation.MutualTLSOf(port)].By
	if !cloud.IsRefusal(err) || len(givers) == 0 {
		return err
	}
	for _, m := range givers {
		m.FailMutualTLS(port, report.Refusef(reason.RefusedByAWS, annotation.Field(annotation.MutualTLS), "%v", err).Fix("name an active trust store of this account and region"))
	}
	a.RecheckAfter(a.SlowPollInterval())
	return ErrReplan
}

func clientCheckOf(l *stack.Listener) wanted.ClientCheck {
	have := l.MutualAuthentication
	if have == nil || aws.ToString(have.Mode) == "" {
		return wanted.ClientCheck{Mode: wanted.MutualTLSOff}
	}
	return wanted.ClientCheck{
		Mode:                          *have.Mode,
		TrustStore:                    aws.ToString(have.TrustStoreArn),
		IgnoreClientCertificateExpiry: aws.ToBool(have.IgnoreClientCertificateExpiry),
		AdvertiseTrustStoreCaNames:    string(have.AdvertiseTrustStoreCaNames),
	}
}
