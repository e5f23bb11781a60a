package rollout

import (
	"context"
	"encoding/json"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
)

// Trail is how far all rollouts had got at one time. They log nothing about their members, so two trails tell which clusters to look at.
type Trail struct {
	// Heads is the digest of all channels' heads.
	Heads string `json:"heads"`
	// Unfinished are by channel.
	Unfinished map[string]headway `json:"unfinished,omitempty"`
}

type headway struct {
	Roster string `json:"roster"`
	Marks  string `json:"marks"`
}

// ReadTrail must come before the clusters are read, so that no later step of a rollout passes for seen.
func ReadTrail(ctx context.Context, table store.Table) (Trail, error) {
	heads, err := channel.Heads.All(ctx, table)
	if err != nil {
		return Trail{}, err
	}
	trail := Trail{Heads: digestOf(heads), Unfinished: map[string]headway{}}
	for key, head := range heads {
		if head.Baseline == nil {
			continue
		}
		stored, _, err := Items.Get(ctx, table, key)
		if err != nil {
			return Trail{}, err
		}
		trail.Unfinished[key] = headway{stored.Roster, stored.Marks}
	}
	return trail, nil
}

func digestOf(heads map[string]channel.Head) string {
	content, _ := json.Marshal(heads) // They were decoded from JSON.
	return blob.Digest(content)
}

// Matches reports whether the trail was read while the channels had these heads.
func (t Trail) Matches(heads map[string]channel.Head) bool { return t.Heads == digestOf(heads) }

// Since gives the IDs of the members that are being updated, or whose mark has changed since the earlier trail.
// They are not all that may need a run if a channel has moved, or a wave has begun.
func (t Trail) Since(ctx context.Context, env *deployment.Env, earlier Trail) (ids []string, all bool) {
	if t.Heads == "" || t.Heads != earlier.Heads {
		return nil, false
	}
	for key, now := range t.Unfinished {
		was := earlier.Unfinished[key]
		if was.Roster != now.Roster || len(was.Marks) != len(now.Marks) {
			return nil, false
		}
		for i := range len(now.Marks) {
			if now.Marks[i] == was.Marks[i] && Mark(now.Marks[i]) != updating {
				continue
			}
			roster, err := sharedRoster(ctx, env.Blobs, key, now.Roster)
			if err != nil || i >= len(roster.Members) {
				return nil, false // The rollout itself reports that.
			}
			ids = append(ids, roster.Members[i].ID)
		}
	}
	return ids, true
}
