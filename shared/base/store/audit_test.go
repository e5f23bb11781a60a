package store_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/blob/bucket"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
)

// stuck fails every commit, as if a sweep died between its two writes.
type stuck struct{ store.Table }

func (stuck) Commit(context.Context, ...store.Write) error { return errors.New("killed") }

// This test is here for the package's moto.
func TestTheAuditLogReadsTheSameWhereverItsEntriesAre(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	account, config := newAccount(t)
	name := "audit-" + account
	_, err := s3.NewFromConfig(config).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name,
		CreateBucketConfiguration: &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(config.Region)}})
	must(err)
	log := audit.Log{Table: &store.Memory{}, Archive: bucket.NewArchive(config, name, audit.Folder)}
	subjects := []audit.Subject{audit.Cluster("a"), audit.Channel("x/../y?z=é" + strings.Repeat("/long", 200)), audit.Cluster("a/b")}
	var want []string
	write := func(count int) {
		for i := range count {
			entry := audit.Entry{Subject: subjects[i%3], Summary: strconv.Itoa(len(want))}
			writes, err := audit.Writes(ctx, log.Table, entry)
			must(errors.Join(err, log.Table.Commit(ctx, writes...)))
			if i%3 < 2 {
				want = append([]string{entry.Summary}, want...)
			}
		}
	}
	expect := func(when string) {
		t.Helper()
		var got []string
		for query := (audit.Query{Subjects: subjects[:2], Limit: 3}); ; {
			page, err := log.Read(ctx, query)
			must(err)
			for _, entry := range page.Items {
				got = append(got, entry.Summary)
			}
			if query.After = page.Next; page.Next == "" {
				break
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(when, diff)
		}
	}
	write(12)
	expect("in the table")
	if (audit.Log{Table: stuck{log.Table}, Archive: log.Archive}).Seal(ctx) == nil {
		t.Error("a sweep that failed said nothing")
	}
	items, err := log.Table.List(ctx, audit.Recent.Name)
	must(err)
	items[0].Body = []byte("{}")
	must(log.Table.Commit(ctx, store.Write{Item: items[0]}))
	expect("in both, with the table's copy altered")
	must(log.Seal(ctx))
	if left, err := log.Table.List(ctx, audit.Recent.Name); len(left) > 0 || err != nil {
		t.Errorf("%d entries are left in the table: %v", len(left), err)
	}
	write(2)
	expect("partly archived")

	items, err = log.Table.List(ctx, audit.Recent.Name)
	must(err)
	items[0].Body, items[1].Body = []byte("{"), fmt.Appendf(nil, `{"format": %d}`, audit.Format+1)
	must(log.Table.Commit(ctx, store.Write{Item: items[0]}, store.Write{Item: items[1]}))
	want[0], want[1] = "the entry is damaged", "the entry has format 2, and this release reads up to 1: upgrade Slipway"
	expect("damaged")
}

func TestAHugeChangeStillHasAnEntryThatFits(t *testing.T) {
	table, huge := &store.Memory{}, strings.Repeat("<", 1<<12)
	entry := audit.Entry{Subject: audit.Fleet, Summary: huge, Reason: huge}
	for range 1000 {
		entry.Changes = append(entry.Changes, audit.Change{Path: huge, Before: &huge, After: &huge})
	}
	for range 10 {
		writes, err := audit.Writes(t.Context(), table, entry)
		if err := errors.Join(err, table.Commit(t.Context(), writes...)); err != nil {
			t.Fatal(err)
		}
	}
	page, err := audit.Log{Table: table}.Read(t.Context(), audit.Query{Subjects: []audit.Subject{audit.Fleet}, Limit: 10})
	if err != nil || page.Next == "" || page.Items[0].Omitted != 900 {
		t.Errorf("a page has %d entries, and next is %q: %v", len(page.Items), page.Next, err)
	}
}
