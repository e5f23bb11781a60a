package store_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
)

const writerFolder = "STORE_TEST_WRITER_FOLDER"

// writeForever moves two items in step, in a process of its own.
func writeForever(t *testing.T, table store.Table) {
	for {
		_, version, err := counters.Get(t.Context(), table, "a")
		if err != nil {
			t.Fatal(err)
		}
		a, _ := counters.Put("a", version, int(version+1))
		b, _ := counters.Put("b", version, int(version+1))
		if err := table.Commit(t.Context(), a, b); err != nil && !errors.Is(err, store.ErrConflict) {
			t.Fatal(err)
		}
	}
}

func TestProcessesThatShareAFolderAndAreKilledLeaveWholeCommits(t *testing.T) {
	if dir := os.Getenv(writerFolder); dir != "" {
		writeForever(t, store.Folder(dir))
	}
	table := store.Folder(t.TempDir())
	var version int64
	for round := range 5 {
		var writers []*exec.Cmd
		for range 2 {
			writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			writer.Env = append(os.Environ(), writerFolder+"="+string(table))
			if err := writer.Start(); err != nil {
				t.Fatal(err)
			}
			writers = append(writers, writer)
		}
		// The wait watches the file, because taking the lock would always catch the writers between commits.
		for giveUp := time.Now().Add(time.Minute); writtenVersion(table) < version+5; time.Sleep(time.Millisecond) {
			if time.Now().After(giveUp) {
				t.Fatal("the writers make no progress")
			}
		}
		time.Sleep(time.Duration(round) * 700 * time.Microsecond)
		for _, writer := range writers {
			_, _ = writer.Process.Kill(), writer.Wait()
		}
		_, version, _ = counters.Get(t.Context(), table, "a")
		holds(t, table, fmt.Sprintf("a@%d=%[1]d", version), fmt.Sprintf("b@%d=%[1]d", version))
	}
}

func writtenVersion(table store.Folder) (version int64) {
	content, _ := os.ReadFile(filepath.Join(string(table), "note", "a.item"))
	_, _ = fmt.Sscanf(string(content), `{"key":"a","version":%d`, &version)
	return version
}

func TestAFolderIsPrivateAndReadingDoesNotCreateIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	holds(t, store.Folder(dir))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after a read: %v", err)
	}
	commit(t, store.Folder(dir), put("a", 0, `1`), put("b", 0, `1`))
	if err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestADamagedFileHoldsUpNoOther(t *testing.T) {
	table := store.Folder(t.TempDir())
	commit(t, table, put("a:1", 0, `1`), put("b", 0, `1`))
	if err := os.WriteFile(filepath.Join(string(table), "note", "a%3a1.item"), []byte("<<<<<<< HEAD"), 0o600); err != nil {
		t.Fatal(err)
	}
	holds(t, table, "a:1@0=", "b@1=1")
}
