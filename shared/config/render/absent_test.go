package render

import (
	"strings"
	"testing"
)

func TestAnAbsentValueIsNeverPrinted(t *testing.T) {
	for action, want := range map[string]string{
		`index .Values "nothing"`:                        "<no value>",
		`index (dict "a" 1) "b"`:                         "<no value>",
		`.Cluster.Status`:                                "<nil>",
		`.NodePool`:                                      "<nil>",
		`printf "%s-x" (index .Values "nothing")`:        "<nil>",
		`list 1 nil`:                                     "<nil>",
		`print "a" (index .Values "nothing") | base64`:   "<nil>",
		`print "a" (index .Values "nothing") | indent 2`: "<nil>",
		`urlquery (index .Values "nothing")`:             "<nil>",
	} {
		t.Run(action, func(t *testing.T) {
			_, err := probe(t, input(nil), "a: b\nc:\n  {{- "+action+" }}\n")
			wantError(t, err, probeFile+":3: ", "prints "+want)
		})
	}
	t.Run("even if the file has the same text", func(t *testing.T) {
		_, err := probe(t, input(nil), "# <no value>\n{{ index .Values \"nothing\" }}")
		wantError(t, err, probeFile+":2: ")
	})
	t.Run("nor by way of the defaults", func(t *testing.T) {
		_, err := New(t.Context(), input(files{defaultsFile: "a: x{{ .Cluster.Status }}"}))
		wantError(t, err, defaultsFile+":1: ")
	})
}

func TestAPlaceholderThatSomebodyWroteStays(t *testing.T) {
	for text, want := range map[string]string{
		`drop: <nil>`: "drop: <nil>",
		`{{ .Cluster.ConfigItems.filter | indent 1 }}`:                         " a <no value>",
		`{{ "error=<nil>" }}`:                                                  "error=<nil>",
		`{{ if eq (print (index .Values "nothing")) "<nil>" }}absent{{ end }}`: "absent",
	} {
		in := input(nil)
		in.Cluster.ConfigItems["filter"] = "a <no value>"
		same(t, must(probe(t, in, text))(t), want)
	}
}

func TestAnotherProgramsTemplateIsToldHowToStayText(t *testing.T) {
	for _, action := range []string{
		`{{ $labels.x }}`, `{{ $value }}`, `{{ .Labels.x }}`, `{{ .Value | humanize }}`, `{{ range .Alerts }}{{ end }}`, `{{pod}}`,
		`{{inputs.parameters.x}}`, `{{ template "slack.title" . }}`, `{{#each x}}`,
	} {
		t.Run(action, func(t *testing.T) {
			_, err := probe(t, input(nil), "a: b\nc: "+action)
			wantError(t, err, probeFile+":2: ", "{{`{{ ... }}`}}", "files add-on")
			same(t, must(probe(t, input(nil), "{{`"+action+"`}}"))(t), action)
		})
	}
	for _, own := range []string{`{{ if true }}`, `{{ end }}`, `{{ .Cluster.ConfigItems.x }}`, `{{ .Cluster.Regio }}`} {
		if _, err := probe(t, input(nil), own); err == nil || strings.Contains(err.Error(), "add-on") {
			t.Errorf("%s: %v", own, err)
		}
	}
}
