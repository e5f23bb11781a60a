package render

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func eksInput(changed files, plane *EKS) Input {
	in := input(changed)
	in.Cluster.Provider, in.Discovered.EKS = cluster.ProviderEKS, plane
	return in
}

func TestTheMainStackSeesOnlyAControlPlaneThatExistedBeforeTheRun(t *testing.T) {
	const text = `# {{ index .Cluster.ConfigItems "eks_endpoint" }}|{{ index .Cluster.ConfigItems "service_cidr" }}|{{ .Cluster.APIServerURL }}` + "\n"
	for existed, want := range map[bool]string{false: "# ||https://kube-1.shop.example.org\n", true: "# https://eks||https://kube-1.shop.example.org\n"} {
		in := eksInput(files{"cluster.yaml": text + someStack}, &EKS{Existed: existed, Endpoint: "https://eks", ServiceCIDR: "10.0.0.0/16"})
		r := renderer(t, in)
		same(t, must(r.MainStack(t.Context()))(t).Text, want+someStack)
		same(t, r.Cluster().NodePools[0].ConfigItems["eks_endpoint"], "https://eks")
		same(t, MainStackReadsEKS(in.Channel), true)
	}
	same(t, MainStackReadsEKS(input(nil).Channel), false)
}

func TestAnEKSClusterIsTaggedAsEKSKnowsIt(t *testing.T) {
	const byID = "aws:123456789012:eu-west-1:kube-1"
	for name, test := range map[string]struct {
		in         Input
		owner, eks string
	}{
		"by its alias":                         {eksInput(nil, &EKS{Name: "shop"}), "shop", "shop"},
		"whatever functions the channel calls": {eksInput(files{probeFile: "# {{ eksID .Cluster.ID }}"}, nil), "shop", "shop"},
		"by its ID if EKS knows it so":         {eksInput(nil, &EKS{Name: "kube-1"}), byID, "kube-1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := renderer(t, test.in).Cluster()
			same(t, []string{c.OwnerTag(), c.EKSName()}, []string{cluster.OwnerTagPrefix + test.owner, test.eks})
		})
	}
}

func TestTemplatesSeeCLMsNameOfTheProvider(t *testing.T) {
	for _, name := range []string{"eks", "zalando-eks"} {
		in := input(nil)
		in.Cluster.Provider = name
		same(t, must(probe(t, in, "{{ .Cluster.Provider }} {{ .Cluster.Name }}"))(t), "zalando-eks shop")
	}
	in := input(files{probeFile: "# {{ eq .Cluster.Provider \"zalando-eks\" }}\n# {{ eq $.Cluster.Provider \"eks\" }}\n"})
	warnings := must(Check(t.Context(), in))(t).Warnings
	if len(warnings) != 1 || warnings[0].Line != 2 || !strings.Contains(warnings[0].Message, `compare it with "zalando-eks"`) {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestTheEKSNameIsReadFromTheMainStack(t *testing.T) {
	for name, want := range map[string]string{
		"{{ eksID .Cluster.ID }}": "kube-1", "!Ref Name": "given", "{Ref: Name}": "given", "!Ref 'AWS::StackName'": "kube-1", "!Join ['', [a, b]]": "", "{{ broken }}": "",
	} {
		main := "Parameters: {Name: {Type: String, Default: given}}\nResources:\n  C:\n    Type: AWS::EKS::Cluster\n    Properties:\n      Name: " + name + "\n"
		same(t, must(renderer(t, eksInput(files{"cluster.yaml": main}, nil)).DeclaredEKSName(t.Context()))(t), want)
	}
}
