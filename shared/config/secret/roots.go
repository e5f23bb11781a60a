package secret

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Roots returns the system's roots plus those in a file and in a secret. With neither named it returns nil, which means the system's.
func Roots(ctx context.Context, own aws.Config, file, secretName string) (*x509.CertPool, error) {
	if file == "" && secretName == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("loading the system's root certificates: %w", err)
	}
	if file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fault.Invalid("BadCA", "reading the CA file: %w", err)
		}
		if !roots.AppendCertsFromPEM(text) {
			return nil, fault.Invalid("BadCA", "%s holds no certificate: it must be PEM, starting with -----BEGIN CERTIFICATE-----", file)
		}
	}
	if secretName != "" {
		text, err := Read(ctx, own, secretName)
		if err != nil {
			return nil, fmt.Errorf("reading the root certificates: %w", err)
		}
		if !roots.AppendCertsFromPEM([]byte(text)) {
			return nil, fault.Invalid("BadCA", "secret %s holds no certificate in PEM", secretName)
		}
	}
	return roots, nil
}
