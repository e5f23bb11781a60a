package rollout

import (
	"context"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
)

// Updating gives the IDs of the members that these channels' rollouts are updating. Their admissions are in no log.
func Updating(ctx context.Context, env *deployment.Env, heads map[string]channel.Head) (ids []string, _ error) {
	for key, head := range heads {
		if head.Baseline == nil {
			continue
		}
		stored, _, err := Items.Get(ctx, env.Store, key)
		if err != nil {
			return nil, err
		}
		roster, err := sharedRoster(ctx, env.Blobs, key, stored.Roster)
		if err != nil {
			return nil, err
		}
		for i, member := range roster.Members {
			if stored.mark(i) == updating {
				ids = append(ids, member.ID)
			}
		}
	}
	return ids, nil
}
