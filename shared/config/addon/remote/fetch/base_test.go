package fetch

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/config/addon/kustomize"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
)

func basedOn(ref string) files {
	return files{"addons/web/addon.yaml": "kustomize: {path: .}", "addons/web/kustomization.yaml": fmt.Sprintf("resources: [%q]", ref)}
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

// builds fails the test unless what the snapshot alone gives has each of the parts.
func (f *fixture) builds(ref string, parts ...string) Report {
	f.t.Helper()
	ctx := f.t.Context()
	snapshot, report := f.complete(basedOn(ref))
	built, err := kustomize.Build(ctx, must(snapshot.Addons(ctx, 0)), "web", func(ref string) (fs.FS, string, error) { return remote.Base(ctx, snapshot, ref) })
	if err != nil {
		f.t.Fatal(err, report.Err(""))
	}
	var names string
	for _, object := range built {
		names += object.Name + " "
	}
	contains(f.t, names, parts...)
	return report
}

func TestABaseInGitIsKeptAtItsFirstCommitWithTheBasesThatItNames(t *testing.T) {
	f, git := newFixture(t, remotetest.Options{}), gittest.New(t)
	f.Put("/crds.yaml", []byte(configMap("nested")))
	git.Commit("stable", gittest.Files{
		"deploy/prod/kustomization.yaml": "resources: [../base, '" + f.URL + "/crds.yaml']",
		"deploy/base/kustomization.yaml": "resources: [map.yaml]", "deploy/base/map.yaml": configMap("first"),
	})
	ref := git.URL + "//deploy/prod?ref=stable"
	home := f.asUser()
	f.refuses(basedOn(ref), "cluster/addons/web/addon.yaml:1", "git has no credentials")
	write(t, filepath.Join(home, "logins"), "https://me:"+gittest.Token+"@"+hostOf(git.URL)+"\n")
	write(t, filepath.Join(home, "git"), "[credential]\nhelper = store --file "+filepath.Join(home, "logins"))
	f.refuses(basedOn(git.URL+"//deploy/prod?ref=stabel"), `no branch, tag or commit "stabel"`)
	f.refuses(basedOn(git.URL+"//deploy?ref=stable"), "has no kustomization.yaml")
	f.refuses(basedOn(strings.Replace(ref, "://", "://me:"+gittest.Token+"@", 1)), "no credentials")
	f.builds(ref, "first", "nested")

	second := git.Commit("stable", gittest.Files{"deploy/base/map.yaml": configMap("second")})
	if advice := advised(t, f.builds(ref, "first"), "write ?ref="); advice != second {
		t.Errorf("got %q", advice)
	}
	f.builds(git.URL+"//deploy/prod?ref="+second, "second")
	git.Down.Store(true)
	f.Down.Store(true)
	f.builds(ref, "first", "nested")
}

func TestADeploymentReadsABaseOverHTTPSAndSSH(t *testing.T) {
	f, git := newFixture(t, remotetest.Options{}), gittest.New(t)
	git.Commit("main", gittest.Files{"kustomization.yaml": "resources: [map.yaml]", "map.yaml": configMap("first")})
	f.refuses(basedOn(git.URL), "channels.hosts")
	f.asDeployment(deployment.Host{Host: hostOf(git.URL)}, gittest.Token+"-expired")
	f.refuses(basedOn(git.URL), "credentials")
	f.asDeployment(deployment.Host{Host: hostOf(git.URL)}, gittest.Token)
	f.builds(git.URL, "first")

	server := git.ServeSSH()
	f.asDeployment(deployment.Host{Host: hostOf(server.URL), KnownHosts: server.KnownHosts}, server.PrivateKey)
	f.builds(server.URL+"//.?ref=main", "first")
}

func TestAFileIsKeptUntilItsURLNamesTheNewDigest(t *testing.T) {
	f := newFixture(t, remotetest.Options{})
	for _, path := range []string{"/install.yaml", "/releases/v1/install"} {
		f.Put(path, []byte(configMap("first")))
		f.builds(f.URL+path, "first")
		f.Put(path, []byte(configMap("second")))
		f.builds(f.URL+path+advised(t, f.builds(f.URL+path, "first"), "end the URL with "), "second")
	}
	f.refuses(basedOn(f.URL+"/install.yaml#"+remotetest.Digest(nil)), "the URL says")
	f.Put("/page.yaml", []byte("<!DOCTYPE html>"))
	f.refuses(basedOn(f.URL+"/page.yaml"), "web page")
}

func TestReferencesAreReadAsKustomizeReadsThem(t *testing.T) {
	for ref, want := range (files{
		"https://github.com/org/repo//a/b?ref=v1&timeout=90s":  "https://github.com/org/repo a/b v1",
		"https://github.com/org/repo/a/b?version=v1":           "https://github.com/org/repo a/b v1",
		"github.com/org/repo/a?ref=release/1":                  "https://github.com/org/repo a release/1",
		"git::https://git.example.org/a/b/c.git/d":             "https://git.example.org/a/b/c.git d HEAD",
		"git@git.example.org:org/repo.git//a?ref=v1":           "git@git.example.org:org/repo.git a v1",
		"ssh://git@git.example.org:2222/org/repo":              "ssh://git@git.example.org:2222/org/repo . HEAD",
		"https://dev.example.org/org/project/_git/repo/a":      "https://dev.example.org/org/project/_git/repo a HEAD",
		"https://raw.example.org/org/org.github.io/v1/all.yml": "file",
		"http://git.example.org/org/repo":                      "refused",
		"file:///srv/repo":                                     "refused",
		"https://token@git.example.org/org/repo":               "refused",
	}) {
		got := "refused"
		from, _ := new(Fetcher).base(ref)
		if either, ok := from.(fileOrGit); ok {
			from = either.gitBase
		}
		switch from := from.(type) {
		case gitBase:
			got = from.url + " " + from.folder + " " + from.revision
		case fileBase:
			got = "file"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", ref, got, want)
		}
	}
}

func TestOfARepositoryOnlyWhatTheBaseCanReadIsKept(t *testing.T) {
	tree, needed := fstest.MapFS{"main.go": {}, "docs/big.png": {}, "app/unused.yaml": {}}, files{
		"app/kustomization.yaml":  "components: [../parts/a]\npatches: [{path: p/patch.yaml}]\nconfigMapGenerator: [{files: [key=one.conf, two.conf]}]\nnamespace: docs\nresources: [../../outside]",
		"app/p/patch.yaml":        "",
		"app/one.conf":            "",
		"app/two.conf":            "",
		"parts/a/Kustomization":   "transformers: [patcher.yaml]\nresources: [../../app]",
		"parts/a/patcher.yaml":    "path: deep/patch.json",
		"parts/a/deep/patch.json": "",
	}
	for name, text := range needed {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(needed)), slices.Sorted(maps.Keys(must(filesOfBase(tree, "app"))))); diff != "" {
		t.Error(diff)
	}
}
