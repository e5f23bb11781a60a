package deliver

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestLoad(t *testing.T) {
	const unrendered = "{{ if false }}\n\n\n{{ end }}\n"
	files := func(name string) map[string]string {
		return map[string]string{
			"manifests/app/a.yaml":     unrendered + "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}",
			"manifests/off/a.yaml":     "# nothing for this cluster",
			"manifests/deletions.yaml": unrendered + "post_apply: [{kind: Pod, name: " + name + "}]",
		}
	}
	snapshot := &channel.Snapshot{Sources: []channel.Source{{Name: "one", Files: files("a")}, {Name: "two", Files: files("b")}}}
	renderer, err := render.New(t.Context(), render.Input{Cluster: &cluster.Cluster{ID: "c"}, Channel: snapshot, Discovered: &render.Discovered{}})
	must(t, err)

	t.Run("sources come in order, with the lines of their templates", func(t *testing.T) {
		set, err := Load(t.Context(), renderer, []string{"off", "two/app"})
		must(t, err)
		var got []any
		for i, object := range set.Objects {
			got = append(got, object.Component, object.Line, set.Deletions.PostApply[i].Name, set.Deletions.PostApply[i].Line)
		}
		if want := []any{"one/app", 5, "a", 5, "two/app", 5, "b", 5}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
	t.Run("an order with an unknown component is refused", func(t *testing.T) {
		if _, err := Load(t.Context(), renderer, []string{"one/ap"}); err == nil || !strings.Contains(err.Error(), `did you mean "one/app"`) {
			t.Errorf("got %v", err)
		}
	})
}
