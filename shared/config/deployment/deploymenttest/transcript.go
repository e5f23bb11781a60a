// Package deploymenttest lets a test read all that a function logs and stores.
package deploymenttest

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
)

// Transcript holds the log at its fullest, the metrics, and every version of each item of the table.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

// Record starts a transcript of the functions that use env.
func Record(env *deployment.Env) *Transcript {
	t := &Transcript{}
	env.Log, env.LogLevel, env.Metrics, env.Store = t, zerolog.TraceLevel, t, table{env.Store, t}
	return t
}

func (t *Transcript) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(text)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

type table struct {
	store.Table
	transcript *Transcript
}

func (t table) Commit(ctx context.Context, writes ...store.Write) error {
	for _, write := range writes {
		fmt.Fprintf(t.transcript, "%s %s\n", write.Item.Key, write.Item.Body)
	}
	return t.Table.Commit(ctx, writes...)
}
