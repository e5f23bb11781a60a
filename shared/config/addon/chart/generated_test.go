package chart_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/source"
)

const day = 24 * time.Hour

func sameObjects(t *testing.T, want, got *chart.Output) {
	t.Helper()
	if !slices.EqualFunc(all(want), all(got), func(a, b source.Object) bool { return bytes.Equal(a.JSON, b.JSON) }) {
		t.Fatalf("the objects or their order changed:\n%s", cmp.Diff(decoded(t, all(want)), decoded(t, all(got))))
	}
}

// staysStill checks that later renders change nothing, whether or not the objects have been applied.
func staysStill(t *testing.T, c *chart.Chart, in chart.Input, out *chart.Output) {
	t.Helper()
	in.Generated = out.Generated
	if !in.Now.IsZero() {
		in.Now = in.Now.Add(time.Hour)
	}
	for _, in.Lookup = range []chart.Lookup{nil, holding(t, all(out))} {
		again := render(t, c, in)
		sameObjects(t, out, again)
		if !again.Generated.Equal(out.Generated) {
			t.Fatalf("what is stored changed:\n%s", cmp.Diff(out.Generated.Values, again.Generated.Values))
		}
	}
}

var everyFunction = files{
	"templates/secret.yaml": `{{ $password := randAlphaNum 20 }}{{ $key := genPrivateKey "ecdsa" }}
{{ $ca := genCAWithKey "ca" 365 (genPrivateKey "ed25519") }}{{ $leaf := genSignedCertWithKey "leaf" (list "10.0.0.1") nil 365 $ca $key }}
{{ $self := genSelfSignedCertWithKey "self" nil (list "self") 365 (genPrivateKey "ecdsa") }}
` + object("Secret", "s", `data:
  password: {{ $password | b64enc }}
  url: {{ printf "postgres://app:%s@db/%s" (randAlphaNum 20) (randAlpha 8) | b64enc }}
  bytes: {{ randBytes 24 }}
  twice: {{ randAscii 12 | b64enc | b64enc }}
  token: {{ randAlphaNum 30 | sha256sum | trunc 16 | b64enc }}
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $leaf.Cert | b64enc }}
  tls.key: {{ $leaf.Key | b64enc }}`) + object("Secret", "t", `stringData:
  config: |
    id = {{ uuidv4 }}
    level = {{ .Values.level }}
    pin = {{ randNumeric 4 }}{{ randAlpha 6 }}
    tls: {{ $self.Cert | nindent 6 }}
    key: {{ $self.Key | toJson }}
  auth: {{ htpasswd "admin" $password | quote }}
  lost: {{ bcrypt (randAlphaNum 9) | quote }}
  sealed: {{ encryptAES "key" "plain" }}
  mixed: {{ shuffle "abcdefghijklmnop" }}`),
	"templates/pods.yaml": `{{ range list "a" "b" }}` + "\n" + object("Pod", "{{ . }}", `  annotations:
    checksum: {{ include (print $.Template.BasePath "/small.yaml") $ | sha256sum }}
    roll: {{ randAlphaNum 5 | sha256sum }}
    at: {{ now | quote }}
    raw: "{{ now }}"
    stamp: {{ now | date "20060102150405.000000" | quote }}
    epoch: {{ now | unixEpoch | quote }}
    implied: {{ date "15:04:05.000" "" | quote }}
    age: {{ ago 0 }}
spec: {port: {{ randInt 30000 32000 }}, args: [--v=1, --seed={{ randAlphaNum 7 }}]}`) + "{{ end }}",
	"templates/small.yaml": object("Secret", "small", "stringData: {password: {{ randAlphaNum 16 | quote }}, mode: '{{ .Values.mode }}'}"),
	"templates/hook.yaml":  object("Pod", "migrate-{{ randAlphaNum 6 | lower }}", "  annotations: {helm.sh/hook: pre-upgrade}\nspec: {token: {{ randAlpha 12 }}}"),
}

