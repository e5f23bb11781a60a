package sandboxcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/google/renameio/v2"

	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

const (
	lockFile  = "sandbox.lock"
	stateFile = "sandbox.json"
	logFile   = "sandbox.log"

	stateFormat  = 1
	pollInterval = 25 * time.Millisecond
)

// folder is a sandbox's --dir. Whether its sandbox runs is told by a lock and never by a stored
// process ID, which may be another program's by now.
type folder string

// state is how other commands find a running sandbox. While it starts there is only a PID.
type state struct {
	Format     int      `json:"format"`
	PID        int      `json:"pid"`
	Env        []string `json:"env,omitempty"`
	Registry   string   `json:"registry,omitempty"`
	AdminToken string   `json:"adminToken,omitempty"`
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// used reports whether a sandbox has ever run here.
func (f folder) used() bool {
	_, err := os.Stat(f.path(lockFile))
	return err == nil
}

// prepare spares the files of a folder that is someone else's, and keeps a folder of its own making out of git.
func (f folder) prepare() error {
	if f.used() {
		return nil
	}
	for _, name := range append(sandbox.Files(), stateFile, logFile) {
		if _, err := os.Lstat(f.path(name)); err == nil {
			return fault.Refused("Exists", "a sandbox would replace %s: choose another --dir", f.path(name))
		}
	}
	_, missing := os.Stat(string(f))
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return fmt.Errorf("creating the sandbox's folder: %w", err)
	}
	if missing != nil {
		if err := os.WriteFile(f.path(".gitignore"), []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(f.path(lockFile), nil, 0o600)
}

// claim makes this process the folder's sandbox.
func (f folder) claim(ctx context.Context) (release func(), err error) {
	// Another command may be looking at the lock just now.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(f.path(lockFile))
	if _, err := lock.TryLockContext(ctx, pollInterval); errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.Refused("AlreadyRunning", "a sandbox is already running in %s: use it, or end it with: %s", f, f.command("down"))
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", f, err)
	}
	release = func() {
		_ = f.clear() // The next command clears it too.
		_ = lock.Unlock()
	}
	if err := errors.Join(f.clear(), f.write(state{})); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// clear removes what means nothing once a sandbox has ended.
func (f folder) clear() error {
	return errors.Join(os.RemoveAll(f.path(stateFile)), os.RemoveAll(f.path(sandbox.PlanesFolder)))
}

func (f folder) write(s state) error {
	s.Format, s.PID = stateFormat, os.Getpid()
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path(stateFile), content, 0o600)
}

func (f folder) locked() (bool, error) {
	lock := flock.New(f.path(lockFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("looking at %s: %w", f, err)
	}
	return !free, lock.Unlock()
}

// running returns nil if no sandbox runs here.
func (f folder) running() (*state, error) {
	if locked, err := f.locked(); !locked {
		return nil, err
	}
	content, err := os.ReadFile(f.path(stateFile))
	if err != nil {
		return nil, fmt.Errorf("a sandbox is starting or ending in %s, so try again: %w", f, err)
	}
	var s state
	if err := json.Unmarshal(content, &s); err != nil || s.Format != stateFormat || s.PID <= 1 {
		return nil, fault.Invalid("BadState", "%s is damaged, or from another release of Slipway", f.path(stateFile))
	}
	return &s, nil
}

func (f folder) ready() (*state, error) {
	switch s, err := f.running(); {
	case err != nil:
		return nil, err
	case s == nil:
		return nil, fault.Invalid("NotRunning", "no sandbox is running in %s: start one with: %s --detach", f, f.command("up"))
	case s.Registry == "":
		return nil, fault.Invalid("NotRunning", "the sandbox in %s is still starting", f)
	default:
		return s, nil
	}
}

func (f folder) command(verb string) string {
	return "slipway sandbox " + verb + " --dir " + quote(string(f))
}
