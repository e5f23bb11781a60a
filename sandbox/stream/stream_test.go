package stream

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-lambda-go/events"

	"github.com/slipway-dev/slipway/shared/base/store/schema"
)

func record(sequence, kind string) events.DynamoDBEventRecord {
	return events.DynamoDBEventRecord{Change: events.DynamoDBStreamRecord{
		SequenceNumber: sequence, Keys: map[string]events.DynamoDBAttributeValue{schema.PartitionKey: events.NewStringAttribute(kind)},
	}}
}

func TestTheFilterPassesOnlyItsKinds(t *testing.T) {
	for kind, want := range map[string]bool{"cluster": true, "head": true, "state": false} {
		if got, err := passes(schema.StreamFilter("cluster", "head"), record("1", kind)); got != want || err != nil {
			t.Errorf("kind %s passes: %v, %v", kind, got, err)
		}
	}
	if _, err := passes(`{"eventName": [{"prefix": "IN"}]}`, record("1", "cluster")); err == nil {
		t.Error("an operator that is not implemented was accepted")
	}
}

func TestFailedRecordsComeAgain(t *testing.T) {
	const crash = ""
	for name, test := range map[string]struct{ answers, want []string }{
		"from the earliest that failed":    {[]string{`{"batchItemFailures": [{"itemIdentifier": "3"}, {"itemIdentifier": "2"}]}`, `{}`}, []string{"123", "23"}},
		"all, after an unknown identifier": {[]string{`{"batchItemFailures": [{"itemIdentifier": ""}]}`, `null`}, []string{"123", "123"}},
		"but not for ever":                 {slices.Repeat([]string{crash}, 100), slices.Repeat([]string{"123"}, retries+1)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []string
				m := Mapping{Invoke: func(_ context.Context, payload []byte) ([]byte, error) {
					var event events.DynamoDBEvent
					if err := json.Unmarshal(payload, &event); err != nil {
						t.Fatal(err)
					}
					batch := ""
					for _, record := range event.Records {
						batch += record.Change.SequenceNumber
					}
					got = append(got, batch)
					if answer := test.answers[len(got)-1]; answer != crash {
						return []byte(answer), nil
					}
					return nil, errors.New("crashed")
				}}
				m.deliver(t.Context(), []events.DynamoDBEventRecord{record("1", "a"), record("2", "a"), record("3", "a")})
				if !slices.Equal(got, test.want) {
					t.Errorf("batches %v, want %v", got, test.want)
				}
			})
		})
	}
}