func TestGeneratedValuesAreMadeOnceForEachCluster(t *testing.T) {
	t.Parallel()
	c, in := everyFunction.load(t), input(t, "")
	in.Now = time.Now()
	out := render(t, c, in)
	staysStill(t, c, in, out)
	password := data(t, out, "Secret s", "password")
	if other := render(t, c, in); len(password) != 20 || data(t, other, "Secret s", "password") == password {
		t.Errorf("two clusters got the password %q", password)
	}
	secrets := out.Generated.Secrets()
	if !slices.Contains(secrets, password) || !slices.Contains(secrets, data(t, out, "Secret s", "tls.key")) || slices.Contains(secrets, data(t, out, "Secret s", "ca.crt")) {
		t.Error("the secrets must hold passwords and keys, and no certificates")
	}
	if printed := fmt.Sprintf("%v %+v", out.Generated, out.Generated); strings.Contains(printed, password) {
		t.Error("printing shows the password")
	}
}

func TestKeysAndValuesComeSorted(t *testing.T) {
	c := files{"templates/a.yaml": object("ConfigMap", "c", `data: {a: "{{ keys .Values }} {{ values .Values }}"}`)}.load(t)
	if got := data(t, render(t, c, input(t, "{e: 1, d: 2, c: 3, b: 4, a: 5}")), "ConfigMap c", "a"); got != "[a b c d e] [5 4 3 2 1]" {
		t.Error(got)
	}
}

func TestAPasswordStaysInItsPlace(t *testing.T) {
	const random = "{{ randAlphaNum 16 | quote }}"
	secret := func(keys ...string) string {
		return object("Secret", "s", "stringData:\n  "+strings.Join(keys, ": "+random+"\n  ")+": "+random)
	}
	checksum := object("Pod", "p", `sum: {{ include "app/templates/a.yaml" . | sha256sum }}`)
	first := render(t, files{"templates/a.yaml": secret("db", "admin"), "templates/p.yaml": checksum}.load(t), input(t, ""))
	old := map[string]string{"db": data(t, first, "Secret s", "db"), "admin": data(t, first, "Secret s", "admin")}
	for name, test := range map[string]struct {
		file string
		keys []string
	}{
		"a call is added before it": {"a", []string{"new", "db", "admin"}},
		"a call before it goes":     {"a", []string{"admin"}},
		"one goes and one comes":    {"a", []string{"new", "admin"}},
		"the calls swap":            {"a", []string{"admin", "db"}},
		"the file is renamed":       {"z", []string{"admin", "new", "db"}},
	} {
		t.Run(name, func(t *testing.T) {
			in := input(t, "")
			in.Generated = first.Generated
			c := files{"templates/" + test.file + ".yaml": secret(test.keys...), "templates/p.yaml": strings.Replace(checksum, "a.yaml", test.file+".yaml", 1)}.load(t)
			out := render(t, c, in)
			for _, key := range test.keys {
				if got := data(t, out, "Secret s", key); old[key] != "" && got != old[key] || old[key] == "" && (got == old["db"] || got == old["admin"]) {
					t.Errorf("%s is %s; before: %v", key, got, old)
				}
			}
			staysStill(t, c, in, out)
			in.Generated = out.Generated
			sameObjects(t, first, render(t, files{"templates/a.yaml": secret("db", "admin"), "templates/p.yaml": checksum}.load(t), in))
		})
	}
}

func TestAUserKeepsItsPasswordWhenTheListChanges(t *testing.T) {
	c := files{"templates/a.yaml": `{{ define "users" }}{{ range .Values.users }}- name: {{ . }}
  password: {{ randAlphaNum 12 | lower }}
{{ end }}{{ end }}` + object("Secret", "s", `data: {users: {{ include "users" . | b64enc }}}`)}.load(t)
	before := render(t, c, input(t, "users: [bob, carol]"))
	in := input(t, "users: [alice, bob, carol]")
	in.Generated = before.Generated
	old, got := data(t, before, "Secret s", "users"), data(t, render(t, c, in), "Secret s", "users")
	if !strings.HasSuffix(got, old) {
		t.Errorf("before:\n%s\nafter:\n%s", old, got)
	}
}

