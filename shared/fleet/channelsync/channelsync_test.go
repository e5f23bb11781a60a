package channelsync_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/channelsync"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

const (
	schedule   = `{"version": "0", "detail-type": "Scheduled Event", "source": "aws.events", "time": "2026-01-31T09:00:00Z", "detail": {}}`
	signingKey = "made-up signing key"
)

var webhookSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey))

func streamEvent(kind, key string) string {
	return fmt.Sprintf(`{"Records": [{"eventName": "MODIFY", "dynamodb": {"Keys": {"kind": {"S": %q}, "key": {"S": %q}}}}]}`, kind, key)
}

func version(text string) gittest.Files { return gittest.Files{"cluster/cluster.yaml": text} }

type fixture struct {
	t        *testing.T
	env      *deployment.Env
	git      *gittest.Repository
	registry registry.Registry
	requests atomic.Int64
	// headWrites counts what would start runs.
	headWrites atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, git: gittest.New(t)}
	table := &store.Memory{OnWrite: func(kind, _ string) {
		switch kind {
		case deployment.ChannelRequestKind:
			f.requests.Add(1)
		case channel.Heads.Name:
			f.headWrites.Add(1)
		}
	}}
	f.registry.Table = table
	f.env = &deployment.Env{AWS: cloudtest.Shared(t).Config(cloudtest.NewAccount()), Store: table, Blobs: &blob.Memory{}}
	f.env.CAFile = f.git.CAFile
	f.env.Channels = deployment.Channels{WebhookSecret: "hook", Sources: []deployment.GitSource{{Name: "main", URL: f.git.URL, Secret: "token"}}}
	f.secret("token", gittest.Token)
	f.secret("hook", webhookSecret)
	return f
}

func (f *fixture) must(_ any, err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) secret(name, value string) {
	f.t.Helper()
	f.must(secretsmanager.NewFromConfig(f.env.AWS).CreateSecret(f.t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: &value}))
}

// cluster puts a cluster on a channel, which overrides may follow.
func (f *fixture) cluster(name, key string) *cluster.Cluster {
	f.t.Helper()
	c := clustertest.New(name)
	c.Channel, c.ConfigItems["override_channel"], _ = strings.Cut(key, "?")
	f.must(f.registry.Put(f.t.Context(), c, registry.Options{}))
	return c
}

func (f *fixture) invoke(event string) {
	f.t.Helper()
	f.must(channelsync.Handler(f.env)(f.t.Context(), []byte(event)))
}

func (f *fixture) wantVersion(key, want string) {
	f.t.Helper()
	if head, _, err := channel.Heads.Get(f.t.Context(), f.env.Store, key); err != nil || head.Version != want {
		f.t.Errorf("channel %s is at %q, want %q (%v)", key, head.Version, want, err)
	}
}

func (f *fixture) wantNotice(about, part string) {
	f.t.Helper()
	notices, err := f.registry.Notices(f.t.Context())
	if got := notices[about].Message; err != nil || !strings.Contains(got, part) || part == "" && got != "" {
		f.t.Errorf("the notice about %s is %q, want %q (%v)", about, got, part, err)
	}
}

