package eks

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

// LaunchTemplate is a version of one.
type LaunchTemplate struct{ ID, Name, Version string }

// VersionUpdate is a request of UpdateNodegroupVersion.
type VersionUpdate struct {
	Version, ReleaseVersion string
	LaunchTemplate          LaunchTemplate
	Force                   bool
}

// Failure is why EKS has given an update up.
type Failure struct{ Code, Message, Instance string }

// Error is worded as CloudFormation reports it.
func (f Failure) Error() string {
	return fmt.Sprintf("[ErrorDetail(ErrorCode=%s, ErrorMessage=%s, ResourceIds=[%s])]", f.Code, f.Message, f.Instance)
}

func (s *Service) updateVersion(r *http.Request, id string, answer func(object), refuse func(status int, code, message string)) {
	var in VersionUpdate
	group, exists := s.FindNodeGroup(id)
	switch err := json.NewDecoder(r.Body).Decode(&in); {
	case err != nil:
		refuse(http.StatusBadRequest, "InvalidRequestException", err.Error())
		return
	case !exists:
		refuse(http.StatusNotFound, "ResourceNotFoundException", "No node group found for name: "+id+".")
		return
	case group.Status != "ACTIVE":
		refuse(http.StatusConflict, "ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State")
		return
	}
	work, err := s.Relaunch(r.Context(), group, in)
	if err != nil {
		refuse(http.StatusBadRequest, "InvalidParameterException", err.Error())
		return
	}
	update := query.UUID()
	report := func(status string, failures ...object) object {
		described := object{"update": object{"id": update, "type": "VersionUpdate", "status": status, "errors": failures}}
		s.updates.Store(id+"/"+update, described)
		return described
	}
	answer(report("InProgress"))
	go func() {
		err := work()
		if err == nil {
			report("Successful")
			return
		}
		failure := Failure{Code: "Unknown", Message: err.Error()}
		errors.As(err, &failure)
		report("Failed", object{"errorCode": failure.Code, "errorMessage": failure.Message, "resourceIds": []string{failure.Instance}})
	}()
}

func (s *Service) describeUpdate(group, update string, answer func(object), refuse func(status int, code, message string)) {
	if described, exists := s.updates.Load(group + "/" + update); exists {
		answer(described.(object))
	} else {
		refuse(http.StatusNotFound, "ResourceNotFoundException", "No update found for ID: "+update)
	}
}
