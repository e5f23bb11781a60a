package store_test

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
)

// losing returns a table whose next such action takes effect, or not, and is answered with an error.
// Between that and the SDK's retry, meanwhile runs.
func losing(t *testing.T, action string, applied bool, meanwhile func(store.Table)) store.Table {
	t.Helper()
	account, config := newAccount(t)
	config.Retryer = func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), 1) }
	table := newDynamo(t, config)
	commit(t, table, put("n", 0, `1`), put("other", 0, `1`))
	t.Cleanup(cloudtest.Shared(t).Inject(cloud.Rule{Account: account, Action: action, Times: 1, After: applied, Fail: cloud.ServerError,
		Hook: func(calllog.Call) { meanwhile(table) }}))
	return table
}

func TestALostReplyIsNotTakenForAConflict(t *testing.T) {
	nothing := func(store.Table) {}
	t.Run("a put is reported as done", func(t *testing.T) {
		table := losing(t, "PutItem", true, nothing)
		commit(t, table, put("n", 1, `2`))
		holds(t, table, "n@2=2", "other@1=1")
	})
	t.Run("a delete is reported as done", func(t *testing.T) {
		table := losing(t, "DeleteItem", true, nothing)
		commit(t, table, remove("n", 1))
		holds(t, table, "other@1=1")
	})
	t.Run("a transaction is reported as done", func(t *testing.T) {
		table := losing(t, "TransactWriteItems", true, nothing)
		commit(t, table, remove("other", 1), put("n", 1, `2`))
		holds(t, table, "n@2=2")
	})
	t.Run("a write that lost to another is still a conflict", func(t *testing.T) {
		table := losing(t, "PutItem", false, func(table store.Table) { commit(t, table, put("n", 1, `7`)) })
		if err := table.Commit(t.Context(), put("n", 1, `2`)); !errors.Is(err, store.ErrConflict) {
			t.Errorf("got %v", err)
		}
		holds(t, table, "n@2=7", "other@1=1")
	})
	t.Run("a write that may have been overwritten is neither success nor conflict", func(t *testing.T) {
		table := losing(t, "PutItem", true, func(table store.Table) { commit(t, table, put("n", 2, `7`)) })
		if err := table.Commit(t.Context(), put("n", 1, `2`)); errors.Is(err, store.ErrConflict) || !fault.IsTransient(err) {
			t.Errorf("got %v", err)
		}
		holds(t, table, "n@3=7", "other@1=1")
	})
}

func TestAnItemWrittenByHandIsListedWithoutABodyAndCanBeReplaced(t *testing.T) {
	_, config := newAccount(t)
	table := newDynamo(t, config)
	if _, err := dynamodb.NewFromConfig(config).PutItem(t.Context(), &dynamodb.PutItemInput{TableName: new("slipway"), Item: map[string]types.AttributeValue{
		"kind": &types.AttributeValueMemberS{Value: "note"}, "key": &types.AttributeValueMemberS{Value: "a"}, "body": &types.AttributeValueMemberN{Value: "5"},
	}}); err != nil {
		t.Fatal(err)
	}
	holds(t, table, "a@0=")
	commit(t, table, put("a", 0, `1`))
	holds(t, table, "a@1=1")
}
