// Package certificate chooses the ACM certificate for a cluster's API server.
package certificate

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/acm/types"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

// ReasonNone is the reason of the error for a host that no usable certificate covers.
const ReasonNone = "NoCertificate"

// API is the part of ACM that this package calls.
type API interface {
	acm.ListCertificatesAPIClient
	GetCertificate(context.Context, *acm.GetCertificateInput, ...func(*acm.Options)) (*acm.GetCertificateOutput, error)
}

// Find returns the ARN of the best certificate for host. Nil roots are the system's.
func Find(ctx context.Context, api API, region, host string, roots *x509.CertPool) (string, error) {
	candidates, err := list(ctx, api, host)
	if err != nil {
		return "", err
	}
	arn, unusable := Choose(candidates, host, roots, time.Now())
	switch {
	case arn != "":
		return arn, nil
	case len(unusable) > 0:
		return "", fault.Invalid(ReasonNone, "ACM in %s has no usable certificate for %s (%s): request or import one",
			region, host, progress.Names(unusable))
	default:
		return "", fault.Invalid(ReasonNone, "ACM in %s has no issued certificate for %s: request or import one", region, host)
	}
}

func list(ctx context.Context, api API, host string) ([]Candidate, error) {
	var candidates []Candidate
	pages := acm.NewListCertificatesPaginator(api, &acm.ListCertificatesInput{
		CertificateStatuses: []types.CertificateStatus{types.CertificateStatusIssued},
		// Without this filter ACM lists only RSA 2048 keys.
		Includes: &types.Filters{KeyTypes: types.KeyAlgorithm("").Values()},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing certificates: %w", err)
		}
		for _, summary := range page.CertificateSummaryList {
			if !mayCover(summary, host) {
				continue
			}
			out, err := api.GetCertificate(ctx, &acm.GetCertificateInput{CertificateArn: summary.CertificateArn})
			if _, deleted := errors.AsType[*types.ResourceNotFoundException](err); deleted {
				continue
			}
			arn := aws.ToString(summary.CertificateArn)
			if err != nil {
				return nil, fmt.Errorf("reading certificate %s: %w", arn, err)
			}
			candidate, err := parse(arn, aws.ToString(out.Certificate), aws.ToString(out.CertificateChain))
			if err != nil {
				zerolog.Ctx(ctx).Warn().Err(err).Str("certificate", arn).Msg("skipping an unreadable certificate")
				continue
			}
			candidates = append(candidates, candidate)
		}
	}
	return candidates, nil
}

// mayCover saves a call for each certificate whose summary lists all its names, and none that fits.
func mayCover(summary types.CertificateSummary, host string) bool {
	names := summary.SubjectAlternativeNameSummaries
	return len(names) == 0 || aws.ToBool(summary.HasAdditionalSubjectAlternativeNames) ||
		matchLength(names, host) > 0 || matchLength([]string{aws.ToString(summary.DomainName)}, host) > 0
}

func parse(arn, leafPEM, chainPEM string) (Candidate, error) {
	block, _ := pem.Decode([]byte(leafPEM))
	if block == nil {
		return Candidate{}, errors.New("it is not PEM")
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return Candidate{}, fmt.Errorf("parsing it: %w", err)
	}
	chain := x509.NewCertPool()
	chain.AppendCertsFromPEM([]byte(chainPEM))
	return Candidate{ARN: arn, Leaf: leaf, Chain: chain}, nil
}
