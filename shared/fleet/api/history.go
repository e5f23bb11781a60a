package api

import (
	"context"
	"errors"
	"strconv"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/history"
	"github.com/slipway-dev/slipway/shared/engine/target"
)

// ClusterHistory reads what has happened to a cluster, to its channel and to the whole fleet.
// A cluster whose record has been deleted is still found by its ID.
func ClusterHistory(ctx context.Context, log audit.Log, name string, query audit.Query) (audit.Page, error) {
	records := registry.Registry{Table: log.Table}
	id, err := records.Resolve(ctx, name)
	if errors.Is(err, registry.ErrNotFound) {
		query.Subjects = []audit.Subject{audit.Cluster(name)}
		page, readErr := log.Read(ctx, query)
		if readErr == nil && len(page.Items) == 0 && query.After == "" {
			return page, err
		}
		return page, readErr
	} else if err != nil {
		return audit.Page{}, err
	}
	query.Subjects = []audit.Subject{audit.Cluster(id), audit.Fleet}
	// The log is most wanted when the record is damaged.
	if record, err := records.Record(ctx, id); err == nil {
		if ref, err := channel.RefOf(&record.Cluster); err == nil {
			query.Subjects = append(query.Subjects, audit.Channel(ref.Key()))
		}
	} else if fault.Classify(err).Kind != fault.KindInvalid {
		return audit.Page{}, err
	}
	return log.Read(ctx, query)
}

func (r *request) historyQuery() audit.Query {
	query := audit.Query{After: r.query.Get("after"), Limit: audit.UsualPage}
	if r.query.Has("limit") {
		query.Limit, _ = strconv.Atoi(r.query.Get("limit")) // The log refuses 0.
	}
	return query
}

func (r *request) clusterHistory() (any, error) {
	return ClusterHistory(r.Context(), r.env.AuditLog(), r.PathValue("cluster_id"), r.historyQuery())
}

func (r *request) history() (any, error) {
	query := r.historyQuery()
	if r.query.Has("channel") {
		query.Subjects = append(query.Subjects, audit.Channel(r.query.Get("channel")))
	}
	if r.query.Has("account") {
		query.Subjects = append(query.Subjects, audit.Account(r.query.Get("account")))
	}
	if query.Subjects == nil {
		query.Subjects = []audit.Subject{audit.Fleet}
	}
	return r.env.AuditLog().Read(r.Context(), query)
}

func listRuns(r *request, s target.Situation) (any, error) {
	runs, err := history.List(r.Context(), r.env.Store, s.ID)
	return List[history.Run]{Items: runs}, err
}
