package eks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

// Failure is why EKS has given an operation up.
type Failure struct{ Code, Message, Instance string }

// Error is worded as CloudFormation reports it.
func (f Failure) Error() string {
	return fmt.Sprintf("[ErrorDetail(ErrorCode=%s, ErrorMessage=%s, ResourceIds=[%s])]", f.Code, f.Message, f.Instance)
}

func failureOf(err error, otherwise string) Failure {
	failure := Failure{Code: otherwise, Message: err.Error()}
	errors.As(err, &failure)
	return failure
}

// operation is an update of a cluster or a node group.
type operation struct {
	id, kind, status string
	params, errors   []object
	created          time.Time
}

func (o *operation) describe() object {
	return object{"update": object{"id": o.id, "type": o.kind, "status": o.status, "params": o.params, "errors": o.errors, "createdAt": o.created.Unix()}}
}

// params takes types and values in turn, and leaves out the values that are not set.
func params(pairs ...any) []object {
	list := []object{}
	for i := 0; i < len(pairs); i += 2 {
		value, isText := pairs[i+1].(string)
		if !isText {
			encoded, _ := json.Marshal(pairs[i+1]) // All of them came from JSON.
			value = string(encoded)
		}
		if value != "" && value != "null" {
			list = append(list, object{"type": pairs[i], "value": value})
		}
	}
	return list
}

// track records an update, which is in progress until the returned work has ended.
func (s *Service) track(owner, kind string, params []object, work Work) (object, Work) {
	o := &operation{id: query.UUID(), kind: kind, status: "InProgress", params: params, errors: []object{}, created: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.operations[owner] = append(s.operations[owner], o)
	return o.describe(), func(ctx context.Context) error {
		err := work(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if o.status = "Successful"; err != nil {
			failure := failureOf(err, "Unknown")
			o.status, o.errors = "Failed", []object{{"errorCode": failure.Code, "errorMessage": failure.Message, "resourceIds": []string{failure.Instance}}}
		}
		return err
	}
}

// running returns the ID of the update in progress, if there is one.
func (s *Service) running(owner string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.operations[owner] {
		if o.status == "InProgress" {
			return o.id
		}
	}
	return ""
}

func onOperations(handle func(request, []*operation) (object, error)) action {
	return ofCluster(func(s *Service, r request) (object, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		owner := r.cluster.Name
		if group := r.URL.Query().Get("nodegroupName"); group != "" {
			owner += "/" + group
			if _, exists := s.groups[owner]; !exists {
				return nil, noNodeGroup(group)
			}
		}
		return handle(r, s.operations[owner])
	})
}

func listOperations(r request, all []*operation) (object, error) {
	return listing(r, "updateIds", query.Map(all, func(o *operation) string { return o.id }))
}

func describeOperation(r request, all []*operation) (object, error) {
	for _, o := range all {
		if o.id == r.child {
			return o.describe(), nil
		}
	}
	return nil, notFound("No update found for ID: %s", r.child)
}
