package applier_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

// defining gives a Widget a spec with these properties and further keywords.
func defining(properties, more string) string {
	return strings.Replace(widgetDefinition, "properties: {size: {type: integer}}}}", fmt.Sprintf(
		"properties: {status: {type: object, required: [phase], properties: {phase: {type: string}}}, spec: {type: object, properties: {%s}, %s}}}}, subresources: {status: {}}", properties, more), 1)
}

func widgetWith(name, spec string) string {
	return fmt.Sprintf("{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: %s, namespace: NS}, spec: {%s}}", name, spec)
}

// agree checks that a dry run and then the server accept the objects whose names start with ok, and no others.
func (f *fixture) agree(manifests ...string) *applier.Report {
	f.t.Helper()
	f.options.RetryFor = 0
	planned := f.plan(manifests...)
	// The server takes a moment to judge by a new definition.
	f.sync(manifests[0])
	f.eventually("the server has the new definition", func() bool {
		probe := f.plan(manifests[0], widgetWith("probe", "fresh: true, size: 1")).Where(func(c applier.Change) bool { return c.Name == "probe" })
		return probe[0].Outcome == applier.Created && probe[0].Detail == ""
	})
	for who, report := range map[string]*applier.Report{"the dry run": planned, "the server": f.try(manifests...)} {
		for _, change := range report.Where(func(c applier.Change) bool { return c.Kind == "Widget" }) {
			if (change.Outcome != applier.Failed) != strings.HasPrefix(change.Name, "ok") || strings.Contains(change.Detail, "not yet checkable") {
				f.t.Errorf("%s says that %s is %s: %s", who, change.Name, change.Outcome, change.Detail)
			}
		}
	}
	return planned
}

func TestADryRunJudgesByTheDefinitionThatComes(t *testing.T) {
	t.Parallel()
	t.Run("a new one", func(t *testing.T) {
		f := newFixture(t)
		set := []string{defining(`fresh: {type: boolean}, size: {type: integer, maximum: 9}, most: {type: integer, default: 5}, color: {type: string, enum: [red]},
      code: {type: string, pattern: "^a+$"}, at: {type: string, format: date-time}, port: {x-kubernetes-int-or-string: true}, ratio: {type: number},
      free: {type: object, x-kubernetes-preserve-unknown-fields: true}, bare: {type: object}, note: {type: string, nullable: true},
      labels: {type: object, additionalProperties: {type: string}}, tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
      parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {type: object, required: [id], properties: {id: {type: string}}}},
      inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}`,
			`required: [size, most], x-kubernetes-validations: [{rule: "self.size <= self.most", message: too large}]`)}
		for name, spec := range map[string]string{
			"ok-plain": "color: red, code: aa, port: http, ratio: 1, labels: {a.b/c: d}", "ok-free": "free: {any: {thing: null}}", "ok-bare": "bare: {a: b}",
			"ok-nulls": "color: null, most: null, note: null, stray: null", "ok-inner": "inner: {apiVersion: v1, kind: Pod}",
			"stray": "colour: red", "stray-below": "parts: [{id: a, size: 1}]", "enum": "color: blue", "pattern": "code: b", "format": "at: soon",
			"type": "code: 1", "map": "code: {a: b}", "port": "port: true", "label": "labels: {a: 1}", "rule": "most: 0",
			"set": "tags: [a, a]", "keys": "parts: [{id: a}, {id: a}]", "inner": "inner: {a: b}", "Upper": "",
		} {
			set = append(set, widgetWith(name, "size: 1, "+spec))
		}
		sound := func(name, old, changed string) string {
			return strings.Replace(widgetWith(name, "size: 1"), old, changed, 1)
		}
		planned := f.agree(append(set, widgetWith("required", ""), widgetWith("maximum", "size: 10, most: 11"), widgetWith("fraction", "size: 1.5"),
			sound("ok-status", "spec:", "status: {}, spec:"), sound("metadata", "name:", "lables: {a: b}, name:"), sound("label-value", "name:", "labels: {a: '-'}, name:"),
			sound("version", "/v1", "/v2"), sound("homeless", "namespace: NS", "namespace: NS-absent"))...)
		f.expect(planned, "stray", applier.Failed, `spec.colour: unknown field: did you mean "color"?`)
		f.expect(planned, "rule", applier.Failed, "spec: too large")
	})
	t.Run("one that changes", func(t *testing.T) {
		f := newFixture(t)
		f.options.Prune = applier.PruneOff
		set := []string{defining(`fresh: {type: boolean}, size: {type: integer, maximum: 5}, text: {type: string}, owner: {type: string},
      id: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}`, "required: [size]")}
		before := []string{defining("size: {type: integer}, text: {type: string}, id: {type: string}, gone: {type: string}", "")}
		for name, specs := range map[string][2]string{
			"ok-new-field": {"size: 1", "size: 1, fresh: true"}, "ok-as-it-was": {"size: 7", "size: 7, text: a"}, "ok-recreated": {"size: 1, id: a", "size: 1, id: b"},
			"ok-dropped": {"size: 1, gone: a", "size: 1"}, "ok-set-by-hand": {"text: a", "text: b"},
			"narrowed": {"size: 1", "size: 7"}, "removed-field": {"size: 1", "size: 1, gone: a"}, "immutable": {"size: 1, id: a", "size: 1, id: b"},
			"required": {"size: 1", "text: a"}, "new-and-wrong": {"size: 1", "size: 1, fresh: 1"},
		} {
			after := widgetWith(name, specs[1])
			if name == "ok-recreated" {
				after = annotated("recreate", "true", after)
			}
			before, set = append(before, widgetWith(name, specs[0])), append(set, after)
		}
		f.sync(before...)
		f.kubectl("", "patch", "widgets."+f.name+".example.com", "ok-set-by-hand", "--namespace="+f.name, "--field-manager=operator", "--type=merge", `--patch={"spec":{"size":2}}`)
		f.equal(f.expect(f.agree(set...), "ok-recreated", applier.Updated, "is immutable").Recreated, true)
	})
	t.Run("one of an earlier set, like its namespaces and accounts", func(t *testing.T) {
		f := newFixture(t)
		f.options.Alone = true
		pod := "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: NS}, spec: {serviceAccountName: robot, containers: [{name: a, image: a}]}}"
		set := []string{inNamespace("NS-new", widget), inNamespace("NS-new", configMap("x", "")), pod, widgetWith("stray", "")}
		f.expectSummary(f.plan(set[:1]...), "1 failed")
		f.options.Earlier = f.set(widgetDefinition, namespace("NS-new"), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: NS}}").Objects
		planned := f.plan(set...)
		f.expectSummary(planned, "3 created, 1 failed")
		f.expect(planned, "stray", applier.Failed, "spec: unknown field")
	})
	t.Run("what a webhook may fill in is left open", func(t *testing.T) {
		f := newFixture(t)
		f.options.Earlier = f.set(defining("size: {type: integer}", "required: [size]"), webhook("Mutating", "rules: [{apiGroups: [NS.example.com]}]")).Objects
		planned := f.plan(widgetWith("empty", ""), widgetWith("stray", "sise: 1"))
		f.expect(planned, "empty", applier.Created, "not yet checkable")
		f.expect(planned, "stray", applier.Failed)
	})
}
