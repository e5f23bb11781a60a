package cluster

import (
	"fmt"
	"strings"
	"testing"
)

const (
	secretARN    = "arn:aws:secretsmanager:us-east-1:123456789012:secret:"
	parameterARN = "arn:aws-cn:ssm:cn-north-1:123456789012:parameter"
)

func TestReferencesAreTakenApart(t *testing.T) {
	for value, want := range map[string]Reference{
		"aws:secretsmanager:shop/db":                      {Store: SecretsManager, Name: "shop/db"},
		"aws:secretsmanager:shop/db#a key#1\n":            {Store: SecretsManager, Name: "shop/db", Key: "a key#1"},
		"aws:secretsmanager:rds!db-1a2b#password":         {Store: SecretsManager, Name: "rds!db-1a2b", Key: "password"},
		"aws:secretsmanager:" + secretARN + "db-AbCdEf#k": {Store: SecretsManager, Name: secretARN + "db-AbCdEf", Region: "us-east-1", Key: "k"},
		"aws:ssm:token":                           {Store: ParameterStore, Name: "token"},
		"aws:ssm:/shop/api.token":                 {Store: ParameterStore, Name: "/shop/api.token"},
		"aws:ssm:" + parameterARN + "/shop/token": {Store: ParameterStore, Name: parameterARN + "/shop/token", Region: "cn-north-1"},
	} {
		if got, err := ParseReference(value); err != nil || got != want {
			t.Errorf("%q gives %+v, %v", value, got, err)
		}
	}
}

func TestARecordWithABadReferenceIsRefusedWithoutQuotingIt(t *testing.T) {
	for value, want := range map[string]string{
		"aws:secretsmanager:":                         "write aws:secretsmanager:NAME",
		"aws:secretsmanager:#hunter2":                 "write aws:secretsmanager:NAME",
		"aws:secretsmanager: hunter2":                 "write aws:secretsmanager:NAME",
		"aws:secretsmanager:hunter2:AWSPREVIOUS":      "write aws:secretsmanager:NAME",
		"aws:secretsmanager:" + parameterARN + "/a":   "write aws:secretsmanager:NAME",
		"aws:secretsmanager:hunter2#":                 "no key follows",
		"aws:ssm:":                                    "write aws:ssm:NAME",
		"aws:ssm:/hunter2:3":                          "no version or label",
		"aws:ssm:shop/hunter2":                        "must start with one",
		"aws:ssm:/hunter2#key":                        "read whole",
		"aws:ssm:" + strings.Repeat("hunter2", 300):   "may have 2048",
		"aws:secretsmanager:slipway/clusters/aws/1/a": "Slipway's own",
		"aws:secretsmanager:Slipway/Groups/mesh/key":  "Slipway's own",
		"aws:secretsmanager:slipway/tokens/shared":    "Slipway's own",

		"aws:secretsmanager:" + secretARN + "slipway/clusters/aws/1/ca-AbCdEf#private_key": "Slipway's own",
		"aws:ssm:/aws/reference/secretsmanager/slipway/clusters/aws/1/ca":                  "leads to Secrets Manager",
		"aws:ssm:" + parameterARN + "/aws/reference/secretsmanager/a":                      "leads to Secrets Manager",
		"aws:ssm://aws/reference/secretsmanager/a":                                         "write aws:ssm:NAME",
	} {
		items := map[string]string{"item": value}
		record := Cluster{Provider: ProviderAWS, ConfigItems: items, NodePools: []NodePool{{ConfigItems: items}}}
		var paths []string
		for _, finding := range record.Validate() {
			if strings.Contains(finding.Message, "hunter2") {
				t.Errorf("%.60q is quoted: %s", value, finding.Message)
			} else if strings.Contains(finding.Message, want) {
				paths = append(paths, fmt.Sprint(finding.Path))
			}
		}
		if got := strings.Join(paths, ""); got != "[config_items item][node_pools 0 config_items item]" {
			t.Errorf("for %.60q, %q is said of %s", value, want, got)
		}
	}
}