// reusing keeps its password through lookup, refuses to make one in an upgrade, and takes a checksum over a second call.
var reusing = files{
	"templates/_helpers.tpl": `{{ define "data" }}{{ $old := lookup "v1" "Secret" .Release.Namespace "s" }}
  mode: {{ .Values.mode | default "plain" | b64enc }}
  password: {{ if $old }}{{ $old.data.password }}{{ else if .Release.IsUpgrade }}{{ fail "give the password" }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
{{ end }}`,
	"templates/secret.yaml": object("Secret", "s", `data: {{ include "data" . }}`),
	"templates/pod.yaml":    object("Pod", "p", `  annotations: {checksum: {{ include "data" . | sha256sum | quote }}}`),
}

func TestAChartThatReusesItsPasswordRestartsNothingTheSecondTime(t *testing.T) {
	c, in := reusing.load(t), input(t, "")
	out := render(t, c, in)
	staysStill(t, c, in, out)
	in.Generated, in.Lookup, in.Upgrade = out.Generated, holding(t, all(out)), true
	sameObjects(t, out, render(t, c, in))

	rotated := render(t, c, input(t, ""))
	in.Lookup = holding(t, all(rotated))
	sameObjects(t, rotated, render(t, c, in))
}

// served is a certificate with its key, and what its clients trust.
type served struct{ roots, cert, key string }

func (s served) trusts(t *testing.T, server served, at time.Time) error {
	t.Helper()
	pair := must(tls.X509KeyPair([]byte(server.cert), []byte(server.key)))(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.roots))
	_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at})
	return err
}

func servedBy(t *testing.T, out *chart.Output, secret string) served {
	t.Helper()
	s := served{cert: data(t, out, secret, "tls.crt"), key: data(t, out, secret, "tls.key")}
	if s.roots = s.cert; find(t, all(out), secret)["data"].(map[string]any)["ca.crt"] != nil {
		s.roots = data(t, out, secret, "ca.crt")
	}
	return s
}

// renews follows a release through two renewals, and returns what was served before and after each.
func renews(t *testing.T, c *chart.Chart, in chart.Input, out *chart.Output, secret string) []served {
	t.Helper()
	history := []served{servedBy(t, out, secret)}
	for range 2 {
		old, due := history[len(history)-1], out.Generated.RenewAt
		if err := old.trusts(t, old, due.Add(20*day)); err != nil {
			t.Fatalf("renewal at %s is too late: %v", due, err)
		}
		in.Generated, in.Lookup, in.Now = out.Generated, holding(t, all(out)), due.Add(-time.Minute)
		sameObjects(t, out, render(t, c, in))
		in.Now = due
		out = render(t, c, in)
		renewed := servedBy(t, out, secret)
		if renewed == old || !out.Generated.RenewAt.After(due) {
			t.Fatalf("nothing was renewed at %s", due)
		}
		for _, server := range []served{renewed, old} {
			if err := renewed.trusts(t, server, due); err != nil {
				t.Fatalf("a pod with the old certificate (%t) is not trusted: %v", server == old, err)
			}
		}
		in.Generated = out.Generated // It was stored, and the run died before it applied anything.
		sameObjects(t, out, render(t, c, in))
		staysStill(t, c, in, out)
		history = append(history, renewed)
	}
	return history
}

const tlsSecret = `{{ $ca := genCA "ca" 3650 }}{{ $leaf := genSignedCert "hook" nil (list (.Values.host | default "hook.svc")) 90 $ca }}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {ca.crt: {{ $ca.Cert | b64enc }}, tls.crt: {{ $leaf.Cert | b64enc }}, tls.key: {{ $leaf.Key | b64enc }}}
`

func TestACertificateIsRenewedUnderItsCA(t *testing.T) {
	t.Parallel()
	c, in := files{"templates/tls.yaml": tlsSecret}.load(t), input(t, "")
	in.Now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	out := render(t, c, in)
	if want := in.Now.Add(60 * day); !out.Generated.RenewAt.Equal(want) {
		t.Errorf("due at %s, want %s", out.Generated.RenewAt, want)
	}
	if history := renews(t, c, in, out, "Secret tls"); history[0].roots != history[2].roots {
		t.Error("the CA changed")
	}
}

var keepingCharts = map[string]struct{ values, secret string }{
	"aws-load-balancer-controller": {"clusterName: test\nkeepTLSSecret: true", "Secret aws-load-balancer-tls"},
	"metrics-server":               {"tls: {type: helm}", "Secret demo-metrics-server"},
}

