package resolve

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const issuedStatus = "ISSUED"

func (r *Resolver) resolveCertificates(ctx context.Context, m *wanted.Member) error {
	if !m.ListensOn(cloud.HTTPS) && !m.ListensOn(types.ProtocolEnumTls) {
		return nil
	}
	if len(m.Certificates) == 0 {
		return r.discoverCertificates(ctx, m)
	}
	for _, arn := range m.Certificates {
		if cloud.IsARN(arn) && strings.Contains(arn, ":server-certificate/") {
			continue // It is IAM's, and the listener checks it.
		}
		status, known := r.certificateStatus[arn]
		if !known {
			status, known = r.observer.Reads.Certificates.Recall(r.Pass, arn)
		}
		if !known {
			var err error
			status, err = r.Certificates.Status(ctx, arn)
			// Access is denied to a certificate of another account.
			if err := cloud.Ignore(err, "ResourceNotFoundException", "InvalidArnException", "ValidationException", "AccessDeniedException"); err != nil {
				return err
			}
			if err != nil {
				status = "not found (" + cloud.Code(err) + ")"
			}
			r.certificateStatus[arn] = status
			if status == issuedStatus {
				r.observer.Reads.Certificates.Put(arn, status)
			}
		}
		if status != issuedStatus {
			m.Hold(report.Refusef(reason.CertificateNotFound, annotation.Field(annotation.CertificateARN), "the certificate %q is %s", arn, status).Fix("name an issued certificate of this account and region"))
		}
	}
	return nil
}

func (r *Resolver) discoverCertificates(ctx context.Context, m *wanted.Member) (err error) {
	var hosts []string
	for _, tls := range m.Object.Spec.TLS {
		hosts = append(hosts, tls.Hosts...)
	}
	for _, rule := range m.Object.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	hosts = lists.Without(lists.SortedSet(hosts), []string{""})
	if len(hosts) > 0 && !r.listedCertificates {
		r.issued, err = r.Certificates.Issued(ctx)
		if err != nil {
			return err
		}
		r.listedCertificates = true
	}
	for _, host := range hosts {
		if arn := bestCertificate(r.issued, host); arn != "" {
			m.Certificates = append(m.Certificates, arn)
		} else {
			m.Hold(report.Refusef(reason.CertificateNotFound, "spec.rules", "no issued certificate in ACM covers %s", host).Fix("request one, or set %s", annotation.Prefix+annotation.CertificateARN))
		}
	}
	return nil
}

// bestCertificate prefers what browsers trust, then the host's own name to a wildcard, and then the latest expiry.
func bestCertificate(issued []cloud.Certificate, host string) string {
	_, parent, _ := strings.Cut(host, ".")
	has := func(c cloud.Certificate, name string) bool {
		return slices.ContainsFunc(c.Names, func(own string) bool { return strings.EqualFold(own, name) })
	}
	covering := slices.DeleteFunc(slices.Clone(issued), func(c cloud.Certificate) bool { return !has(c, host) && !has(c, "*."+parent) })
	if len(covering) == 0 {
		return ""
	}
	trust := func(c cloud.Certificate) int {
		switch c.Type {
		case "AMAZON_ISSUED":
			return 0
		case "PRIVATE":
			return 2
		default:
			// An imported certificate may be from anybody.
			return 1
		}
	}
	width := func(c cloud.Certificate) int {
		if has(c, host) {
			return 0
		}
		return 1
	}
	return slices.MinFunc(covering, func(a, b cloud.Certificate) int {
		return cmp.Or(trust(a)-trust(b), width(a)-width(b), b.Expires.Compare(a.Expires), cmp.Compare(a.ARN, b.ARN))
	}).ARN
}
