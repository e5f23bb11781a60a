package secret

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Decrypter opens encrypted config items with Slipway's own credentials, as CLM does,
// and tells the masker each plaintext.
func Decrypter(own aws.Config, masker *Masker) func(ctx context.Context, value string) (string, error) {
	decrypt := kms.NewFromConfig(own).Decrypt
	return func(ctx context.Context, value string) (string, error) {
		ciphertext, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(value, cluster.EncryptedPrefix)))
		if err != nil {
			return "", fault.Invalid("DecryptionFailed", "what follows %s must be a KMS ciphertext in base64", cluster.EncryptedPrefix)
		}
		out, err := decrypt(ctx, &kms.DecryptInput{CiphertextBlob: ciphertext})
		if code := fault.CodeOf(err); code != "" && !fault.IsTransient(err) {
			return "", fault.Invalid("DecryptionFailed", "KMS answered %s: encrypt the value in %s with a key that Slipway's own role may use",
				code, own.Region)
		}
		if err != nil {
			return "", fmt.Errorf("calling KMS: %w", err)
		}
		masker.Add(string(out.Plaintext))
		return string(out.Plaintext), nil
	}
}
