package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/diagnosis"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// startDiagnosis starts an execution, since this function has none of the steps' reach.
func startDiagnosis(r *request, situation target.Situation) (_ any, err error) {
	pending := diagnosis.Diagnosis{Cluster: situation.ID, Alias: situation.Alias(), At: time.Now().UTC().Truncate(time.Second), Run: dispatch.RunName(situation.Alias(), "doctor")}
	input := workflow.Input{Format: workflow.Format, Cluster: situation.ID, Doctor: true}
	if pending.Execution, err = r.env.Workflows.Start(r.Context(), workflow.Provision, pending.Run, input); err != nil {
		return nil, fmt.Errorf("starting the doctor: %w", err)
	}
	return reply{status: http.StatusAccepted, body: pending}, pending.Store(r.Context(), r.env.Store)
}

func (r *request) getDiagnosis() (any, error) {
	found, err := r.findDiagnosis()
	if err != nil || found.Checks != nil {
		return found, err
	}
	status, err := r.ended(found.Execution, found.At)
	if err != nil || status == "" {
		return reply{status: http.StatusAccepted, body: found}, err
	}
	// It may have been stored since the first reading.
	if found, err = r.findDiagnosis(); err == nil && found.Checks == nil {
		err = &Error{Code: http.StatusConflict, Reason: "NoDiagnosis", Message: fmt.Sprintf(
			"execution %s ended as %s without a result, and its history says why: from private subnets, the steps may not even reach the table", found.Run, status)}
	}
	return found, err
}

func (r *request) findDiagnosis() (none diagnosis.Diagnosis, _ error) {
	id, err := r.registry.Resolve(r.Context(), r.PathValue("cluster_id"))
	if err != nil {
		return none, err
	}
	all, _, err := diagnosis.Lists.Get(r.Context(), r.env.Store, id)
	at := slices.IndexFunc(all, func(d diagnosis.Diagnosis) bool { return d.Run == r.PathValue("run") })
	if at < 0 {
		return none, cmp.Or(err, notFound("diagnosis %.100q", r.PathValue("run")))
	}
	return all[at], nil
}
