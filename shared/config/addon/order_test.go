package addon

import (
	"fmt"
	"testing"
)

func TestLevels(t *testing.T) {
	for want, needs := range map[string]map[string][]string{
		"[] []":                 nil,
		"[[a d] [b c] [e]] []":  {"a": nil, "b": {"a"}, "c": {"a", "a"}, "d": {"absent"}, "e": {"b", "d"}},
		"[[a]] [a a]":           {"a": {"a"}},
		"[[z] [a b c]] [b c b]": {"a": {"b"}, "b": {"z", "c"}, "c": {"b"}, "z": nil},
	} {
		if got := fmt.Sprint(Levels(needs)); got != want {
			t.Errorf("%v gives %s, want %s", needs, got, want)
		}
	}
}
