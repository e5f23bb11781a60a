package app_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/aws/jsii-runtime-go"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/infra/app"
	"github.com/slipway-dev/slipway/infra/config"
	"github.com/slipway-dev/slipway/infra/template"
	"github.com/slipway-dev/slipway/sandbox/tools"
)

// place has the sandbox's names.
var place = template.Place{Account: "123456789012", Region: "eu-central-1", Table: "slipway", Bucket: "slipway-snapshots"}

var scratch string

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "slipway-infra-"))
	defer os.RemoveAll(scratch)
	defer jsii.Close()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type synthesised struct {
	template.Template
	config config.Config
	path   string
}

// functionNames lists the folders that hold a function.
func functionNames() []string {
	var names []string
	for _, main := range must(filepath.Glob("../../functions/*/main.go")) {
		names = append(names, filepath.Base(filepath.Dir(main)))
	}
	return names
}

// options takes text for the functions' code: a template does not depend on what it is.
func options(settings config.Config, code func(function string) string) app.Options {
	_ = os.Setenv("JSII_NODE", must(tools.Find(context.Background(), tools.Node, os.Stderr)))
	folder := must(os.MkdirTemp(scratch, ""))
	for _, name := range functionNames() {
		if err := os.CopyFS(filepath.Join(folder, name), fstest.MapFS{"bootstrap": {Data: []byte(code(name))}}); err != nil {
			panic(err)
		}
	}
	return app.Options{Config: settings, Functions: folder, Out: filepath.Join(folder, "cdk.out")}
}

// synthesise also runs cdk-nag.
func synthesise(settings config.Config, code func(function string) string) synthesised {
	path := must(app.Synthesize(options(settings, code)))
	return synthesised{Template: must(template.Load(path, place)), config: settings, path: path}
}

func firstRelease(function string) string { return fmt.Sprintln(function, 1) }

func fromFile(path string) func() synthesised {
	return sync.OnceValue(func() synthesised { return synthesise(must(config.Load(path)), firstRelease) })
}

var (
	plain      = fromFile("../deploy.yaml")
	everything = fromFile("testdata/everything.yaml")
	restored   = fromFile("testdata/restored.yaml")
)

func (s synthesised) function(name string) template.Resource { return s.Functions(s.config.Name)[name] }

func (s synthesised) grants(user template.Resource) []template.Grant {
	return must(template.Grants(s.Role(user)))
}

func allows(grants []template.Grant, action, resource string) bool {
	return slices.ContainsFunc(grants, func(g template.Grant) bool { return g.Allows(action, resource) })
}

func workloadRole(parameters map[string]string) template.Resource {
	at := place
	at.Parameters = map[string]string{"TrustedRoles": plain().Outputs["TrustedRoles"]}
	maps.Copy(at.Parameters, parameters)
	return must(template.Load("../workload-role.yaml", at)).Resources["Role"]
}
