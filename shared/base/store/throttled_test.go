package store_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/store/dynamo"
)

func TestAThrottledTransactionIsLeftToBeRepeated(t *testing.T) {
	for code, want := range map[string]bool{"ThrottlingError": true, "ProvisionedThroughputExceeded": true, "ValidationError": false} {
		table := dynamo.New(canned.Config(func(any) any {
			return &types.TransactionCanceledException{CancellationReasons: []types.CancellationReason{{Code: new("None")}, {Code: &code}}}
		}), "slipway")
		if err := table.Commit(t.Context(), put("a", 0, "1"), put("b", 0, "1")); err == nil || errors.Is(err, store.ErrConflict) != want {
			t.Errorf("%s: got %v", code, err)
		}
	}
}

const pagesEach = 20

// partition serves 3,000 read units a second, in pages of 1 MiB, and saves none up.
type partition struct {
	mu        sync.Mutex
	served    []time.Time
	throttled time.Time
}

func (p *partition) Do(request *http.Request) (*http.Response, error) {
	const unitsPerPage = 256
	p.mu.Lock()
	defer p.mu.Unlock()
	var asked struct {
		ExclusiveStartKey struct {
			Key struct {
				S int `json:",string"`
			}
		}
	}
	if err := json.NewDecoder(request.Body).Decode(&asked); err != nil {
		return nil, err
	}
	answer := httptest.NewRecorder()
	p.served = slices.DeleteFunc(p.served, func(at time.Time) bool { return time.Since(at) >= time.Second })
	if (len(p.served)+1)*unitsPerPage > 3000 {
		p.throttled = time.Now()
		answer.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(answer, `{"__type": "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`)
		return answer.Result(), nil
	}
	p.served = append(p.served, time.Now())
	fmt.Fprintf(answer, `{"Items": [{"key": {"S": "id"}, "version": {"N": "1"}, "body": {"S": "%s"}}]`, strings.Repeat("x", 1<<20))
	if page := asked.ExclusiveStartKey.Key.S + 1; page < pagesEach {
		fmt.Fprintf(answer, `, "LastEvaluatedKey": {"key": {"S": "%d"}}`, page)
	}
	fmt.Fprint(answer, "}")
	return answer.Result(), nil
}

func TestListingsThatMeetOnAPartitionSlowDownUntilTheyFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const listings = 4
		shared, began := &partition{}, time.Now()
		var all sync.WaitGroup
		for range listings {
			all.Go(func() {
				table := dynamo.New(aws.Config{Region: "eu-central-1", Credentials: aws.AnonymousCredentials{}, HTTPClient: shared, Retryer: func() aws.Retryer {
					return retry.NewStandard(func(o *retry.StandardOptions) {
						o.MaxAttempts, o.Backoff = 20, retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 200 * time.Millisecond, nil })
					})
				}}, "slipway")
				if items, err := table.List(t.Context(), "state"); err != nil || len(items) != pagesEach {
					t.Errorf("it listed %d items: %v", len(items), err)
				}
			})
		}
		if all.Wait(); shared.throttled.IsZero() || shared.throttled.Sub(began) > 3*time.Second {
			t.Errorf("the last call was throttled after %s of %s", shared.throttled.Sub(began), time.Since(began))
		}
	})
}

func TestALongListingTakesHalfOfWhatAPartitionServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each page has 1 MiB, which is 256 read units, and 50 of them hold the states of 10,000 clusters.
		const pages, unitsPerPage = 50, 256
		item := map[string]types.AttributeValue{
			"key":     &types.AttributeValueMemberS{Value: "id"},
			"version": &types.AttributeValueMemberN{Value: "1"},
			"body":    &types.AttributeValueMemberS{Value: strings.Repeat("x", 256<<10)},
		}
		served, began := 0, time.Now()
		table := dynamo.New(canned.Config(func(any) any {
			if allowed := 1500 * time.Since(began).Seconds(); float64(served*unitsPerPage) > 1.01*allowed {
				t.Errorf("page %d was asked for after %s", served+1, time.Since(began))
			}
			page := &dynamodb.QueryOutput{Items: []map[string]types.AttributeValue{item, item, item, item}}
			if served++; served < pages {
				page.LastEvaluatedKey = map[string]types.AttributeValue{"key": &types.AttributeValueMemberS{Value: fmt.Sprint(served)}}
			}
			return page
		}), "slipway")
		if items, err := table.List(t.Context(), "state"); err != nil || len(items) != 4*pages || time.Since(began) > 9*time.Second {
			t.Errorf("it listed %d items in %s: %v", len(items), time.Since(began), err)
		}
	})
}