func TestANewCommitBecomesASnapshotAndAnUnchangedRefCostsNoFetch(t *testing.T) {
	f := newFixture(t)
	first := f.git.Commit("stable", version("1"))
	for i, key := range []string{"stable", first[:8], "abcdef0", "stabel"} {
		f.cluster(fmt.Sprint("c", i), key)
	}
	f.invoke(schedule)
	f.wantVersion("stable", first)
	f.wantVersion(first[:8], first)
	f.wantNotice(registry.AboutChannel+"stabel", `did you mean "stable"?`)

	fetches, writes := f.git.Fetches.Load(), f.headWrites.Load()
	f.invoke(schedule)
	if f.git.Fetches.Load() != fetches || f.headWrites.Load() != writes {
		t.Errorf("an idle sync made %d fetches and %d writes", f.git.Fetches.Load()-fetches, f.headWrites.Load()-writes)
	}

	second := f.git.Commit("stable", version("2"))
	f.git.Git("branch", "stabel", second)
	f.invoke(schedule)
	logged, err := f.env.AuditLog().Read(t.Context(), audit.Query{Subjects: []audit.Subject{audit.Channel("stable")}, Limit: 9})
	if err != nil || len(logged.Items) != 2 || logged.Items[0].By != "channel sync" || logged.Items[0].Commit != second {
		t.Errorf("the audit log has %+v: %v", logged.Items, err)
	}
	f.wantVersion("stable", second)
	f.wantVersion(first[:8], first)
	f.wantNotice(registry.AboutChannel+"stabel", "")
	head, _, _ := channel.Heads.Get(t.Context(), f.env.Store, "stable")
	if snapshot, err := channel.Open(t.Context(), f.env.Blobs, head.Snapshot); err != nil || snapshot.Sources[0].Files["cluster.yaml"] != "2" {
		t.Errorf("got %+v, %v", snapshot, err)
	}
}

func TestSeveralSourcesFollowTheChannelOrTheirOverride(t *testing.T) {
	f, extra := newFixture(t), gittest.New(t)
	server := extra.ServeSSH()
	f.secret("key", server.PrivateKey)
	f.env.Channels.Sources = append(f.env.Channels.Sources, deployment.GitSource{Name: "extra", URL: server.URL, Secret: "key", KnownHosts: server.KnownHosts})
	if err := f.env.Channels.Check(); err != nil {
		t.Fatal(err)
	}
	main, stable, trial := f.git.Commit("stable", version("1")), extra.Commit("stable", version("2")), extra.Commit("trial", version("3"))
	f.cluster("one", "stable")
	f.cluster("two", "stable?extra=trial")
	f.invoke(schedule)
	f.wantVersion("stable", "main="+main+";extra="+stable)
	f.wantVersion("stable?extra=trial", "main="+main+";extra="+trial)
}

func TestOnlyAClusterWithoutASnapshotPromptsASync(t *testing.T) {
	f := newFixture(t)
	first := f.git.Commit("stable", version("1"))
	event := streamEvent(registry.Records.Name, f.cluster("one", "stable").ID)
	f.invoke(event)
	f.wantVersion("stable", first)
	f.git.Down.Store(true)
	f.invoke(event)
	f.invoke(streamEvent(registry.Records.Name, "deleted"))
}

func TestTroubleInGitLeavesTheLastSnapshotAndIsShown(t *testing.T) {
	f := newFixture(t)
	good := f.git.Commit("stable", version("1"))
	f.git.Commit("dev", version("dev"))
	f.cluster("one", "stable")
	f.cluster("two", "dev")
	f.invoke(schedule)

	f.git.Down.Store(true)
	if _, err := channelsync.Handler(f.env)(t.Context(), []byte(schedule)); err == nil {
		t.Error("the invocation must fail, so that an alarm can see it")
	}
	f.wantNotice(registry.AboutSources, "503")
	f.git.Down.Store(false)

	f.git.Commit("stable", gittest.Files{"cluster/a.yaml": gittest.Link("../../outside.yaml")})
	dev := f.git.Commit("dev", version("dev 2"))
	f.invoke(schedule)
	f.wantNotice(registry.AboutSources, "")
	f.wantNotice(registry.AboutChannel+"stable", "leads out of the repository")
	f.wantVersion("dev", dev)

	f.git.Git("branch", "-D", "stable")
	f.invoke(schedule)
	f.wantNotice(registry.AboutChannel+"stable", "no such branch")
	f.wantVersion("stable", good)
}

