package yamlfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

type pool struct {
	Name  string            `json:"name"`
	Size  int32             `json:"size"`
	Spot  *bool             `json:"spot,omitempty"`
	Items map[string]string `json:"items"`
}

type timing struct {
	Wait  time.Duration `json:"wait"`
	Since time.Time     `json:"since"`
}

type document struct {
	timing
	Pools []pool `json:"pools"`
	Extra any    `json:"extra"`
}

const clean = `pools:
- name: café 😀
  size: 3
  items:
    version: 1.10
    enabled: yes
    mode: 0644
    empty:
    script: |
      one
      two
`

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy) string {
	t.Helper()
	text, err := unicode.UTF16(order, mark).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	want := []pool{{Name: "café 😀", Size: 3, Items: map[string]string{
		"version": "1.10", "enabled": "yes", "mode": "0644", "empty": "", "script": "one\ntwo\n"}}}
	for name, text := range map[string]string{
		"clean":                 clean,
		"byte order mark":       "\uFEFF" + clean,
		"CRLF":                  strings.ReplaceAll(clean, "\n", "\r\n"),
		"CRLF, converted twice": strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":                utf16(t, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian":    utf16(t, unicode.BigEndian, unicode.UseBOM),
		"joined files":          "\uFEFF# note\n\uFEFF" + clean,
		"empty documents":       "# note\n---\n---\n" + clean + "---\n# end\n",
		"JSON": "\t{\"$schema\": \"x\", \"pools\":[{\"name\"\n:\"caf\\u00e9 \\ud83d\\ude00\",\"size\":3,\"items\":" +
			`{"version":1.10,"enabled":"yes","mode":"0644","empty":null,"script":"one\ntwo\n"}}]}`,
		"anchors and merges": `shared:
  first: &first {version: 1.10, enabled: no}
  second: &second {version: 2, mode: 0644}
pools:
- name: café 😀
  size: "3"
  items: {enabled: yes, <<: [*first, *second], empty: ~, script: "one\ntwo\n"}
`,
	} {
		t.Run(name, func(t *testing.T) {
			var got document
			if err := yamlfile.Decode("f.yaml", []byte(text), &got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got.Pools); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

var refusals = []struct{ name, text, want string }{
	{"a misspelt key", "pools:\n- namee: hunter2", `f.yaml:2: pools[0]: unknown key "namee": did you mean "name"?`},
	{"a misspelt key that holds an anchor", "pols: &a []", `f.yaml:1: unknown key "pols": did you mean "pools"?`},
	{"a repeated key", "pools: []\n\npools: []", `f.yaml:3: key "pools" was already given on line 1`},
	{"a repeated key in JSON", "{\"pools\": [],\n\"pools\": []}", `f.yaml:2: key "pools" was already given`},
	{"a repeated merge", "extra:\n  <<: {a: 1}\n  <<: {b: 1}", "f.yaml:3: << is given twice"},
	{"text for a number", "pools:\n- size: hunter2", "f.yaml:2: pools[0].size: must be a whole number"},
	{"a fraction", "pools:\n- size: 2.5", "must be a whole number"},
	{"an octal number", "pools:\n- size: 010", "leading zero"},
	{"an overflow", "pools:\n- size: 4294967297", "out of range"},
	{"text for a boolean", "pools:\n- spot: hunter2", "must be true or false"},
	{"text for a time", "since: hunter2", "must be a time"},
	{"text for a duration", "wait: hunter2", "must be a duration"},
	{"text for a list", "pools: hunter2", "pools: must be a list"},
	{"an unquoted star", "\nextra: *hunter2", "f.yaml:2: a value that starts with *"},
	{"an unquoted exclamation mark", "extra: !hunter2", "starts with !"},
	{"an unquoted ampersand", "extra: &hunter2", "starts with &"},
	{"an unquoted template", "extra: {{ hunter2 }}", "a key must be text"},
	{"an open quote", "pools: []\nextra: \"hunter2\n", "f.yaml:2: not valid YAML"},
	{"truncated JSON", `{"pools": [{"name": "hunter2"}`, "not valid YAML"},
	{"tabs", "pools:\n\t- name: hunter2", "f.yaml:2: not valid YAML (found character that cannot start any token): indent with spaces"},
	{"a pasted no-break space", "wait: 1s\nextra:\u00a0hunter2\npools: []", "no-break space"},
	{"a pasted code fence", "```yaml\npools: []\n```", "remove the ``` lines"},
	{"a JavaScript comment", "// note\n{\n  \"pools\": []\n}", "a comment starts with #"},
	{"a second document", "pools: []\n---\npools: []", "f.yaml:3: a second document"},
	{"Latin-1", "pools: []\n# caf\xe9", "f.yaml:2: is not UTF-8"},
	{"Latin-1 after a byte order mark", "\uFEFFpools: []\n# caf\xe9", "f.yaml:2: is not UTF-8"},
	{"UTF-16 with no mark", "a\x00:\x00 \x001\x00", "f.yaml:1: is not UTF-8"},
	{"UTF-16 that was cut short", "\xff\xfe#\x00\n\x00a", "f.yaml:2: is damaged UTF-16"},
	{"quoted nothing for a boolean", "pools:\n- spot: ''", "must be true or false"},
	{"a mistake in JSON", "{\"pools\"\n:[\n\t{\"size\": \"hunter2\"}]}", "f.yaml:3: pools[0].size: must be a whole number"},
	{"a control character", "pools: []\n\x1b", "f.yaml:2: has the control character U+001B"},
	{"an alias inside its anchor", "extra: &a [*a]", "inside its own anchor"},
	{"runaway aliases", aliasBomb(), "expands to more than"},
	{"deep nesting", strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested more than 200"},
	{"very deep nesting", strings.Repeat("[", 20_000), "nested more than 200"},
}

func TestBadFilesAreRefusedWithTheLineAndWithoutTheValue(t *testing.T) {
	for _, test := range refusals {
		t.Run(test.name, func(t *testing.T) {
			err := yamlfile.Decode("f.yaml", []byte(test.text), new(document))
			if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q and no value", err, test.want)
			}
		})
	}
}

func TestFileModesAreOctal(t *testing.T) {
	var modes []int64
	if err := yamlfile.Decode("f.yaml", []byte("[0400, 0o644, 256]"), &modes); err != nil || !cmp.Equal(modes, []int64{0o400, 0o644, 256}) {
		t.Errorf("got %v, %v", modes, err)
	}
}

func TestAnOversizedFileIsRefused(t *testing.T) {
	if _, err := yamlfile.Parse("f.yaml", make([]byte, yamlfile.MaxSize+1)); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAllProblemsComeAtOnceInFileOrder(t *testing.T) {
	err := yamlfile.Decode("f.yaml", []byte("pools:\n- size: x\n  sport: 1\nwait: 1s\nwait: 2s"), new(document))
	problems, _ := errors.AsType[yamlfile.Problems](err)
	var lines []int
	for _, problem := range problems {
		lines = append(lines, problem.Line)
	}
	if diff := cmp.Diff([]int{2, 3, 5}, lines); diff != "" {
		t.Error(diff, err)
	}
}

func TestUntypedValuesAreWhatKubectlReads(t *testing.T) {
	text := []byte(`[yes, "yes", Off, n, 0644, 0o17, 0x1F, 1_000, 1e3, 1.10, 089, ~, "", 2026-01-31, 1:30, !!str 5, !!binary aGk=, {a: [1]}, [], {}]`)
	var value any
	if err := yamlfile.Decode("f.yaml", text, &value); err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal(value)
	want, err := sigsyaml.YAMLToJSON(text)
	if err != nil || string(got) != string(want) {
		t.Errorf("got %s, want %s (%v)", got, want, err)
	}
}

func FuzzJSONStringsKeepTheirValue(f *testing.F) {
	f.Add(`"a\/b \ud83d\ude00 \u0000 \\u0041 \": #"`)
	f.Add("\"\x7f \u0085 \u2028 \uFEFF \uFFFD\"")
	f.Fuzz(func(t *testing.T, literal string) {
		var want string
		if json.Unmarshal([]byte(literal), &want) != nil || !utf8.ValidString(literal) {
			t.Skip()
		}
		var got []string
		if err := yamlfile.Decode("f.json", []byte("["+literal+"]"), &got); err != nil || got[0] != want {
			t.Errorf("got %q, want %q (%v)", got, want, err)
		}
	})
}

func TestLineFallsBackToWhatSurroundsAMissingKey(t *testing.T) {
	file, err := yamlfile.Parse("f.yaml", []byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	root := file.Documents[0]
	if found, missing := yamlfile.Line(root, "pools", 0, "items", "mode"), yamlfile.Line(root, "pools", 0, "spot"); found != 7 || missing != 2 {
		t.Errorf("got lines %d and %d, want 7 and 2", found, missing)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(clean))
	for _, test := range refusals {
		if len(test.text) < 500 {
			f.Add([]byte(test.text))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, target := range []any{new(document), new(any)} {
			err := yamlfile.Decode("f.yaml", content, target)
			if _, located := errors.AsType[yamlfile.Problems](err); err != nil && !located {
				t.Errorf("error without a place: %v", err)
			}
		}
	})
}
