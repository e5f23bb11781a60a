package secrets_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	sm "github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/secretsmanager"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const (
	declarations = `secrets:
- {name: server, type: certificate, signed_by: ca, dns_names: ["{{ .Cluster.LocalID }}.example.org"]}
- {name: ca, type: ca}
- {name: gossip, type: key, group: mesh}
`
	sharedKey = "secrets: [{name: gossip, type: key, group: mesh}]"
	ownToken  = "secrets: [{name: token, type: token}]"
)

func (s *site) expectStored(want keyring.Ring) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.stored()); diff != "" {
		s.t.Errorf("the secrets differ (-want +got):\n%s", diff)
	}
}

// killEverywhere prepares a new site for each point, kills the step there, and then lets it finish.
func killEverywhere(t *testing.T, prepare func(*site), wantSerials map[string]int64) {
	for point, killed := 0, true; killed; point++ {
		s := newSite(t)
		prepare(s)
		env, died := s.dying(point)
		_, _ = s.invoke(env, "shop")
		killed = died()
		left := s.stored()
		s.update("shop", func(known *state.Cluster) { known.Lease = nil })
		s.succeeds("shop")

		final, status := s.stored(), string(must(json.Marshal(s.state("shop"))))
		for name, serial := range wantSerials {
			if final[name].Serial != serial || left[name].Serial == serial && left[name] != final[name] {
				t.Fatalf("killed at point %d, %s is at version %d, want %d and the value that the kill left", point, name, final[name].Serial, serial)
			}
			if private := final[name].Value + final[name].PrivateKey; strings.Contains(status, private[len(private)/2:][:16]) {
				t.Fatalf("the state holds %s", name)
			}
		}
		if !killed {
			t.Logf("killed at %d points", point)
		}
		if !killed && point < 10 {
			t.Fatalf("the step has only %d points", point)
		}
	}
}

func TestSecretsAreTheSameAfterAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	killEverywhere(t, func(s *site) { s.begin("shop", declarations) }, map[string]int64{"server": 1, "ca": 1, "gossip": 1})
}

func TestARotationHappensOnceAfterAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	killEverywhere(t, func(s *site) {
		s.begin("shop", ownToken)
		s.succeeds("shop")
		s.begin("shop", ownToken, "token")
	}, map[string]int64{"token": 2})
}