func TestAPushStandsUntilGitMoves(t *testing.T) {
	f := newFixture(t)
	f.git.Commit("stable", version("1"))
	f.cluster("one", "stable")
	f.invoke(schedule)
	f.cluster("two", "local")
	for _, key := range []string{"stable", "local"} {
		pushed := &channel.Snapshot{Sources: []channel.Source{{Name: "main", Version: channel.DirectoryVersion, Files: map[string]string{"cluster.yaml": "fix"}}}}
		if _, _, err := channel.Publish(t.Context(), f.env.Store, f.env.Blobs, key, pushed); err != nil {
			t.Fatal(err)
		}
	}
	f.invoke(schedule)
	f.wantVersion("stable", channel.DirectoryVersion)
	f.wantNotice(registry.AboutChannel+"local", "")

	next := f.git.Commit("stable", version("2"))
	f.cluster("two", "stable")
	f.invoke(schedule)
	f.wantVersion("stable", next)
	f.wantVersion("local", channel.DirectoryVersion)
}

func TestAChannelThatNoClusterNamesIsKeptFreshAndThenDropped(t *testing.T) {
	f := newFixture(t)
	f.git.Commit("stable", version("1"))
	f.git.Commit("dev", version("dev"))
	f.cluster("one", "dev")
	f.invoke(schedule)
	f.cluster("one", "stable")
	next := f.git.Commit("dev", version("dev 2"))
	f.invoke(schedule)
	f.wantVersion("dev", next)

	followed := store.Kind[map[string]any]{Name: "followed-channel", Format: 1}
	f.must(followed.Update(t.Context(), f.env.Store, "dev", func(item *map[string]any) error {
		(*item)["unused_since"] = time.Now().Add(-25 * time.Hour)
		return nil
	}))
	f.invoke(schedule)
	f.wantVersion("dev", "")
}

func TestOnlyASignedWebhookStartsASync(t *testing.T) {
	f := newFixture(t)
	commit := f.git.Commit("stable", version("1"))
	f.cluster("one", "stable")
	const body = `{"ref": "refs/heads/stable", "message": "é"}`
	sign := func(key, text string) []byte {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	gitHub := func(key, text string) http.Header {
		return http.Header{"Content-Type": {"application/json"}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(sign(key, text))}}
	}
	signingToken := func(key string, age time.Duration) http.Header {
		stamp := fmt.Sprint(time.Now().Add(-age).Unix())
		return http.Header{"Webhook-Id": {"7"}, "Webhook-Timestamp": {stamp},
			"Webhook-Signature": {"v1,AAAA v1," + base64.StdEncoding.EncodeToString(sign(key, "7."+stamp+"."+body))}}
	}
	handler := apigateway.Serve(channelsync.Handler(f.env))
	deliver := func(header http.Header) int {
		request, reply := httptest.NewRequest(http.MethodPost, "/webhooks/channel", strings.NewReader(body)), httptest.NewRecorder()
		request.Header = header
		handler.ServeHTTP(reply, request)
		return reply.Code
	}

	for name, header := range map[string]http.Header{
		"unsigned":               {},
		"GitHub, another secret": gitHub("other", body),
		"GitHub, another body":   gitHub(webhookSecret, body+" "),
		"GitLab, another token":  {"X-Gitlab-Token": {"other"}},
		"GitLab, another key":    signingToken("other", 0),
		"GitLab, an hour old":    signingToken(signingKey, time.Hour),
	} {
		if status := deliver(header); status != http.StatusUnauthorized || f.requests.Load() != 0 {
			t.Errorf("%s: status %d, %d requests", name, status, f.requests.Load())
		}
	}
	for i, header := range []http.Header{gitHub(webhookSecret, body), {"X-Gitlab-Token": {webhookSecret}}, signingToken(signingKey, 0)} {
		if status := deliver(header); status != http.StatusAccepted || f.requests.Load() != int64(i+1) {
			t.Errorf("%v: status %d, %d requests", header, status, f.requests.Load())
		}
	}
	if f.git.Fetches.Load() != 0 {
		t.Error("the answer waited for git")
	}
	f.invoke(streamEvent(deployment.ChannelRequestKind, "all"))
	f.wantVersion("stable", commit)

	f.env.Channels.WebhookSecret = ""
	handler = apigateway.Serve(channelsync.Handler(f.env))
	if status := deliver(gitHub("", body)); status != http.StatusUnauthorized {
		t.Errorf("without a secret: status %d", status)
	}
}
