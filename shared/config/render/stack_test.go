package render

import (
	"strings"
	"testing"
)

func TestDynamicReferencesReachCloudFormationAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		`{{resolve:ssm:/images/worker:3}}`:                                        `{{resolve:ssm:/images/worker:3}}`,
		`{{ .Cluster.Alias }} {{resolve:secretsmanager:db}} {{ .Cluster.Alias }}`: `shop {{resolve:secretsmanager:db}} shop`,
		`{{resolve:ssm:/{{ .Cluster.Alias }}/image}}`:                             `{{resolve:ssm:/shop/image}}`,
		`{{resolve:secretsmanager:${Secret}}}`:                                    `{{resolve:secretsmanager:${Secret}}}`,
		`{{ "{{resolve:ssm:quoted}}" }} {{resolve:ssm:plain}}`:                    `{{resolve:ssm:quoted}} {{resolve:ssm:plain}}`,
		"{{`{{resolve:ssm:raw}}`}}":                                               `{{resolve:ssm:raw}}`,
		`{{/* it's {{resolve:ssm:no}} */}}{{resolve:ssm:yes}}`:                    `{{resolve:ssm:yes}}`,
	} {
		text := someStack + "Description: >-\n  " + written + "\n"
		r := renderer(t, input(files{"cluster.yaml": text, "node-pools/worker-splitaz/stack.yaml": text}))
		for _, stack := range []*Stack{must(r.MainStack(t.Context()))(t), must(r.Pool(t.Context(), "general"))(t).Stack} {
			if !strings.HasSuffix(stack.Text, "  "+want+"\n") {
				t.Errorf("%s renders in %s to %s", written, stack.Name, stack.Text)
			}
		}
	}
}

func TestAParameterNeedsADefault(t *testing.T) {
	for declared, want := range map[string]string{
		"{Type: String}":                                    "stack.yaml:3: the parameter CostCentre has no Default",
		"{Type: String, Default: }":                         "has no Default",
		"{Type: String, Default: c, AllowedValues: [a, b]}": "not among its AllowedValues",
		`{Type: String, Default: ""}`:                       "",
		"{Type: Number, Default: 1, AllowedValues: ['1']}":  "",
	} {
		in := input(files{"node-pools/worker-splitaz/stack.yaml": someStack + "Parameters:\n  CostCentre: " + declared + "\n"})
		err := must(renderer(t, in).Check(t.Context()))(t).Err()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", declared, err, want)
		}
	}
}
