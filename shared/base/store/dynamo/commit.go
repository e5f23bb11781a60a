package dynamo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
)

// Commit implements store.Table.
//
// When a reply is lost the SDK repeats the write, which then conflicts with itself.
// Reporting that conflict would make the caller apply its change a second time, so
// Commit looks at whose stamp the items carry.
func (t *Table) Commit(ctx context.Context, writes ...store.Write) error {
	if err := store.CheckLimits(writes); err != nil || len(writes) == 0 {
		return err
	}
	stamp, replies := rand.Text(), &replyWatcher{}
	err := t.send(ctx, writes, stamp, replies.watch)
	switch {
	case err == nil:
		return nil
	case !isConflict(err):
		return fmt.Errorf("writing to table %s: %w", *t.name, err)
	case replies.lost:
		return t.settle(ctx, writes, stamp)
	}
	return store.ErrConflict
}

// send uses a transaction only where it must, as one costs twice as much.
func (t *Table) send(ctx context.Context, writes []store.Write, stamp string, option func(*dynamodb.Options)) (err error) {
	actions := make([]types.TransactWriteItem, len(writes))
	for i, write := range writes {
		actions[i] = t.action(write, stamp)
	}
	switch put, remove := actions[0].Put, actions[0].Delete; {
	case len(actions) == 1 && put != nil:
		_, err = t.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: t.name, Item: put.Item,
			ConditionExpression: put.ConditionExpression, ExpressionAttributeNames: put.ExpressionAttributeNames,
			ExpressionAttributeValues: put.ExpressionAttributeValues}, option)
	case len(actions) == 1 && remove != nil:
		_, err = t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: t.name, Key: remove.Key,
			ConditionExpression: remove.ConditionExpression, ExpressionAttributeNames: remove.ExpressionAttributeNames,
			ExpressionAttributeValues: remove.ExpressionAttributeValues}, option)
	default:
		_, err = t.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions, ClientRequestToken: &stamp}, option)
	}
	return err
}

func (t *Table) action(write store.Write, stamp string) types.TransactWriteItem {
	names, key := map[string]string{"#version": versionAttribute}, keyOf(write.Item.Kind, write.Item.Key)
	condition, values := new("#version = :version"), attributes{":version": number(write.Item.Version)}
	if write.Item.Version == 0 {
		condition, values = new("attribute_not_exists(#version)"), nil
	}
	switch {
	case write.Check:
		return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{TableName: t.name, Key: key,
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values}}
	case write.Delete:
		return types.TransactWriteItem{Delete: &types.Delete{TableName: t.name, Key: key,
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values}}
	}
	return types.TransactWriteItem{Put: &types.Put{TableName: t.name, Item: encode(write.Item, stamp),
		ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values}}
}

func isConflict(err error) bool {
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		return slices.ContainsFunc(cancelled.CancellationReasons, func(reason types.CancellationReason) bool {
			code := aws.ToString(reason.Code)
			// DynamoDB also cancels a throttled transaction, and the SDK does not repeat that.
			return slices.Contains([]string{"ConditionalCheckFailed", "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}, code)
		})
	}
	_, failed := errors.AsType[*types.ConditionalCheckFailedException](err)
	_, crossed := errors.AsType[*types.TransactionConflictException](err)
	return failed || crossed
}

// settle finds out whether a commit took effect. Commits are atomic, so one item's evidence is enough.
func (t *Table) settle(ctx context.Context, writes []store.Write, stamp string) error {
	allGone := true
	for _, write := range writes {
		if write.Check {
			continue
		}
		stored, err := t.fetch(ctx, write.Item.Kind, write.Item.Key)
		if err != nil {
			return err
		}
		switch ahead := numberOf(stored[versionAttribute]) - write.Item.Version; {
		case textOf(stored[stampAttribute]) == stamp:
			return nil
		case len(stored) > 0 && (ahead == 0 || ahead == 1):
			return store.ErrConflict
		}
		allGone = allGone && write.Delete && len(stored) == 0
	}
	if allGone && slices.ContainsFunc(writes, func(write store.Write) bool { return !write.Check }) {
		return nil
	}
	return fault.Transient("WriteUnconfirmed", "writing %s %q: the reply was lost and the item has changed again since; read it before repeating the change",
		writes[0].Item.Kind, writes[0].Item.Key)
}

// replyWatcher notes whether any attempt of one call ended without a definite answer.
type replyWatcher struct {
	next     dynamodb.HTTPClient
	lost     bool
	previous int
}

func (w *replyWatcher) watch(options *dynamodb.Options) {
	w.next, options.HTTPClient = options.HTTPClient, w
}

func (w *replyWatcher) Do(request *http.Request) (*http.Response, error) {
	// An attempt that follows a success means that the success's body never arrived.
	w.lost = w.lost || w.previous == http.StatusOK
	response, err := w.next.Do(request)
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		w.lost = true
	} else {
		w.previous = response.StatusCode
	}
	return response, err
}
