package render

import (
	"context"
	"errors"
	"strings"
	"testing"
	"text/template"
	"time"
)

func TestRunawayTemplatesAreStopped(t *testing.T) {
	const big = `{{ $big := printf "%1000000s" "" }}`
	for name, c := range map[string]struct{ text, want string }{
		"an endless silent loop": {"\n{{ range 1000000000000 }}{{ continue }}{{ end }}", "probe.yaml:2: the file takes more than 1000000 loop rounds"},
		"endless recursion":      {`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, "more than 100 deep"},
		"recursion of the file":  {`{{ template "(file)" }}`, "more than 100 deep"},
		"endless output":         {big + "{{ range 100 }}{{ $big }}{{ end }}", "renders to more than 16 MiB"},
		"a doubling string":      {`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`, "grows past 16 MiB"},
		"a doubling list":        {`{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}`, "grows past 16 MiB"},
		"an ever deeper list":    {`{{ $l := list }}{{ range 9999 }}{{ $l = list $l }}{{ end }}`, "grows past 16 MiB"},
		"many large values":      {big + "{{ range 999 }}{{ $x := print $big }}{{ end }}", "more than 256 MiB in all"},
		"a huge indent":          {`{{ indent 9000000000000000000 "a\nb" }}`, "grows past 16 MiB"},
		"a huge indexed list":    {`{{ indexedList "$$$$$$$$" 9000000000000000000 }}`, "grows past 16 MiB"},
		"a huge join":            {big + `{{ join $big (split (slice $big 0 9999) "") }}`, "grows past 16 MiB"},
		"a huge padding":         {`{{ printf "%999999v" (split (printf "%9999s" "") "") }}`, "grows past 16 MiB"},
		"a repeated argument":    {big + `{{ printf (indexedList "%[1]s" 9999) $big }}`, "grows past 16 MiB"},
		"deep nesting":           {strings.Repeat("{{if 1}}", 600) + strings.Repeat("{{end}}", 600), "nested more than 500 deep"},
		"too many actions":       {strings.Repeat("{{if 1}}", 200_000), "more than 100000 actions"},
		"calling a guard":        {"{{ _leave }}", `function "_leave" not defined`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := probe(t, input(nil), c.text)
			wantError(t, err, c.want)
		})
	}
}

func TestASlowFileEndsThePass(t *testing.T) {
	p := renderer(t, input(files{probeFile: "{{ range 2 }}{{ end }}"})).newPass(t.Context())
	p.execute(&execution{at: location{path: probeFile}, scope: p.clusterScope(), budget: &budget{deadline: time.Now().Add(-time.Second)}})
	wantError(t, p.err(), "probe.yaml:1: the file takes more than 30s")
	same(t, p.halted.Load(), true)
}

func TestACancelledRenderIsNoProblemOfTheChannel(t *testing.T) {
	r := renderer(t, input(nil))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Check(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// The guards, and the functions' wrappers, must be invisible in the output.
func FuzzTemplatesRenderAsPlainGoDoes(f *testing.F) {
	for _, c := range functionCases {
		f.Add("{{ " + c.call + " }}")
	}
	f.Add("a {{- range $i, $p := .NodePools -}}\n{{ if $i }}{{ break }}{{ end }} {{ $p.Name }}\n{{- else }}none{{ end }}")
	f.Add(`{{ define "a" }} {{ . }} {{ end }}{{ block "b" 1 }}{{ template "a" 2 }}{{ end }}{{ define "a" }}{{ end }}`)
	f.Add(`{{ define "empty" }}{{ end }}{{ template "empty" }}`)
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		p := renderer(t, input(files{probeFile: text})).newPass(t.Context())
		e := newExecution(location{path: probeFile}, p.clusterScope())
		file, ok := p.execute(e)
		if !ok {
			wantError(t, p.err(), probeFile)
			return
		}
		for line := range min(strings.Count(file.Text, "\n")+2, 20) {
			if source := file.SourceLine(line + 1); source < 1 || source > strings.Count(text, "\n")+1 {
				t.Errorf("line %d maps to %d", line+1, source)
			}
		}
		plain := must(template.New(rootName).Option("missingkey=error").Funcs(e.functions()).Parse(text))(t)
		var want strings.Builder
		if err := plain.Execute(&want, e.scope.root()); err != nil {
			t.Fatal(err)
		}
		same(t, file.Text, want.String())
	})
}

func FuzzAnyFileIsCheckedWithoutACrash(f *testing.F) {
	f.Add("files:\n- {path: /a, data: aGk=, permissions: 0400, encrypted: true}\n")
	f.Add(someStack + "Metadata: {StackName: a, Tags: {a: !Ref b}}\nOutputs: {A: {Value: b}}")
	f.Add("pre_apply: [{stackName: a}]")
	f.Add(someSecrets)
	f.Add(someJob + global)
	f.Add("a=b:NoSchedule,udp:10.0.0.0/8:1-2")
	f.Add("values: {subnets: {a: b}}\ninstance_types: {x: {vcpu: 1, memory: 1, architecture: arm64}}")
	f.Fuzz(func(t *testing.T, text string) {
		in := input(files{"config-defaults.yaml": text, "cluster.yaml": text, workerFiles: text, "cf-manifests/a.yaml": text, cfDeletionsFile: text,
			secretsFile: text, "services/a.yaml": text, probeFile: "# {{ len .Secrets }}"})
		in.Cluster.NodePools[0].ConfigItems["slipway_services"] = "a"
		in.Cluster.NodePools[1].ConfigItems = files{"taints": text, "requirements": text}
		if discovered, err := ParseDiscovered("facts.yaml", []byte(text)); err == nil {
			in.Discovered = discovered
		}
		for _, problem := range must(Check(t.Context(), in))(t).Problems {
			if problem.Line > strings.Count(text, "\n")+1 {
				t.Errorf("the line is past the end: %v", problem)
			}
		}
	})
}
