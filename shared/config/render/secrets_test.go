package render

import (
	"context"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/model/keyring"
)

const (
	someSecrets = `secrets:
- {name: admin, type: token}
- {name: signer, type: keypair, algorithm: rsa-2048}
- {name: ca, type: ca}
- {name: api, type: certificate, signed_by: ca, ip_addresses: ["{{ nthAddressFromCIDR .Values.vpc_ipv4_cidr 1 }}"]}
`
	someJob = "apiVersion: batch/v1\nkind: Job\nspec: {template: {spec: {containers: [{name: main, image: busybox}]}}}\n"
	global  = "metadata: {annotations: {slipway.dev/global: 'true'}}\n"
)

func TestStandInSecretsSuitTheFunctionsAndAreNeverApplied(t *testing.T) {
	const text = "# {{ generateJWKSDocument .Secrets.signer.PublicKey | sha256 }} {{ certificateExpiry .Secrets.api.Certificate }} {{ .Secrets.ca.Name }}"
	in := input(files{secretsFile: someSecrets, probeFile: text})
	report := must(Check(t.Context(), in))(t)
	wantProblems(t, report.Problems)
	if !strings.Contains(strings.Join(report.StandIns, ","), "generated secrets") {
		t.Errorf("the stand-ins are %q", report.StandIns)
	}
	_, err := probe(t, in, text)
	wantError(t, err, "has not been generated")
}

func TestSecretsAreReadOnlyForTemplatesThatUseThem(t *testing.T) {
	in, reads := input(files{secretsFile: "secrets: [{name: admin, type: token}]"}), 0
	in.Secrets = func(context.Context, keyring.Declarations, bool) (keyring.Ring, error) {
		reads++
		return keyring.Ring{"admin": {Type: keyring.Token, Value: "sesame"}}, nil
	}
	must(probe(t, in, "plain"))(t)
	same(t, reads, 0)
	same(t, must(probe(t, in, "{{ range 2 }}{{ $.Secrets.admin.Value }} {{ end }}"))(t), "sesame sesame ")
	same(t, reads, 1)
}

func TestMistakesWithSecretsAreReportedAtTheirLine(t *testing.T) {
	report := must(Check(t.Context(), input(files{
		secretsFile:          someSecrets,
		defaultsFile:         "a: {{ .Secrets.admin.Value }}",
		"manifests/a/1.yaml": "\n# {{ .Secrets.admn.Value }}",
		"manifests/a/2.yaml": "# {{ .Secrets.ca.Value }}",
		workerUserData:       "#cloud-config\ntoken: {{ .Secrets.admin.Value }}",
	})))(t)
	wantProblems(t, report.Problems,
		"cluster/config-defaults.yaml:1: .Secrets.admin.Value: Secrets: this file is rendered before",
		`cluster/manifests/a/1.yaml:2: secret "admn" is not declared: did you mean "admin"?`,
		"cluster/manifests/a/2.yaml:1: secret ca has no Value")
	wantProblems(t, report.Warnings, "cluster/"+workerUserData+":2: holds secret admin")

	report = must(Check(t.Context(), input(files{secretsFile: "secrets:\n{{ range 2 }}\n- {name: a, type: key}\n{{ end }}", probeFile: "# {{ .Secrets.a.Value }}"})))(t)
	wantProblems(t, report.Problems, "cluster/secrets.yaml:3: secrets[1].name: another secret has this name")
}

func TestServicesAreCheckedBeforeAnythingStarts(t *testing.T) {
	for name, c := range map[string]struct {
		files            files
		general, elastic string
		want             string
	}{
		"a file's name":        {files: files{"services/Set_Sysctl.yaml": someJob}, want: "must be an RFC 1123 label"},
		"a listed name":        {files: files{"services/sysctl.yaml": someJob}, general: "sysclt", want: `did you mean "sysctl"?`},
		"a container's name":   {files: files{"services/a.yaml": strings.Replace(someJob, "main", "Main", 1)}, general: "a", want: "container 1 must be an RFC 1123"},
		"the kind":             {files: files{"services/a.yaml": configMap("a")}, general: "a", want: "a service is a Job"},
		"an empty file":        {files: files{"services/a.yaml": "\n"}, general: "a", want: "is empty"},
		"a misspelt field":     {files: files{"services/a.yaml": strings.Replace(someJob, "{template", "{backofLimit: 1, template", 1)}, general: "a", want: "spec.backofLimit"},
		"a misspelt mark":      {files: files{"services/a.yaml": someJob + strings.Replace(global, "global", "globl", 1)}, general: "a", want: "slipway.dev/global"},
		"an undeclared key":    {files: files{"services/a.yaml": someJob + "metadata: {annotations: {slipway.dev/ssh-key: k}}"}, general: "a", want: "type keypair"},
		"a global one's pool":  {files: files{"services/a.yaml": someJob + global + "# {{ .NodePool.Name }}"}, general: "a", want: "have a .NodePool"},
		"the order of globals": {files: files{"services/a.yaml": someJob + global, "services/b.yaml": someJob + global}, general: "a,b", elastic: "b,a", want: "in the same order"},
	} {
		t.Run(name, func(t *testing.T) {
			in := input(c.files)
			in.Cluster.NodePools[0].ConfigItems["slipway_services"], in.Cluster.NodePools[1].ConfigItems["slipway_services"] = c.general, c.elastic
			wantError(t, must(Check(t.Context(), in))(t).Err(), c.want)
		})
	}
}

func TestAServicesMistakesHaveTheirLines(t *testing.T) {
	in := input(files{"services/a.yaml": `apiVersion: batch/v1
kind: Job
spec:
  template:
    metadata:
      annotations: {slipway.dev/global: "true"}
    spec:
      containers:
        - {name: one, image: busybox}
        - name: Two
          image: busybox
          comand: [ls]
`, "services/b.yaml": "apiVersion: batch/v1\nkind: Job\nmetadata:\n  annotations: {slipway.dev/global: true}\n"})
	in.Cluster.NodePools[0].ConfigItems["slipway_services"] = "a,b"
	wantProblems(t, must(Check(t.Context(), in))(t).Problems,
		"cluster/services/a.yaml:6: the annotation slipway.dev/global does nothing on the pod",
		"cluster/services/a.yaml:10: the name of container 2",
		`cluster/services/a.yaml:12: unknown field "spec.template.spec.containers[1].comand"`,
		"cluster/services/b.yaml:4: metadata.annotations has a value of the wrong type")
}

func TestPoolsInheritTheListAndShareGlobalServices(t *testing.T) {
	in := input(files{
		"services/own.yaml": someJob, "services/all.yml": someJob + global,
		"services/some.yaml": `{{ if eq .NodePool.Name "elastic" }}` + someJob + "{{ end }}",
	})
	in.Cluster.ConfigItems["slipway_services"] = "own, all, some"
	lists := must(renderer(t, in).Services(t.Context(), nil))(t)
	var keys []string
	for _, list := range lists {
		for _, s := range list.Services {
			keys = append(keys, s.Key())
		}
	}
	same(t, keys, []string{"general/own", "*/all", "elastic/own", "*/all", "elastic/some"})
	if lists[0].Services[1] != lists[1].Services[1] {
		t.Error("the global service was rendered twice")
	}
}
