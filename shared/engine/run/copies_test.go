package run_test

import (
	"testing"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

func TestARunFindsTheCopiesThatWereStoredAfterItsSnapshot(t *testing.T) {
	const ref = "oci://registry.example.org/web:2.0.0"
	env := &deployment.Env{Store: &store.Memory{}, Blobs: &blob.Memory{}}
	if err := (channel.Copies{Table: env.Store, Blobs: env.Blobs}).Keep(t.Context(), ref, &channel.Copy{Digest: "later", Content: &channel.Content{}}); err != nil {
		t.Fatal(err)
	}
	snapshot, r := &channel.Snapshot{Sources: []channel.Source{{Name: "main"}}}, &run.Run{Env: env, Masker: &secret.Masker{}}
	if err := r.Use(t.Context(), &run.Pin{Record: *clustertest.New("one")}, snapshot, nil); err != nil {
		t.Fatal(err)
	}
	if found, err := snapshot.Find(t.Context(), ref); found == nil || found.Digest != "later" {
		t.Errorf("got %+v, %v", found, err)
	}
}
