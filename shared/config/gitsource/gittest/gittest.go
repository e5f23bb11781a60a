// Package gittest serves a repository on loopback with the git program, over HTTPS and SSH.
package gittest

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// Token is the password that the HTTPS server asks for.
const Token = "made-up-git-token"

// isolated keeps a person's git configuration out.
var isolated = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.org"}

// Repository is a bare repository that lasts as long as the test.
type Repository struct {
	Dir string
	// URL, Roots and CAFile are those of its HTTPS server.
	URL    string
	Roots  *x509.CertPool
	CAFile string
	// Fetches and Sent count the packs that the HTTPS server was asked for, and their bytes.
	Fetches, Sent atomic.Int64
	// Down makes the HTTPS server answer 503.
	Down atomic.Bool

	t testing.TB
}

// New returns an empty repository whose default branch is main.
func New(t testing.TB) *Repository {
	t.Helper()
	r := &Repository{Dir: t.TempDir(), CAFile: filepath.Join(t.TempDir(), "ca.pem"), Roots: x509.NewCertPool(), t: t}
	r.Git("init", "--bare", "--initial-branch=main")
	program, _ := exec.LookPath("git") // It has just run.
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Root: "/config.git", Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append([]string{"GIT_PROJECT_ROOT=" + r.Dir, "GIT_HTTP_EXPORT_ALL=1"}, isolated...)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch _, password, _ := request.BasicAuth(); {
		case r.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case password != Token:
			http.Error(w, "bad password "+password+" in "+request.Header.Get("Authorization"), http.StatusUnauthorized)
		case request.Method == http.MethodPost:
			r.Fetches.Add(1)
			backend.ServeHTTP(counter{w, &r.Sent}, request)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	server.Config.ErrorLog = backend.Logger
	server.StartTLS()
	t.Cleanup(server.Close)
	r.URL = server.URL + backend.Root
	r.Roots.AddCert(server.Certificate())
	if err := os.WriteFile(r.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

type counter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (c counter) Write(part []byte) (int, error) {
	c.sent.Add(int64(len(part)))
	return c.ResponseWriter.Write(part)
}

// Git runs a command in the repository and returns its output.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	return r.run("", args...)
}

func (r *Repository) run(input string, args ...string) string {
	r.t.Helper()
	command := exec.Command("git", append([]string{"--git-dir", r.Dir}, args...)...)
	command.Env, command.Stdin = isolated, strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// Files are added or changed by a commit. Link and Submodule give the other kinds of entry.
type Files map[string]string

// Link is the content of a symbolic link.
func Link(target string) string { return "\x00120000" + target }

// Submodule is the content of a submodule's entry.
const Submodule = "\x00160000"

// Commit adds commits to a branch, and returns the last one's SHA.
func (r *Repository) Commit(branch string, commits ...Files) string {
	r.t.Helper()
	var stream strings.Builder
	parent := r.Git("for-each-ref", "--format=from %(objectname)", "refs/heads/"+branch)
	for _, files := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter test <test@example.org> 1700000000 +0000\ndata 0\n%s\n", branch, parent)
		parent = ""
		for name, content := range files {
			mode := ""
			if strings.HasPrefix(content, "\x00") {
				mode, content = content[1:7], content[7:]
			}
			if "\x00"+mode == Submodule {
				fmt.Fprintf(&stream, "M %s %s %s\n", mode, strings.Repeat("1", 40), name)
			} else {
				fmt.Fprintf(&stream, "M %s inline %s\ndata %d\n%s\n", cmp.Or(mode, "100644"), name, len(content), content)
			}
		}
	}
	r.run(stream.String(), "fast-import", "--quiet")
	return r.Git("rev-parse", "refs/heads/"+branch)
}
