package quiet

import (
	"log"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common/util"
)

func TestOnlyTheLibrariesLinesAreDropped(t *testing.T) {
	installed, ok := log.Writer().(filter)
	if !ok {
		t.Fatal("the standard logger has no filter")
	}
	defer log.SetOutput(installed)
	var said strings.Builder
	log.SetOutput(filter{&said})
	util.CoalesceTables(map[string]any{"a": map[string]any{}}, map[string]any{"a": "hunter2"})
	log.Print("ours")
	if got := said.String(); strings.Contains(got, "hunter2") || !strings.HasSuffix(got, "ours\n") {
		t.Errorf("the log has %q", got)
	}
}
