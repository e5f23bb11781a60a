package gitsource_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/gitsource"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
)

func overHTTPS(repository *gittest.Repository) gitsource.Remote {
	return gitsource.Remote{URL: repository.URL, Credentials: gittest.Token, Roots: repository.Roots}
}

func overSSH(repository *gittest.Repository) gitsource.Remote {
	server := repository.ServeSSH()
	return gitsource.Remote{URL: server.URL, Credentials: server.PrivateKey, KnownHosts: server.KnownHosts}
}

func version(text string) gittest.Files { return gittest.Files{"cluster/cluster.yaml": text} }

// allowParts lets clients ask for single commits and filtered history, as GitHub and GitLab do.
func allowParts(repository *gittest.Repository) {
	repository.Git("config", "uploadpack.allowReachableSHA1InWant", "true")
	repository.Git("config", "uploadpack.allowFilter", "true")
}

func TestRevisionsResolveAsInGit(t *testing.T) {
	for _, parts := range []bool{false, true} {
		repository := gittest.New(t)
		if parts {
			allowParts(repository)
		}
		old := repository.Commit("main", version("1"))
		repository.Git("tag", "-a", "-m", "release", "v1", repository.Commit("main", version("2")))
		repository.Git("tag", "both", repository.Commit("main", version("3")))
		repository.Commit("main", version("4"))
		repository.Commit("both", version("branch"))
		repository.Git("update-ref", "refs/pull/7/head", repository.Commit("team/feature", version("feature")))
		revisions := []string{"main", "HEAD", "team/feature", "v1", "v1^{}", repository.Git("rev-parse", "v1"), "tags/both", "heads/both",
			"refs/pull/7/head", old, old[:7], strings.ToUpper(old[:9]), "main~3", "main^^"}
		for name, remote := range map[string]gitsource.Remote{"HTTPS": overHTTPS(repository), "SSH": overSSH(repository)} {
			t.Run(fmt.Sprintf("%s, server gives parts %t", name, parts), func(t *testing.T) {
				resolvesAsGitDoes(t, repository, remote, revisions)
			})
		}
	}
}

