package dynamo

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/store/schema"
)

// listedPerSecond is half of the 3,000 read units that one partition serves, so that a long listing starves no run.
const listedPerSecond = 1500 * 4096

// A listing that is throttled shares its partition with others. It halves its pace each time, down to one part in slowest.
const slowest = 8

// otherAttributes is about what an item takes beside its key and body.
const otherAttributes = 80

// List implements store.Table.
func (t *Table) List(ctx context.Context, kind string) ([]store.Item, error) {
	return t.ListSpan(ctx, kind, store.Span{})
}

// ListSpan implements store.SpanLister.
func (t *Table) ListSpan(ctx context.Context, kind string, span store.Span) ([]store.Item, error) {
	if span.Through != "" && span.Through <= span.After {
		return nil, nil
	}
	pages, next, perByte := dynamodb.NewQueryPaginator(t.client, t.query(ctx, kind, span)), time.Now(), time.Second/listedPerSecond
	var items []store.Item
	for pages.HasMorePages() && (span.Limit == 0 || len(items) < span.Limit) {
		select {
		case <-ctx.Done(): // The call reports it.
		case <-time.After(time.Until(next)):
		}
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing table %s: %w", *t.name, err)
		}
		if throttled(page.ResultMetadata) {
			next, perByte = time.Now(), min(2*perByte, slowest*(time.Second/listedPerSecond))
		}
		for _, stored := range page.Items {
			item := decode(stored)
			if next = next.Add(time.Duration(otherAttributes+len(item.Key)+len(item.Body)) * perByte); span.Contains(item.Key) {
				items = append(items, item)
			}
		}
	}
	return span.Cut(items), nil
}

func throttled(metadata middleware.Metadata) bool {
	attempts, _ := retry.GetAttemptResults(metadata)
	return slices.ContainsFunc(attempts.Results, func(attempt retry.AttemptResult) bool {
		return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(attempt.Err).Bool()
	})
}

// query may find a little more than the span: DynamoDB's bounds include both ends, and are no longer than a key.
func (t *Table) query(ctx context.Context, kind string, span store.Span) *dynamodb.QueryInput {
	condition, names, values := "#kind = :kind", map[string]string{"#kind": schema.PartitionKey}, attributes{":kind": text(kind)}
	from := strings.ToValidUTF8(span.After[:min(len(span.After), store.MaxKey)], "")
	switch bounded := store.ValidKey(span.Through); {
	case from != "" && bounded:
		condition, values[":from"], values[":to"] = condition+" AND #key BETWEEN :from AND :to", text(from), text(span.Through)
	case from != "":
		condition, values[":from"] = condition+" AND #key > :from", text(from)
	case bounded:
		condition, values[":to"] = condition+" AND #key <= :to", text(span.Through)
	}
	if len(values) > 1 {
		names["#key"] = schema.SortKey
	}
	query := &dynamodb.QueryInput{
		TableName: t.name, ConsistentRead: new(!store.MayLag(ctx)),
		KeyConditionExpression: &condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
	}
	if span.Limit > 0 {
		query.Limit = new(int32(min(span.Limit, math.MaxInt32))) //nolint:gosec // It is bounded.
	}
	return query
}