func TestRacingRunsAgreeOnOneValue(t *testing.T) {
	s := newSite(t)
	d := keyring.Declaration{Name: "ca", Type: keyring.CA, Group: "mesh", Algorithm: "ecdsa-p256", CommonName: "ca"}
	d.ValidFor, d.RenewBefore = keyring.Span(time.Hour), keyring.Span(time.Minute)
	race := func(wantSerial int64) {
		got := make([]keyring.Material, 8)
		var racers sync.WaitGroup
		for i := range got {
			racers.Go(func() {
				outcome, err := s.vault(s.env, string(rune('a'+i))).Ensure(t.Context(), d, keyring.Material{}, secretsmanager.Rotation{})
				if got[i] = outcome.Material; err != nil {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		for _, material := range got {
			if material.Serial != wantSerial || material != s.stored()["ca"] {
				t.Fatalf("a racer got another value, at version %d of %d", material.Serial, wantSerial)
			}
		}
	}
	race(1)
	d.ValidFor, d.RenewBefore = keyring.Span(10*time.Hour), keyring.Span(2*time.Hour)
	race(2)
}

func TestAnUpdateOrALostStateFolderGeneratesNothing(t *testing.T) {
	s := newSite(t)
	s.begin("shop", declarations)
	s.succeeds("shop")
	first := s.stored()
	if due := time.Until(s.state("shop").Secrets.RenewAt); due < 243*24*time.Hour || due > 244*24*time.Hour {
		t.Errorf("the renewal is due in %s, want two thirds of a year", due)
	}
	defer cloudtest.Shared(t).Inject(cloud.Rule{Account: s.account, Match: func(call calllog.Call) bool { return call.Write }, Hook: func(call calllog.Call) {
		t.Errorf("%s was called", call.Action)
	}})()
	for _, from := range []*site{s, s.elsewhere()} {
		for _, text := range []string{declarations, sharedKey, "secrets: []"} {
			from.begin("shop", text)
			from.succeeds("shop")
		}
	}
	s.expectStored(first)
	if at := s.state("shop").Secrets.RenewAt; !at.IsZero() {
		t.Errorf("a run is due at %s for a certificate that is no longer declared", at)
	}
}

func TestASharedSecretGoesWithItsLastMember(t *testing.T) {
	s := newSite(t)
	far := s.elsewhere()
	for name, from := range map[string]*site{"shop": s, "blog": s, "wiki": far} {
		from.begin(name, sharedKey)
		from.succeeds(name)
	}
	first := s.stored()["gossip"]

	s.begin("shop", sharedKey, "gossip")
	s.succeeds("shop")
	rotated := s.stored()
	if rotated["gossip"].Previous != first.Value || s.state("blog").Secrets.RenewAt.IsZero() {
		t.Error("the rotation must keep the previous value, and make a run due for the other member")
	}
	s.begin("blog", sharedKey)
	if s.succeeds("blog"); !s.state("blog").Secrets.RenewAt.IsZero() {
		t.Error("the other member stays due")
	}

	for _, name := range []string{"shop", "blog"} {
		if released := s.decommission(name); len(released.Shared) != 1 {
			t.Errorf("%s released %+v", name, released)
		}
		s.expectStored(rotated)
	}
	far.elsewhere().decommission("wiki")
	s.expectStored(keyring.Ring{})
}

func TestAClusterThatJoinsAsTheLastLeavesKeepsTheSecret(t *testing.T) {
	s := newSite(t)
	s.begin("shop", sharedKey)
	s.succeeds("shop")
	first := s.stored()
	s.begin("blog", sharedKey)
	defer cloudtest.Shared(t).Inject(cloud.Rule{Account: s.account, Action: "DeleteSecret", Hook: func(calllog.Call) { _, _ = s.invoke(s.env, "blog") }})()
	s.decommission("shop")
	s.expectStored(first)
}

func TestDecommissioningSurvivesAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	for point, killed := 0, true; killed; point++ {
		s := newSite(t)
		s.begin("shop", sharedKey)
		s.succeeds("shop")
		env, died := s.dying(point)
		_, _ = s.vault(env, "shop").Release(t.Context())
		killed = died()
		s.decommission("shop")
		s.expectStored(keyring.Ring{})
	}
}

func TestANamesakeInsideTheRecoveryWindowGetsTheSameSecrets(t *testing.T) {
	const text = "secrets: [{name: token, type: token}, {name: etcd, type: ca, retain: true}]"
	s := newSite(t)
	s.begin("shop", text)
	s.succeeds("shop")
	first := s.stored()
	released := s.decommission("shop")
	s.expectStored(keyring.Ring{"etcd": first["etcd"]})
	deleted := must(s.manager().DescribeSecret(t.Context(), &sm.DescribeSecretInput{SecretId: &released.Deleted[0]}))
	if deleted.DeletedDate == nil {
		t.Error("the token is not scheduled for deletion")
	}
	s.begin("shop", text)
	s.succeeds("shop")
	s.expectStored(first)
	if warnings := s.state("shop").Status.Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "token was scheduled for deletion") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestALostSecretIsReplacedOnlyOnRequest(t *testing.T) {
	s := newSite(t)
	name := keyring.Folder(s.id("shop")) + "token"
	s.begin("shop", ownToken)
	s.succeeds("shop")
	must(s.manager().DeleteSecret(t.Context(), &sm.DeleteSecretInput{SecretId: &name, ForceDeleteWithoutRecovery: new(true)}))
	if _, err := s.invoke(s.env, "shop"); !fault.IsTransient(err) {
		t.Errorf("so soon after the write, got %v, want a retry", err)
	}
	s.update("shop", func(known *state.Cluster) { known.Secrets.Held[name] = state.Secret{Type: "token", Serial: 1} })
	s.fails("shop", "no longer in Secrets Manager")
	s.expectStored(keyring.Ring{})
	s.begin("shop", ownToken, "token")
	if reason := s.succeeds("shop"); reason != "generated token" {
		t.Errorf("the step says %q", reason)
	}
}

func TestAChangeOfGroupSwapsNoValue(t *testing.T) {
	const own, shared = "secrets: [{name: ca, type: ca}]", "secrets: [{name: ca, type: ca, group: mesh}]"
	for _, texts := range [][2]string{{own, shared}, {shared, own}} {
		s := newSite(t)
		s.begin("shop", texts[0])
		s.succeeds("shop")
		first := s.stored()
		s.begin("shop", texts[1])
		s.fails("shop", "put its group back")
		s.begin("shop", texts[0])
		s.succeeds("shop")
		s.expectStored(first)
	}
}

func TestSomeoneElsesSecretIsNeitherUsedNorDeleted(t *testing.T) {
	s := newSite(t)
	must(s.manager().CreateSecret(t.Context(), &sm.CreateSecretInput{
		Name: new(keyring.Folder(s.id("shop")) + "token"), SecretString: new(`{"value": "theirs"}`),
	}))
	s.begin("shop", ownToken)
	s.fails("shop", "Slipway did not make it")
	s.decommission("shop")
	s.expectStored(keyring.Ring{"token": {Value: "theirs"}})
}
