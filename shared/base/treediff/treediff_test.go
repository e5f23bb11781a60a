package treediff_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/treediff"
)

func TestFlatten(t *testing.T) {
	tree := json.RawMessage(`{"id": 9007199254740993, "none": null, "labels": {"a.b": ""}, "args": ["x", true],
"named": [{"name": "web"}, {"Key": "db"}], "twins": [{"name": "a"}, {"name": "a"}]}`)
	for notation, want := range map[treediff.Notation]treediff.Leaves{
		treediff.Dotted: {
			"at.id": "9007199254740993", "at.labels.a.b": "", "at.args": `["x",true]`,
			"at.named": `[{"name":"web"},{"Key":"db"}]`, "at.twins": `[{"name":"a"},{"name":"a"}]`,
		},
		treediff.Indexed: {
			"at.id": "9007199254740993", `at.labels["a.b"]`: "", "at.args[0]": "x", "at.args[1]": "true",
			"at.named[web].name": "web", "at.named[db].Key": "db", "at.twins[0].name": "a", "at.twins[1].name": "a",
		},
	} {
		if diff := cmp.Diff(want, treediff.Flatten("at", tree, notation)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestCompareTellsEmptyFromAbsent(t *testing.T) {
	got := treediff.Compare(treediff.Leaves{"same": "1", "gone": "", "changed": "a"}, treediff.Leaves{"same": "1", "added": "", "changed": "b"})
	want := []treediff.Change{{Path: "added", After: new("")}, {Path: "changed", Before: new("a"), After: new("b")}, {Path: "gone", Before: new("")}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
