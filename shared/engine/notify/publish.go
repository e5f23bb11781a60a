package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	bustypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const (
	publishTimeout = 15 * time.Second
	firstPause     = 200 * time.Millisecond
	longestPause   = time.Second
)

// publish only logs its failures: a broken topic must not keep a cluster locked.
func publish(ctx context.Context, env *deployment.Env, event Event) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	event.Deployment = env.Name
	if err := errors.Join(toBus(ctx, env, event), toTopic(ctx, env, event)); err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Str("cluster", event.Cluster).Msg("announcing the outcome")
	}
}

func toBus(ctx context.Context, env *deployment.Env, event Event) error {
	if env.EventBus == "" {
		return nil
	}
	detail, err := json.Marshal(event)
	if err != nil {
		return err
	}
	input := &eventbridge.PutEventsInput{Entries: []bustypes.PutEventsRequestEntry{{
		EventBusName: &env.EventBus, Source: aws.String(Source), DetailType: aws.String(DetailType), Detail: aws.String(string(detail)),
	}}}
	// An entry fails inside a reply that says success, so the SDK does not repeat it.
	for pause := firstPause; ; pause *= 2 {
		out, err := eventbridge.NewFromConfig(env.AWS).PutEvents(ctx, input)
		if err != nil {
			return fmt.Errorf("sending to bus %s: %w", env.EventBus, err)
		}
		if len(out.Entries) == 0 || out.Entries[0].ErrorCode == nil {
			return nil
		}
		code := *out.Entries[0].ErrorCode
		if pause > longestPause || code != "ThrottlingException" && !strings.HasPrefix(code, "Internal") {
			return fmt.Errorf("sending to bus %s: %s", env.EventBus, code)
		}
		time.Sleep(pause)
	}
}

func toTopic(ctx context.Context, env *deployment.Env, event Event) error {
	if env.Topic == "" {
		return nil
	}
	text := func(value string) snstypes.MessageAttributeValue {
		return snstypes.MessageAttributeValue{DataType: aws.String("String"), StringValue: &value}
	}
	_, err := sns.NewFromConfig(env.AWS).Publish(ctx, &sns.PublishInput{
		TopicArn: &env.Topic,
		// A subject is one line of under 100 characters.
		Subject:           aws.String(fmt.Sprintf("Slipway: %s %s", workflow.SafeName(cmp.Or(event.Alias, event.Channel), 60), event.Outcome)),
		Message:           aws.String(event.text()),
		MessageAttributes: map[string]snstypes.MessageAttributeValue{"outcome": text(string(event.Outcome)), "cluster": text(cmp.Or(event.Cluster, "none"))},
	})
	if err != nil {
		return fmt.Errorf("sending to topic %s: %w", env.Topic, err)
	}
	return nil
}

func (e Event) text() string {
	text := fmt.Sprintf("Cluster: %s (%s)\nOutcome: %s\n", e.Alias, e.Cluster, e.Outcome)
	if e.Channel != "" {
		text = fmt.Sprintf("Channel: %s at %s\nOutcome: %s\n", e.Channel, e.Version, e.Outcome)
	}
	if e.Run != "" {
		text += fmt.Sprintf("Run: %s (%s)\n", e.Run, e.Workflow)
	}
	if e.Message != "" {
		text += fmt.Sprintf("%s: %s\n", e.Reason, e.Message)
	}
	return text + "Next: " + e.Next + "\n"
}
