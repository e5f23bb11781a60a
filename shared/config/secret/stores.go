package secret

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// version is one value of a secret or a parameter.
type version struct {
	id, text string
	binary   bool
}

// readVersion reads the current version if id is empty.
func readVersion(ctx context.Context, account aws.Config, ref cluster.Reference, id string) (_ version, exists bool, _ error) {
	read, action, granted := secretVersion, "secretsmanager:GetSecretValue", "slipway/items/"
	if ref.Store == cluster.ParameterStore {
		read, action, granted = parameterVersion, "ssm:GetParameter", "/slipway/items/"
	}
	found, err := read(ctx, account, ref.Name, id)
	switch {
	case err == nil:
		return found, true, nil
	case isAbsent(err), fault.HasCode(err, "ParameterNotFound", "ParameterVersionNotFound"):
		return found, false, nil
	case fault.IsDenied(err):
		return found, false, fault.Invalid(fault.ReasonDenied, "%s may not be read: name it %s..., add its ARN to the parameter ReferencedSecrets of infra/workload-role.yaml, "+
			"or allow %s on it to the role that you use; a KMS key of its own must allow that role kms:Decrypt (%w)", describe(ref), granted, action, err)
	case fault.HasCode(err, "DecryptionFailure", "InvalidKeyId"):
		return found, false, fault.Invalid(ReasonUnreadable, "%s cannot be decrypted: enable its KMS key, and let the key's policy allow Slipway's role kms:Decrypt (%w)", describe(ref), err)
	default:
		return found, false, fmt.Errorf("reading %s: %w", describe(ref), err)
	}
}

func secretVersion(ctx context.Context, account aws.Config, name, id string) (version, error) {
	input := &secretsmanager.GetSecretValueInput{SecretId: &name}
	if id != "" {
		input.VersionId = &id
	}
	out, err := secretsmanager.NewFromConfig(account).GetSecretValue(ctx, input)
	if err != nil {
		return version{}, err
	}
	return version{id: aws.ToString(out.VersionId), text: aws.ToString(out.SecretString), binary: out.SecretString == nil}, nil
}

// parameterVersion has the time in the ID, because a parameter that is deleted and made again counts from 1 again.
func parameterVersion(ctx context.Context, account aws.Config, name, id string) (version, error) {
	if number, _, pinned := strings.Cut(id, "@"); pinned {
		name += ":" + number
	}
	out, err := ssm.NewFromConfig(account).GetParameter(ctx, &ssm.GetParameterInput{Name: &name, WithDecryption: new(true)})
	if err != nil {
		return version{}, err
	}
	found := out.Parameter
	written := aws.ToTime(found.LastModifiedDate).UTC().Format("2006-01-02T15:04:05.000Z")
	return version{id: fmt.Sprintf("%d@%s", found.Version, written), text: aws.ToString(found.Value)}, nil
}
