package secret

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestADeletedTokenGivesWayToTheSharedOneEvenIfThatIsBinary(t *testing.T) {
	tokens := Tokens(canned.Config(func(input any) any {
		if *input.(*secretsmanager.GetSecretValueInput).SecretId == "tokens/shared" {
			return &secretsmanager.GetSecretValueOutput{SecretBinary: []byte("shared\n")}
		}
		return &types.InvalidRequestException{Message: new("You can't perform this operation on the secret because it was marked for deletion.")}
	}), "tokens/")
	if token, err := tokens(t.Context(), &cluster.Cluster{ID: "shop"}); token != "shared" || err != nil {
		t.Errorf("got %q, %v", token, err)
	}
}