func resolvesAsGitDoes(t *testing.T, repository *gittest.Repository, remote gitsource.Remote, revisions []string) {
	remote.Workdir = t.TempDir()
	for _, revision := range revisions {
		got, err := gitsource.Read(t.Context(), "main", remote, revision)
		want := repository.Git("rev-parse", revision+"^{commit}")
		if err != nil || got.Version != want || got.Files["cluster.yaml"] != repository.Git("show", want+":cluster/cluster.yaml") {
			t.Errorf("%s gave %+v, %v; want %s", revision, got, err, want)
		}
	}
	if got, err := gitsource.Read(t.Context(), "main", remote, "both"); got.Files["cluster.yaml"] != "3" {
		t.Errorf("a tag must beat a branch: %+v, %v", got, err)
	}
	for _, unknown := range []string{"mian", "abcdef0", strings.Repeat("a", 40), "main~9", ""} {
		if _, err := gitsource.Read(t.Context(), "main", remote, unknown); fault.ReasonOf(err) != gitsource.UnknownRevision {
			t.Errorf("%q gave %v", unknown, err)
		}
	}
	if left, _ := os.ReadDir(remote.Workdir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestALocalRepositoryIsASource(t *testing.T) {
	repository := gittest.New(t)
	want := repository.Commit("main", version("1"))
	if got, err := gitsource.Read(t.Context(), "main", gitsource.Remote{URL: "file://" + repository.Dir}, "main"); got.Version != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHistoryIsNotDownloadedAndAnAmbiguousPrefixIsRefused(t *testing.T) {
	repository := gittest.New(t)
	allowParts(repository)
	var commits []gittest.Files
	for i := range 1000 {
		commits = append(commits, version(fmt.Sprint(i)))
	}
	repository.Commit("main", commits...)
	for _, revision := range []string{"main", repository.Git("rev-parse", "main~500")} {
		repository.Sent.Store(0)
		if _, err := gitsource.Read(t.Context(), "main", overHTTPS(repository), revision); err != nil || repository.Sent.Load() > 2000 {
			t.Errorf("%s took %d bytes, %v", revision, repository.Sent.Load(), err)
		}
	}
	seen := map[string]bool{}
	for sha := range strings.Lines(repository.Git("rev-list", "main")) {
		if seen[sha[:4]] {
			if _, err := gitsource.Read(t.Context(), "main", overHTTPS(repository), sha[:4]); err == nil || !strings.Contains(err.Error(), "give more digits") {
				t.Errorf("got %v", err)
			}
			return
		}
		seen[sha[:4]] = true
	}
	t.Fatal("no two commits share a prefix")
}

func TestLinksAreFollowedInsideTheRepositoryOnly(t *testing.T) {
	repository := gittest.New(t)
	repository.Commit("main", gittest.Files{
		"cluster/node-pools/a/stack.yaml": "stack",
		"cluster/node-pools/b/stack.yaml": gittest.Link("../a/stack.yaml"),
		"cluster/manifests/dns":           gittest.Link("../../vendor/dns"),
		"vendor/dns/dns.yaml":             gittest.Link("../text"),
		"vendor/text":                     "dns",
		"cluster/README.md":               "ignored",
	})
	got, err := gitsource.Read(t.Context(), "main", overHTTPS(repository), "main")
	want := map[string]string{"node-pools/a/stack.yaml": "stack", "node-pools/b/stack.yaml": "stack", "manifests/dns/dns.yaml": "dns"}
	if diff := cmp.Diff(want, got.Files); err != nil || diff != "" {
		t.Error(err, diff)
	}

	outside := filepath.Join(t.TempDir(), "outside.yaml")
	if err := os.WriteFile(outside, []byte("outside"), 0o600); err != nil {
		t.Fatal(err)
	}
	for branch, test := range map[string]struct{ name, content, want string }{
		"absolute":  {"cluster/a.yaml", gittest.Link(outside), "leads out of the repository"},
		"upward":    {"cluster/a.yaml", gittest.Link("../../outside.yaml"), "leads out of the repository"},
		"dangling":  {"cluster/a.yaml", gittest.Link("gone.yaml"), "cluster/a.yaml cannot be read"},
		"circle":    {"cluster/a.yaml", gittest.Link("a.yaml"), "in a circle"},
		"ancestor":  {"cluster/again", gittest.Link("."), "in a circle"},
		"submodule": {"cluster/manifests/dns", gittest.Submodule, "submodule"},
		"huge":      {"cluster/a.yaml", strings.Repeat("#", 9<<20), "larger than 8 MiB"},
		"empty":     {"README.md", "", "no folder cluster/"},
	} {
		repository.Commit(branch, gittest.Files{test.name: test.content})
		_, err := gitsource.Read(t.Context(), "main", overHTTPS(repository), branch)
		if err == nil || !strings.Contains(err.Error(), test.want) || fault.Classify(err).Kind != fault.KindInvalid {
			t.Errorf("%s gave %v, want %q", branch, err, test.want)
		}
	}
}

func TestServersAreVerifiedAndRefusalsSayWhatToDo(t *testing.T) {
	repository := gittest.New(t)
	repository.Commit("main", version("1"))
	https, ssh, stranger := overHTTPS(repository), overSSH(repository), overSSH(repository)
	host, _, _ := strings.Cut(ssh.KnownHosts, " ")
	_, strangersKey, _ := strings.Cut(stranger.KnownHosts, " ")
	knownHostsFile, wrong := filepath.Join(t.TempDir(), "known_hosts"), rand.Text()
	t.Setenv("SSH_KNOWN_HOSTS", knownHostsFile)
	t.Setenv("SSH_AUTH_SOCK", "")
	withLogin := func(login string) string { return strings.Replace(https.URL, "://", "://"+login+"@", 1) }

	for name, test := range map[string]struct {
		remote gitsource.Remote
		want   string
	}{
		"an unknown CA":          {gitsource.Remote{URL: https.URL, Credentials: gittest.Token}, "private CA"},
		"a wrong token":          {gitsource.Remote{URL: https.URL, Credentials: wrong, Roots: https.Roots}, "check the URL, and that the credentials"},
		"a wrong token in a URL": {gitsource.Remote{URL: withLogin("me:" + wrong), Roots: https.Roots}, "check the URL, and that the credentials"},
		"a key for HTTPS":        {gitsource.Remote{URL: https.URL, Credentials: ssh.Credentials}, "needs an SSH URL"},
		"a changed host key":     {gitsource.Remote{URL: ssh.URL, Credentials: ssh.Credentials, KnownHosts: host + " " + strangersKey}, "not the one on record"},
		"an unlisted host":       {gitsource.Remote{URL: ssh.URL, Credentials: ssh.Credentials, KnownHosts: stranger.KnownHosts}, "add the server's public key"},
		"no known hosts at all":  {gitsource.Remote{URL: ssh.URL, Credentials: ssh.Credentials}, "add the server's public key"},
		"a wrong private key":    {gitsource.Remote{URL: ssh.URL, Credentials: stranger.Credentials, KnownHosts: ssh.KnownHosts}, "that the credentials may read"},
		"a token for SSH":        {gitsource.Remote{URL: ssh.URL, Credentials: wrong, KnownHosts: ssh.KnownHosts}, "the whole key file"},
		"no key":                 {gitsource.Remote{URL: ssh.URL, KnownHosts: ssh.KnownHosts}, "SSH needs a key"},
	} {
		_, err := gitsource.Read(t.Context(), "main", test.remote, "main")
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), wrong) {
			t.Errorf("%s gave %v, want %q and no credentials", name, err, test.want)
		}
	}

	if err := os.WriteFile(knownHostsFile, []byte(ssh.KnownHosts), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, remote := range map[string]gitsource.Remote{
		"the user's known_hosts": {URL: ssh.URL, Credentials: ssh.Credentials},
		"user:password":          {URL: https.URL, Roots: https.Roots, Credentials: "me:" + gittest.Token + "\n"},
		"a key-value secret":     {URL: https.URL, Roots: https.Roots, Credentials: `{"username": "me", "password": "` + gittest.Token + `"}`},
		"a login in the URL":     {URL: withLogin("me:" + gittest.Token), Roots: https.Roots},
	} {
		if _, err := gitsource.Read(t.Context(), "main", remote, "main"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
