package channel

import (
	"context"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func snapshotOf(files map[string]string) *Snapshot {
	return &Snapshot{Sources: []Source{must(NewSource("main", "abc", files))}}
}

func textsOf(t *testing.T, tree fs.FS) map[string]string {
	t.Helper()
	texts := map[string]string{}
	if err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			texts[name] = string(must(fs.ReadFile(tree, name)))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return texts
}

type countingBlobs struct {
	blob.Memory
	read atomic.Int64
}

func (c *countingBlobs) Get(ctx context.Context, kind, digest string) ([]byte, error) {
	content, err := c.Memory.Get(ctx, kind, digest)
	c.read.Add(int64(len(content)))
	return content, err
}

func TestEveryFileOfAnAddonComesBackButIsFetchedOnlyWhenAskedFor(t *testing.T) {
	want := map[string]string{
		"a/addon.yaml": "chart: {path: chart}", "a/values.yaml": "{{ .Cluster.ID }}", "a/chart/values.yaml": "b: 1", "a/chart/.helmignore": "*.md",
		"a/chart/templates/_helpers.tpl": "{{ end }}", "a/chart/charts/big.tgz": noise(MaxFileSize + 1), "a/chart/empty": "", "README.md": "hello", "eks/addon.yaml": "eks: {}",
	}
	files := map[string]string{"cluster/cluster.yaml": "c", "cluster/notes.txt": "n", "cluster/addons/a/.DS_Store": "x", "cluster/addons/a/.git/HEAD": "x"}
	for name, text := range want {
		files["cluster/addons/"+name] = text
	}
	source, blobs := must(ReadDirectory("main", folder(t, files))), &countingBlobs{}
	head, _, err := Publish(t.Context(), &store.Memory{}, blobs, "stable", &Snapshot{Sources: []Source{source}})
	if err != nil {
		t.Fatal(err)
	}
	opened := must(Open(t.Context(), blobs, head.Snapshot))
	templates := map[string]string{"cluster.yaml": "c", "addons/a/addon.yaml": want["a/addon.yaml"], "addons/a/values.yaml": want["a/values.yaml"], "addons/eks/addon.yaml": "eks: {}"}
	if diff := cmp.Diff(templates, opened.Sources[0].Files); diff != "" || blobs.read.Load() > 2000 {
		t.Errorf("opening read %d bytes: %s", blobs.read.Load(), diff)
	}
	for range 2 {
		if !cmp.Equal(want, textsOf(t, must(opened.Addons(t.Context(), 0)))) || blobs.read.Load() > MaxFileSize*3/2 {
			t.Errorf("the files differ, or were fetched twice: %d bytes", blobs.read.Load())
		}
	}
	if blob.Digest(must(opened.Encode())) != head.Snapshot {
		t.Error("the snapshot has another digest once it is opened")
	}
}

func TestAChannelWithoutAddonsKeepsItsDigest(t *testing.T) {
	const released = "6fae8ae9a8ea8e2dfc566843e2d5d94ebb01a564486c6bf167f60798b9e0e6aa"
	if got := blob.Digest(must(sample(t).Encode())); got != released {
		t.Errorf("got %s", got)
	}
	if got := textsOf(t, must(sample(t).Addons(t.Context(), 0))); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestOnlyWhatHasChangedIsStoredAgain(t *testing.T) {
	files, blobs := map[string]string{"addons/a/values.yaml": "1", "addons/a/chart.tgz": "a", "addons/b/chart.tgz": "b"}, &blob.Memory{}
	if _, _, err := Publish(t.Context(), &store.Memory{}, blobs, "stable", snapshotOf(files)); err != nil {
		t.Fatal(err)
	}
	files["addons/a/values.yaml"], files["addons/b/chart.tgz"] = "2", "changed"
	next := snapshotOf(files)
	arrived := must(Decode(must(next.Encode()), blobs))
	if diff := cmp.Diff(next.Sources[0].Addons["b"].Parts, must(arrived.Missing(t.Context()))); diff != "" {
		t.Error(diff)
	}
	if _, err := arrived.Addons(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "cluster/addons/b") {
		t.Errorf("a missing part gave %v", err)
	}
}

func TestADamagedPartIsNotUsed(t *testing.T) {
	snapshot, dir := snapshotOf(map[string]string{"addons/a/x.tpl": "a"}), t.TempDir()
	head, _, err := Publish(t.Context(), &store.Memory{}, blob.Folder(dir), "stable", snapshot)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, PartKind, snapshot.Sources[0].Addons["a"].Parts[0]), []byte("other"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := must(Open(t.Context(), blob.Folder(dir), head.Snapshot)).Addons(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "has been changed") {
		t.Errorf("got %v", err)
	}
}

func TestContentMayNotBeLargerThanItSays(t *testing.T) {
	content := must(Pack(map[string][]byte{"a": make([]byte, 1000)}))
	content.Size--
	if _, err := content.Files(t.Context()); err == nil {
		t.Error("it was unpacked")
	}
	content.Size = MaxAddonsSize + 1
	if _, err := (&Snapshot{Copies: map[string]*Copy{"oci://a/b:1": {Content: content}}}).Encode(); err == nil || !strings.Contains(err.Error(), "128 MiB in all; the largest is oci://a/b:1") {
		t.Errorf("got %v", err)
	}
}

func TestAnAddonThatCannotBeReadWholeIsRefused(t *testing.T) {
	dir := folder(t, map[string]string{"cluster/addons/a/_helpers.tpl": "->../../../../outside.yaml"})
	if _, err := ReadDirectory("main", dir); err == nil || !strings.Contains(err.Error(), "_helpers.tpl cannot be read") {
		t.Errorf("got %v", err)
	}
	dir = folder(t, map[string]string{"cluster/addons/a/chart.tgz": ""})
	if err := os.Truncate(filepath.Join(dir, "cluster/addons/a/chart.tgz"), 1<<30); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadDirectory("main", dir); err == nil || !strings.Contains(err.Error(), "chart.tgz is larger than 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAReferenceCannotBePublishedWithOtherContentOnAnyChannel(t *testing.T) {
	table, blobs := &store.Memory{}, &blob.Memory{}
	publish := func(key, digest string) error {
		snapshot := sample(t)
		snapshot.Copies = map[string]*Copy{"oci://a/b:1": {Digest: digest, Content: must(Pack(map[string][]byte{"b": []byte(digest)}))}}
		_, _, err := Publish(t.Context(), table, blobs, key, snapshot)
		return err
	}
	if first, same, moved := publish("dev", "one"), publish("beta", "one"), publish("stable", "two"); first != nil || same != nil || moved == nil {
		t.Errorf("got %v, %v, %v", first, same, moved)
	}
}

func TestTheFirstCopyIsReplacedOnlyIfItIsLost(t *testing.T) {
	const ref = "oci://a/b:1"
	copies := Copies{Table: &store.Memory{}, Blobs: &blob.Memory{}}
	keep := func(text, want string) {
		t.Helper()
		must(0, copies.Keep(t.Context(), ref, &Copy{Digest: "one", Path: "b", Content: must(Pack(map[string][]byte{"b": []byte(text)}))}))
		if got := textsOf(t, must(must(copies.Find(t.Context(), ref)).Content.Files(t.Context())))["b"]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	keep("first", "first")
	keep("other", "first")
	copies.Blobs = &blob.Memory{}
	keep("fetched again", "fetched again")

	must(0, FirstCopies.Set(t.Context(), copies.Table, blob.Digest([]byte(ref)), Copy{Digest: "one"}))
	if _, err := copies.Find(t.Context(), ref); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("an entry without content gave %v", err)
	}
	keep("repaired", "repaired")
}
