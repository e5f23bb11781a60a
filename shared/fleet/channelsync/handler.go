package channelsync

import (
	"context"
	"errors"

	"github.com/aws/aws-lambda-go/events"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/gateway"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/webhook"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// requests has one item, which counts webhook deliveries.
var requests = store.Declare[int64](deployment.ChannelRequestKind, 1)

// event is a webhook delivery, a batch from the table's stream, or else the schedule's.
type event struct {
	gateway.Request
	events.DynamoDBEvent
}

// Handler syncs on schedule and when the stream shows a need. A webhook only files a request,
// which comes back by the stream, as GitHub waits 10 seconds at most.
func Handler(env *deployment.Env) invoke.Handler {
	receiver := &webhook.Receiver{
		Secret: func(ctx context.Context) (string, error) {
			return secret.Read(ctx, env.AWS, env.Channels.WebhookSecret)
		},
		Act: func(ctx context.Context) error {
			_, err := requests.Update(ctx, env.Store, "all", func(count *int64) error {
				*count++
				return nil
			})
			return err
		},
	}
	return invoke.JSON(env, func(ctx context.Context, in event) (any, error) {
		if in.RequestContext.HTTP.Method != "" {
			return gateway.Handle(ctx, receiver, in.Request)
		}
		for _, record := range in.Records {
			if due, err := prompts(ctx, env, dispatch.ItemOf(record)); err != nil {
				return nil, err
			} else if due {
				return nil, syncAll(ctx, env)
			}
		}
		if len(in.Records) > 0 {
			return nil, nil
		}
		return nil, syncAll(ctx, env)
	})
}

// prompts reports whether a change to an item calls for a sync: it is a
// request, or a cluster that names a channel which has no snapshot yet.
func prompts(ctx context.Context, env *deployment.Env, changed dispatch.Item) (bool, error) {
	if changed.Kind != registry.Records.Name {
		return changed.Kind == requests.Name, nil
	}
	entry, err := registry.Registry{Table: env.Store}.Get(ctx, changed.Key)
	if typed, ok := errors.AsType[*fault.Error](err); ok && typed.Kind == fault.KindInvalid {
		return false, nil // Deleted or unreadable, so it names no channel.
	} else if err != nil {
		return false, err
	}
	ref, needed := needs(env, entry)
	if !needed {
		return false, nil
	}
	head, _, err := channel.Heads.Get(ctx, env.Store, ref.Key())
	return head.Snapshot == "", err
}

// needs returns the channel that a cluster runs, if this deployment may run it at all.
func needs(env *deployment.Env, entry registry.Entry) (channel.Ref, bool) {
	ref, err := channel.RefOf(&entry.Cluster)
	return ref, err == nil && ref.Channel != "" && store.ValidKey(registry.AboutChannel+ref.Key()) &&
		entry.Cluster.Served() && env.Filter.Allows(&entry.Cluster) && entry.Lifecycle() != cluster.Decommissioned
}
