package chart_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
)

func payload(t *testing.T, release string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write([]byte(release)))(t)
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes())
}

// install has Helm make a release. It prints the JSON that it would store.
func install(t *testing.T, folder, valuesText string) (chart.LiveRelease, *chart.Output) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.json")
	if err := os.WriteFile(file, must(json.Marshal(values(t, valuesText)))(t), 0o600); err != nil {
		t.Fatal(err)
	}
	printed := helm(t, "install", "demo", folder, "--namespace", "apps", "--values", file, "--dry-run=client", "--output", "json")
	live := must(chart.DecodeRelease(payload(t, printed)))(t)
	return live, &chart.Output{Objects: live.Objects, Hooks: live.Hooks}
}

func takeOver(t *testing.T, c *chart.Chart, live chart.LiveRelease, valuesText string) (chart.Input, *chart.Output) {
	t.Helper()
	in := input(t, valuesText)
	in.Lookup, in.Upgrade = holding(t, live.Objects), true
	in.Generated = must(c.Recover(t.Context(), in, live))(t)
	out := render(t, c, in)
	out.CRDs = nil
	return in, out
}

func TestATakeoverGivesWhatHelmInstalled(t *testing.T) {
	for name, f := range map[string]files{"every function": everyFunction, "reuse through lookup": reusing, "only if missing": onlyIfMissing} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			live, installed := install(t, f.onDisk(t), "mode: a")
			if live.Name != "demo" || live.Namespace != "apps" || live.Revision != 1 || live.Status != "pending-install" ||
				live.ChartName != "app" || live.ChartVersion != "1.0.0" || live.Values["mode"] != "a" {
				t.Errorf("decoded %+v", live)
			}
			c := f.load(t)
			in, out := takeOver(t, c, live, "mode: a\nunrelated: 1")
			sameObjects(t, installed, out)
			in.Upgrade = false
			staysStill(t, c, in, out)

			_, changed := takeOver(t, c, live, "mode: b")
			for name, fields := range decoded(t, changed.Objects) {
				checksum := func(fields map[string]any) any {
					return fields["metadata"].(map[string]any)["annotations"].(map[string]any)["checksum"]
				}
				if strings.HasPrefix(name, "Pod") && checksum(fields) == checksum(decoded(t, live.Objects)[name]) {
					t.Errorf("%s would not restart for its changed Secret", name)
				}
			}
		})
	}
}

