package registry

import (
	"context"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
)

var noticeItems = store.Declare[Notice]("notice", 1)

const longestNotice = 2000

// Notice is trouble that a sync has with a record or a channel. The clusters keep running what they last got,
// so without it nobody would see that they have fallen behind.
type Notice struct {
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// What a notice can be about. The prefixes are followed by a channel's key or a cluster's ID.
const (
	AboutSources  = "sources"
	AboutExternal = "external-registry"
	AboutChannel  = "channel/"
	// AboutCopies is for the remote charts and bases of a channel.
	AboutCopies  = "copies/"
	AboutCluster = "cluster/"
)

// Notices holds notices by what they are about.
type Notices map[string]Notice

// Notices returns all that stand.
func (r Registry) Notices(ctx context.Context) (Notices, error) {
	return noticeItems.All(ctx, r.Table)
}

// SetNotice stores trouble as the notice about something, or with nil removes it. It keeps standing
// up to date, and calls the table only if that shows a difference.
func (r Registry) SetNotice(ctx context.Context, standing Notices, about string, trouble error) error {
	notice := standing[about]
	message := ""
	if trouble != nil {
		message = fault.Shorten(trouble.Error(), longestNotice)
	}
	if notice.Message == message {
		return nil
	}
	if trouble == nil {
		delete(standing, about)
		return noticeItems.Delete(ctx, r.Table, about)
	}
	if notice.Message = message; notice.Since.IsZero() {
		notice.Since = time.Now().UTC().Truncate(time.Second)
	}
	standing[about] = notice
	return noticeItems.Set(ctx, r.Table, about, notice)
}
