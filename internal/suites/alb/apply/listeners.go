package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/plan"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

func (a *Applier) tagsFor(r *plan.Rule) cloud.Tags {
	return naming.Merged(a.plan.UserTags, a.OwnTags, cloud.Tags{naming.TagIngress: r.OwnerID(), naming.TagRank: r.Rank, naming.TagSecret: r.SecretVersion})
}

// differs reports whether actions in AWS, with their resource's tags, are not the wanted ones.
func (a *Applier) differs(want *plan.Rule, actions []types.Action, tags cloud.Tags) bool {
	return cloud.DescribeActions(a.resolved(want.Answer)) != cloud.DescribeActions(actions) || want.SecretVersion != tags[naming.TagSecret]
}

func tlsDiffers(want *plan.Listener, have *stack.Listener) bool {
	return want.Policy != aws.ToString(have.SslPolicy) || want.Certificates[0] != have.DefaultCertificate()
}

func certificateList(arns ...string) (list []types.Certificate) {
	for _, arn := range arns {
		list = append(list, types.Certificate{CertificateArn: &arn})
	}
	return list
}

// createListeners creates the missing ones. It adds certificates and mutual TLS now, so that they are there before the rules that need them.
func (a *Applier) createListeners(ctx context.Context) error {
	for _, port := range lists.SortedKeys(a.plan.Listeners) {
		want := a.plan.Listeners[port]
		if have := a.Listeners[port]; have != nil && have.Protocol != want.Protocol {
			if err := a.deleteListener(ctx, port); err != nil {
				return err
			}
		}
		if a.Listeners[port] == nil {
			if err := a.createListener(ctx, port, want); err != nil {
				if cloud.Is(err, "TrustStoreNotFound", "TrustStoreNotReady") {
					return a.closeForMutualTLS(err, port)
				}
				return a.holdForListener(err, want)
			}
		}
		if !cloud.EndsTLS(want.Protocol) {
			continue
		}
		if err := a.applyMutualTLS(ctx, port); err != nil {
			return err
		}
		// The default certificate is never an extra one. A former default is added once it has been replaced.
		if err := a.addCertificates(ctx, port, lists.Without(want.Certificates[1:], []string{a.Listeners[port].DefaultCertificate()})); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) createListener(ctx context.Context, port int32, want *plan.Listener) error {
	in := &elb.CreateListenerInput{
		LoadBalancerArn: &a.Balancer.ARN,
		Port:            &port,
		Protocol:        want.Protocol,
		DefaultActions:  a.resolved(want.Fallback.Answer),
		Tags:            tagList(a.tagsFor(want.Fallback)),
	}
	if cloud.EndsTLS(want.Protocol) {
		in.SslPolicy = &want.Policy
		in.Certificates = certificateList(want.Certificates[0])
		in.AlpnPolicy = annotation.SplitList(a.plan.Setting(annotation.ALPNPolicy))
		in.MutualAuthentication = wanted.ParseClientCheck(a.plan.GuardSetting(annotation.MutualTLSOf(port))).Attributes()
	}
	created := &stack.Listener{
		Listener: types.Listener{
			Protocol:             in.Protocol,
			SslPolicy:            in.SslPolicy,
			Certificates:         in.Certificates,
			DefaultActions:       in.DefaultActions,
			AlpnPolicy:           in.AlpnPolicy,
			MutualAuthentication: in.MutualAuthentication,
		},
		Resource: stack.Resource{ARN: pass.PlannedID, Tags: a.tagsFor(want.Fallback)},
	}
	err := a.Change(fmt.Sprintf("create the %s listener on port %d", want.Protocol, port), func() error {
		out, err := a.ELB.CreateListener(ctx, in)
		if err == nil {
			created.ARN = aws.ToString(out.Listeners[0].ListenerArn)
		}
		return err
	})
	if err == nil {
		a.Listeners[port] = created
		a.Observer.NoteTags(&created.Resource)
	}
	return err
}

func (a *Applier) holdForListener(err error, l *plan.Listener) error {
	switch {
	case cloud.Is(err, "SSLPolicyNotFound"):
		return a.holdIfRefused(err, a.plan.Agreed[annotation.SSLPolicy].By...)
	case cloud.Is(err, "CertificateNotFound", "UnsupportedCertificate") && len(l.Certificates) > 0:
		return a.holdIfRefused(err, l.Users(l.Certificates[0])...)
	case l.Fallback.Owner != nil && !l.Fallback.Owner.Held && !cloud.Is(err, "TooManyListeners"):
		return a.holdIfRefused(err, l.Fallback.Owner)
	default:
		return a.holdIfRefused(err, l.Members...)
	}
}

func (a *Applier) addCertificates(ctx context.Context, port int32, arns []string) error {
	have := a.Listeners[port]
	for _, arn := range lists.Without(arns, have.ExtraCertificates) {
		err := a.Change(fmt.Sprintf("add the certificate %s to port %d", arn, port), func() error {
			return cloud.ErrorOf(a.ELB.AddListenerCertificates(ctx, &elb.AddListenerCertificatesInput{ListenerArn: &have.ARN, Certificates: certificateList(arn)}))
		})
		if err != nil {
			return a.holdIfRefused(err, a.plan.Listeners[port].Users(arn)...)
		}
		have.ExtraCertificates = append(have.ExtraCertificates, arn)
	}
	return nil
}

func (a *Applier) updateListeners(ctx context.Context) error {
	for _, port := range lists.SortedKeys(a.plan.Listeners) {
		have := a.Listeners[port]
		want := a.plan.Listeners[port]
		of := fmt.Sprint("the listener on port ", port)
		in := &elb.ModifyListenerInput{ListenerArn: &have.ARN}
		changed := false
		if a.differs(want.Fallback, have.DefaultActions, have.Tags) {
			in.DefaultActions = a.resolved(want.Fallback.Answer)
			changed = true
		}
		if cloud.EndsTLS(want.Protocol) && tlsDiffers(want, have) {
			in.Protocol = want.Protocol
			in.SslPolicy = &want.Policy
			in.Certificates = certificateList(want.Certificates[0])
			changed = true
		}
		alpn := cmp.Or(a.plan.Setting(annotation.ALPNPolicy), annotation.NoALPN)
		alpnDiffers := alpn != cmp.Or(strings.Join(have.AlpnPolicy, ""), annotation.NoALPN)
		if want.Protocol == types.ProtocolEnumTls && !a.plan.Frozen && alpnDiffers {
			in.AlpnPolicy = []string{alpn}
			changed = true
		}
		if changed {
			if err := a.Change("change "+of, func() error { return cloud.ErrorOf(a.ELB.ModifyListener(ctx, in)) }); err != nil {
				return a.holdForListener(err, want)
			}
		}
		if err := a.retag(ctx, of, &have.Resource, a.tagsFor(want.Fallback)); err != nil {
			return err
		}
		if err := a.applyListenerAttributes(ctx, of, have, annotation.AttributesOf(want.Protocol, port)); err != nil {
			return err
		}
		if cloud.EndsTLS(want.Protocol) {
			if err := a.addCertificates(ctx, port, want.Certificates[1:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Applier) applyListenerAttributes(ctx context.Context, of string, l *stack.Listener, annotationName string) error {
	want := a.plan.Pairs(annotationName)
	have, err := a.Observer.RecallAttributes(&l.Resource, want, func(have map[string]string) error {
		out, err := a.ELB.DescribeListenerAttributes(ctx, &elb.DescribeListenerAttributesInput{ListenerArn: &l.ARN})
		if err != nil {
			return err
		}
		for _, attribute := range out.Attributes {
			have[aws.ToString(attribute.Key)] = aws.ToString(attribute.Value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	set := func(changes map[string]string) error {
		in := &elb.ModifyListenerAttributesInput{ListenerArn: &l.ARN}
		for key, value := range changes {
			in.Attributes = append(in.Attributes, types.ListenerAttribute{Key: &key, Value: &value})
		}
		return cloud.ErrorOf(a.ELB.ModifyListenerAttributes(ctx, in))
	}
	err = a.applyAttributes(ctx, attributeUpdate{
		of:       of,
		resource: &l.Resource,
		have:     have,
		want:     want,
		restore:  !a.plan.Frozen,
		set:      set,
	})
	return a.holdIfRefused(err, a.plan.Givers(annotationName, want, have)...)
}

func (a *Applier) pruneListeners(ctx context.Context) error {
	for _, port := range lists.SortedKeys(a.Listeners) {
		have := a.Listeners[port]
		want := a.plan.Listeners[port]
		if want == nil {
			if err := a.deleteListener(ctx, port); err != nil {
				return err
			}
			continue
		}
		for _, arn := range lists.Without(have.ExtraCertificates, want.Certificates) {
			err := a.Change(fmt.Sprintf("remove the certificate %s from port %d", arn, port), func() error {
				return cloud.ErrorOf(a.ELB.RemoveListenerCertificates(ctx, &elb.RemoveListenerCertificatesInput{ListenerArn: &have.ARN, Certificates: certificateList(arn)}))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Applier) deleteListener(ctx context.Context, port int32) error {
	err := a.Change(fmt.Sprint("delete the listener on port ", port), func() error {
		return cloud.Ignore(cloud.ErrorOf(a.ELB.DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: &a.Listeners[port].ARN})), cloud.NoListener)
	})
	if err == nil {
		delete(a.Listeners, port)
	}
	return err
}
