package cloudformation

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnUpdateIsWorkedOutThroughWhateverSetsAGroup(t *testing.T) {
	const (
		kind    = "Type: 'AWS::AutoScaling::AutoScalingGroup'"
		other   = "  Other: {" + kind + ", Properties: {MaxSize: 1}}\n"
		setting = "Parameters: {N: {Type: String, Default: '@'}}\nConditions: {Big: !Equals [!Ref N, '5'], Small: !Not [!Condition Big]}\n"
	)
	sized := func(size string) string {
		return "Resources:\n  A:\n    " + kind + "\n    Properties:\n      MaxSize: " + size + "\n"
	}
	// In each template, @ goes from 5 to 2.
	for name, test := range map[string]struct{ template, want string }{
		"a parameter":                 {setting + sized("!Ref N"), "max 2"},
		"its long form":               {setting + sized("{Ref: N}"), "max 2"},
		"Sub":                         {setting + sized("!Sub '${N}'"), "max 2"},
		"a mapping":                   {"Mappings: {Sizes: {eu-central-1: {Max: '@'}}}\n" + sized("!FindInMap [Sizes, !Ref 'AWS::Region', Max]"), "max 2"},
		"its default":                 {"Transform: AWS::LanguageExtensions\n" + sized("!FindInMap [Sizes, a, b, DefaultValue: '@']"), "max 2"},
		"If":                          {setting + sized("!If [Small, 1, 9]"), "max 1"},
		"Select and Split":            {sized("!Select [1, !Split [',', '9,@']]"), "max 2"},
		"a list":                      {"Parameters: {N: {Type: CommaDelimitedList, Default: '9, @'}}\n" + sized("!Select [1, !Ref N]"), "max 2"},
		"a condition on one group":    {setting + sized("5") + "    Condition: Big\n" + other, "max 0"},
		"a condition on every one":    {setting + sized("5") + "    Condition: Big\n", "hazard: none of the pool's groups stays"},
		"a name":                      {setting + sized("5") + "      AutoScalingGroupName: !Join ['-', [pool, !Ref N]]\n", "hazard: AutoScalingGroupName changes"},
		"a subnet":                    {setting + sized("5") + "      VPCZoneIdentifier: [subnet-a, !If [Big, subnet-b, !Ref 'AWS::NoValue']]\n", "hazard: it loses subnet subnet-b"},
		"an update policy":            {setting + sized("5") + "    UpdatePolicy: !If [Small, {AutoScalingRollingUpdate: {}}, !Ref 'AWS::NoValue']\n", "hazard: a function or a loop sets AutoScalingRollingUpdate"},
		"a loop":                      {"Transform: AWS::LanguageExtensions\nResources:\n  Fn::ForEach::Zones: [Z, [A, B], {'${Z}': {" + kind + ", Properties: {MaxSize: '@'}}}]\n", "max 2"},
		"an import that changes":      {sized("!ImportValue size-@"), "unknown: only CloudFormation can work out its MaxSize"},
		"an import that stays":        {"Description: '@'\n" + sized("!ImportValue size"), "max unknown"},
		"Parameter Store":             {"Description: '@'\nParameters: {N: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /size}}\n" + sized("!Ref N"), "unknown: only CloudFormation can work out its MaxSize"},
		"a dynamic reference":         {"Description: '@'\n" + sized("'{{resolve:ssm:/size}}'"), "unknown: only CloudFormation can work out its MaxSize"},
		"one to a version":            {"Description: '@'\n" + sized("'{{resolve:ssm:/size:3}}'"), "max unknown"},
		"a condition that is open":    {"Conditions: {C: !Equals [!Ref 'AWS::URLSuffix', '@']}\n" + sized("5") + "    Condition: C\n", "unknown: only CloudFormation can work out its Condition"},
		"a macro":                     {"Transform: [Resize]\n" + sized("'@'"), "unknown: the template is rewritten by the macro Resize"},
		"a condition that is its own": {"Description: '@'\nConditions: {C: !Not [!Condition C]}\n" + sized("5") + "    Condition: C\n", "max 5"},
	} {
		change := must(updateOfPool(strings.ReplaceAll(test.template, "@", "5"), strings.ReplaceAll(test.template, "@", "2"))).Groups["A"]
		got := "max unknown"
		switch {
		case change.Unknown != "":
			got = "unknown: " + change.Unknown
		case change.Hazard != "":
			got = "hazard: " + change.Hazard
		case change.Max != nil:
			got = fmt.Sprint("max ", *change.Max)
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAGroupInANestedStackIsUndeclared(t *testing.T) {
	const nested = "Resources: {Inner: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: url-%d}}}"
	if got := must(updateOfPool(fmt.Sprintf(nested, 1), fmt.Sprintf(nested, 2))).Undeclared; !strings.Contains(got, "nested stack") {
		t.Errorf("got %q", got)
	}
}

func TestLoopsThatMultiplyAreGivenUp(t *testing.T) {
	body := "{'G${A}': {Type: T}}"
	for range 12 {
		body = "{'Fn::ForEach::L': [A, [a, b, c, d, e, f, g, h], " + body + "]}"
	}
	if got := ParseTree("Resources: " + body).Evaluate(nil).Text("Transform"); !strings.Contains(got, "more loops") {
		t.Errorf("got %q", got)
	}
}