func TestATakeoverWithAnotherVersionKeepsTheValues(t *testing.T) {
	t.Parallel()
	live, installed := install(t, everyFunction.onDisk(t), "level: 1")
	newer := maps.Clone(everyFunction)
	newer["Chart.yaml"] = strings.Replace(metadata("app"), "1.0.0", "2.0.0", 1)
	newer["templates/renamed.yaml"] = strings.NewReplacer(
		"data:\n  password:", "data:\n  extra: {{ randAlphaNum 20 | b64enc }}\n  password:",
		"postgres://app:%s@db/", "postgresql://app:%s@db:5432/",
		"    id = ", "    # new\n    id = ",
		"$password := randAlphaNum 20", "$password := randAlphaNum 32",
	).Replace(newer["templates/secret.yaml"])
	delete(newer, "templates/secret.yaml")
	newer["templates/small.yaml"] = strings.Replace(newer["templates/small.yaml"], "name: small", "name: small\n  labels: {new: label}", 1)
	_, out := takeOver(t, newer.load(t), live, "level: 2")

	for name, keys := range map[string]string{"Secret s": "password bytes twice token ca.crt tls.crt tls.key", "Secret t": "auth lost sealed mixed", "Secret small": "password"} {
		for key := range strings.FieldsSeq(keys) {
			if want, got := data(t, installed, name, key), data(t, out, name, key); got != want {
				t.Errorf("%s of %s went from %q to %q", key, name, want, got)
			}
		}
	}
	edit := strings.NewReplacer("postgres://", "postgresql://", "@db/", "@db:5432/", "id = ", "# new\nid = ", "level = 1", "level = 2")
	for name, key := range map[string]string{"Secret s": "url", "Secret t": "config"} {
		if want, got := edit.Replace(data(t, installed, name, key)), data(t, out, name, key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	for i, o := range out.Objects {
		if o.Kind == "Pod" && !bytes.Equal(o.JSON, installed.Objects[i].JSON) {
			t.Errorf("%s restarts:\n%s\n%s", o, installed.Objects[i].JSON, o.JSON)
		}
	}
}

func TestATakeoverDoesNotKeepTheHashOfAnotherPassword(t *testing.T) {
	t.Parallel()
	f := files{"templates/a.yaml": object("Secret", "s", "stringData: {hash: {{ bcrypt .Values.password | quote }}}")}
	live, _ := install(t, f.onDisk(t), "password: old")
	_, out := takeOver(t, f.load(t), live, "password: new")
	if err := bcrypt.CompareHashAndPassword([]byte(data(t, out, "Secret s", "hash")), []byte("new")); err != nil {
		t.Error(err)
	}
}

func TestACAWithoutItsKeyIsReplacedOnlyWhenItMustSign(t *testing.T) {
	t.Parallel()
	f := files{"templates/tls.yaml": tlsSecret}
	live, installed := install(t, f.onDisk(t), "")
	c := f.load(t)
	in, out := takeOver(t, c, live, "")
	sameObjects(t, installed, out)
	if history := renews(t, c, in, out, "Secret tls"); history[0].roots == history[1].roots || history[1].roots != history[2].roots {
		t.Error("the CA must change at the first renewal, and only then")
	}

	in, out = takeOver(t, c, live, "host: other.svc")
	old, now := servedBy(t, installed, "Secret tls"), servedBy(t, out, "Secret tls")
	if now.cert == old.cert || now.trusts(t, now, time.Now()) != nil || now.trusts(t, old, time.Now()) != nil {
		t.Errorf("a new name needs a new certificate, with both trusted: %v, %v", now.trusts(t, now, time.Now()), now.trusts(t, old, time.Now()))
	}
	staysStill(t, c, in, out)
}

func TestRealReleasesAreTakenOverAndRenewed(t *testing.T) {
	root := realCharts(t)
	tests := maps.Clone(keepingCharts)
	tests["aws-load-balancer-controller/."] = struct{ values, secret string }{"clusterName: test\nkeepTLSSecret: false", "Secret aws-load-balancer-tls"}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			live, installed := install(t, filepath.Join(root, name), test.values)
			c := must(chart.Load(os.DirFS(root), filepath.Clean(name)))(t)
			in, out := takeOver(t, c, live, test.values)
			sameObjects(t, installed, out)
			renews(t, c, in, render(t, c, in), test.secret)
		})
	}
}

func TestADamagedReleaseIsRefusedWithoutItsContent(t *testing.T) {
	whole := payload(t, `{"name": "hunter2"}`)
	for _, damaged := range [][]byte{nil, []byte("hunter2!"), whole[:len(whole)-8], payload(t, `{"name": ["hunter2"]}`)} {
		if _, err := chart.DecodeRelease(damaged); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", damaged, err)
		}
	}
}

func TestATakeoverGivesNobodyAnothersPassword(t *testing.T) {
	t.Parallel()
	users := func(names string) files {
		return files{"templates/a.yaml": object("Secret", "s", "stringData:\n  users: |{{ range list "+names+" }}\n    name: {{ . }}\n    password: {{ randAlphaNum 12 }}{{ end }}")}
	}
	live, installed := install(t, users(`"bob" "carol"`).onDisk(t), "")
	_, out := takeOver(t, users(`"alice" "bob" "carol"`).load(t), live, "")
	old, got := data(t, installed, "Secret s", "users"), data(t, out, "Secret s", "users")
	if !strings.HasSuffix(got, old) || strings.Contains(old, strings.Fields(got)[3]) {
		t.Errorf("before:\n%s\nafter:\n%s", old, got)
	}
}

func TestTimesAndNumbersOfAnyLengthAreRecovered(t *testing.T) {
	c := files{"templates/a.yaml": object("ConfigMap", "c", `data: {at: "{{ now }}", text: "n={{ randInt 1 999999999 }} {{ .Values.more }}"}`)}.load(t)
	for _, fraction := range []string{"", ".1", ".123456", ".1234567", ".12345678", ".123456789"} {
		at := "2025-03-04 05:06:07" + fraction + " +0100 CET m=+0.792368868"
		stored := map[string]any{"name": "demo", "manifest": object("ConfigMap", "c", `data: {at: "`+at+`", text: "n=42 old"}`)}
		_, out := takeOver(t, c, must(chart.DecodeRelease(payload(t, string(must(json.Marshal(stored))(t)))))(t), "more: new")
		if got := data(t, out, "ConfigMap c", "at") + ", " + data(t, out, "ConfigMap c", "text"); got != at+", n=42 new" {
			t.Errorf("got %s from %s", got, at)
		}
	}
}
