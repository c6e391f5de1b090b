package sdk

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/acm/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
)

type certificates struct {
	list     operation[acm.ListCertificatesInput, acm.ListCertificatesOutput, acm.Options]
	describe operation[acm.DescribeCertificateInput, acm.DescribeCertificateOutput, acm.Options]

	mu sync.Mutex
	// known saves describing a certificate again until it is replaced.
	known map[string]cloud.Certificate
}

func newCertificates(settings aws.Config) *certificates {
	client := acm.NewFromConfig(settings)
	return &certificates{list: client.ListCertificates, describe: client.DescribeCertificate}
}

func (c *certificates) Status(ctx context.Context, arn string) (string, error) {
	out, err := c.describe(ctx, &acm.DescribeCertificateInput{CertificateArn: &arn})
	if err != nil {
		return "", err
	}
	return string(out.Certificate.Status), nil
}

func (c *certificates) Issued(ctx context.Context) ([]cloud.Certificate, error) {
	in := &acm.ListCertificatesInput{
		CertificateStatuses: []types.CertificateStatus{types.CertificateStatusIssued},
		// Without these, only RSA 2048 is listed.
		Includes: &types.Filters{KeyTypes: []types.KeyAlgorithm{
			types.KeyAlgorithmRsa2048, types.KeyAlgorithmRsa3072, types.KeyAlgorithmRsa4096,
			types.KeyAlgorithmEcPrime256v1, types.KeyAlgorithmEcSecp384r1, types.KeyAlgorithmEcSecp521r1,
		}},
	}
	var summaries []types.CertificateSummary
	if err := eachPage(ctx, c.list, in, &in.NextToken, func(out *acm.ListCertificatesOutput) *string {
		summaries = append(summaries, out.CertificateSummaryList...)
		return out.NextToken
	}); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var issued []cloud.Certificate
	known := map[string]cloud.Certificate{}
	for _, summary := range summaries {
		one := cloud.Certificate{ARN: aws.ToString(summary.CertificateArn), Names: summary.SubjectAlternativeNameSummaries, Expires: aws.ToTime(summary.NotAfter), Type: string(summary.Type)}
		if before, ok := c.known[one.ARN]; ok && before.Expires.Equal(one.Expires) {
			one = before
		} else if len(one.Names) == 0 || aws.ToBool(summary.HasAdditionalSubjectAlternativeNames) {
			out, err := c.describe(ctx, &acm.DescribeCertificateInput{CertificateArn: &one.ARN})
			if cloud.Is(err, "ResourceNotFoundException") {
				continue
			} else if err != nil {
				return nil, err
			}
			one.Names = append([]string{aws.ToString(out.Certificate.DomainName)}, out.Certificate.SubjectAlternativeNames...)
		}
		issued = append(issued, one)
		known[one.ARN] = one
	}
	c.known = known
	return issued, nil
}
