package audit

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
)

// Ledgers is the table's kind for who last changed a cluster or a channel, keyed by subject.
var Ledgers = store.Declare[Ledger]("authors", 1)

// Ledger has each author once, the latest last.
type Ledger struct {
	// Since is the time of the first change.
	Since   time.Time `json:"since"`
	Authors []Author  `json:"authors"`
}

// Author is someone with the last changes that they made.
type Author struct {
	Name string `json:"name"`
	Mark
}

// Mark places a change among a cluster's revisions.
type Mark struct {
	// Generation is that of a record, and Request the serial number of a request to run.
	Generation int64 `json:"generation,omitempty"`
	Request    int64 `json:"request,omitempty"`
	// Published is the time of a channel's snapshot.
	Published time.Time `json:"published,omitzero"`
}

// Pipelines name each session anew, so a ledger would else grow without end.
const mostAuthors = 200

// After names those who have made a change that the mark does not include.
func (l Ledger) After(mark Mark) (names []string) {
	for _, author := range l.Authors {
		if author.Generation > mark.Generation || author.Request > mark.Request || author.Published.After(mark.Published) {
			names = append(names, author.Name)
		}
	}
	return names
}

func credit(ctx context.Context, table store.Table, entry Entry) (store.Write, error) {
	key := string(entry.Subject)
	ledger, version, err := Ledgers.Get(ctx, table, key)
	if err != nil {
		return store.Write{}, err
	}
	if version == 0 {
		ledger.Since = entry.At
	}
	author := Author{Name: entry.By, Mark: *entry.Authored}
	if i := slices.IndexFunc(ledger.Authors, func(other Author) bool { return other.Name == author.Name }); i >= 0 {
		earlier := ledger.Authors[i]
		author.Generation, author.Request = max(author.Generation, earlier.Generation), max(author.Request, earlier.Request)
		ledger.Authors = slices.Delete(ledger.Authors, i, i+1)
	}
	ledger.Authors = append(ledger.Authors[max(len(ledger.Authors)+1-mostAuthors, 0):], author)
	return Ledgers.Put(key, version, ledger)
}