func TestCertificatesThatRealChartsKeepThroughLookupAreRenewed(t *testing.T) {
	root := realCharts(t)
	for name, test := range keepingCharts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, in := must(chart.Load(os.DirFS(root), name))(t), input(t, test.values)
			out := render(t, c, in)
			staysStill(t, c, in, out)
			renews(t, c, in, out, test.secret)

			in.Lookup = holding(t, all(out)) // What was stored is lost.
			found := render(t, c, in)
			sameObjects(t, out, found)
			renews(t, c, in, found, test.secret)
		})
	}
}

func TestStandInsAreAlikeAndNeverStored(t *testing.T) {
	c := files{"templates/tls.yaml": tlsSecret + object("Secret", "s", `stringData: {a: {{ randAlphaNum 9 | bcrypt | quote }}, b: {{ genPrivateKey "rsa" | quote }}}`)}.load(t)
	in := input(t, "")
	in.StandIns, in.Now = true, time.Now()
	outs := make([]*chart.Output, 8)
	var group sync.WaitGroup
	for i := range outs {
		group.Go(func() { outs[i], _ = c.Render(t.Context(), in) })
	}
	group.Wait()
	first := render(t, c, in)
	for _, out := range outs {
		sameObjects(t, first, out)
	}
	if s := servedBy(t, first, "Secret tls"); !first.Generated.IsZero() || s.trusts(t, s, in.Now) != nil {
		t.Errorf("%s; %v", first.Generated, s.trusts(t, s, in.Now))
	}
}

var onlyIfMissing = files{"templates/a.yaml": `{{ if not (lookup "v1" "Secret" .Release.Namespace "s") }}{{ if .Values.existing }}{{ fail "create s" }}{{ end }}
` + object("Secret", "s", `  annotations: {{ toJson .Values.annotations }}
stringData: {password: {{ randAlphaNum 16 | quote }}}`) + "{{ end }}"}

func TestAnObjectThatIsOnlyMadeWhileMissingIsNotPrunedAgain(t *testing.T) {
	c, in := onlyIfMissing.load(t), input(t, "")
	out := render(t, c, in)
	staysStill(t, c, in, out)

	const keep = "annotations: {helm.sh/resource-policy: keep}"
	for name, test := range map[string]struct {
		values    string
		generated chart.Generated
	}{
		"somebody else made it":          {"", chart.Generated{}},
		"the chart now wants to read it": {"existing: true", out.Generated},
		"it is kept, as in Helm":         {keep, render(t, c, input(t, keep)).Generated},
	} {
		in := input(t, test.values)
		in.Generated, in.Lookup = test.generated, holding(t, out.Objects)
		if got := render(t, c, in); len(got.Objects) > 0 {
			t.Errorf("%s, and yet there is %s", name, got.Objects[0])
		}
	}
}

func TestACAThatIsKeptThroughLookupStillSignsAndIsRenewed(t *testing.T) {
	t.Parallel()
	c := files{"templates/tls.yaml": strings.NewReplacer("3650", "100", "{{ $leaf", `{{ with lookup "v1" "Secret" "apps" "ca" }}`+
		`{{ $ca = buildCustomCert .data.cert .data.key }}{{ end }}{{ $leaf`).Replace(tlsSecret[:strings.Index(tlsSecret, "\n")]) +
		tlsSecret[strings.Index(tlsSecret, "\n"):] + object("Secret", "ca", "data: {cert: {{ $ca.Cert | b64enc }}, key: {{ $ca.Key | b64enc }}}")}.load(t)
	in := input(t, "")
	out := render(t, c, in)
	staysStill(t, c, in, out)
	history := renews(t, c, in, out, "Secret tls")
	if history[0].roots != history[1].roots || history[1].roots == history[2].roots || history[0].trusts(t, history[2], time.Now().Add(70*day)) != nil {
		t.Error("the CA must be renewed after the certificate, and with its key")
	}
}

func TestTooManyKeysAreRefusedOffline(t *testing.T) {
	_, err := files{"templates/a.yaml": `{{ range 11 }}{{ $_ := genPrivateKey "rsa" }}{{ end }}`}.load(t).Render(t.Context(), chart.Input{StandIns: true})
	refused(t, err, "templates/a.yaml:1: the chart makes too many keys")
}
