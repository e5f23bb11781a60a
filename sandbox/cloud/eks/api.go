package eks

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

// actions are by method and path, with * for a name.
var actions = map[string]string{
	"GET clusters":                                 "ListClusters",
	"GET clusters/*":                               "DescribeCluster",
	"GET clusters/*/node-groups":                   "ListNodegroups",
	"GET clusters/*/node-groups/*":                 "DescribeNodegroup",
	"POST clusters/*/node-groups/*/update-config":  "UpdateNodegroupConfig",
	"POST clusters/*/node-groups/*/update-version": "UpdateNodegroupVersion",
	"POST clusters/*/insights":                     "ListInsights",

	"GET clusters/*/addons":                         "ListAddons",
	"POST clusters/*/addons":                        "CreateAddon",
	"GET clusters/*/addons/*":                       "DescribeAddon",
	"DELETE clusters/*/addons/*":                    "DeleteAddon",
	"POST clusters/*/addons/*/update":               "UpdateAddon",
	"GET clusters/*/updates":                        "ListUpdates",
	"GET clusters/*/updates/*":                      "DescribeUpdate",
	"GET clusters/*/pod-identity-associations":      "ListPodIdentityAssociations",
	"POST clusters/*/pod-identity-associations":     "CreatePodIdentityAssociation",
	"GET clusters/*/pod-identity-associations/*":    "DescribePodIdentityAssociation",
	"POST clusters/*/pod-identity-associations/*":   "UpdatePodIdentityAssociation",
	"DELETE clusters/*/pod-identity-associations/*": "DeletePodIdentityAssociation",
}

// clusterless are the actions whose paths name no cluster. Those on tags end in an ARN.
var clusterless = map[string]string{
	"GET /addons/supported-versions":    "DescribeAddonVersions",
	"GET /addons/configuration-schemas": "DescribeAddonConfiguration",
	"GET /tags/":                        "ListTagsForResource",
	"POST /tags/":                       "TagResource",
	"DELETE /tags/":                     "UntagResource",
}

// Route returns the action that a request asks for, or its method and path, and the ID or ARN of what it names.
func Route(r *http.Request) (action, id string) {
	if before, arn, found := strings.Cut(r.URL.Path, "arn:"); clusterless[r.Method+" "+before] != "" {
		if found {
			id = "arn:" + arn
		}
		return clusterless[r.Method+" "+before], id
	}
	parts := strings.Split(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var names []string
	for i := 1; i < len(parts); i += 2 {
		names, parts[i] = append(names, parts[i]), "*"
	}
	if action = actions[r.Method+" "+strings.Join(parts, "/")]; action == "" {
		return r.Method + " " + r.URL.Path, ""
	}
	return action, strings.Join(names, "/")
}

type object = map[string]any

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer := func(body object) { _ = json.NewEncoder(w).Encode(body) }
	refuse := func(status int, code, message string) {
		w.Header().Set("X-Amzn-Errortype", code)
		w.WriteHeader(status)
		answer(object{"message": message})
	}
	action, id := Route(r)
	name, groupName, _ := strings.Cut(id, "/")
	cluster, exists := s.Find(name)
	if handle := addonActions[action]; handle != nil && !r.URL.Query().Has("nodegroupName") {
		body, refusal := s.Addons.serve(handle, request{Request: r, id: id, child: groupName, cluster: cluster})
		if refusal != nil {
			refuse(refusal.Status, refusal.Code, refusal.Message)
		} else {
			answer(body)
		}
		return
	}
	if name != "" && !exists {
		refuse(http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: "+name+".")
		return
	}
	switch action {
	case "ListClusters":
		answer(object{"clusters": query.Map(s.Clusters(), func(c Cluster) string { return c.Name })})
	case "DescribeCluster":
		answer(object{"cluster": cluster.describe()})
	case "ListNodegroups":
		// One to a page, so that paging is exercised.
		names := query.Map(s.NodeGroups(name), func(g NodeGroup) string { return g.Name })
		page, next := query.Page(names, func(name string) string { return name }, new(r.URL.Query().Get("nextToken")), 1)
		answer(object{"nodegroups": page, "nextToken": next})
	case "DescribeNodegroup":
		if group, ok := s.FindNodeGroup(id); ok {
			answer(object{"nodegroup": group.describe(s.Repointed(r.Context(), group))})
		} else {
			refuse(http.StatusNotFound, "ResourceNotFoundException", "No node group found for name: "+groupName+".")
		}
	case "UpdateNodegroupConfig":
		var in struct {
			ScalingConfig struct{ MinSize, MaxSize, DesiredSize *int32 }
		}
		decoder := json.NewDecoder(r.Body)
		if err := decoder.Decode(&in); err != nil {
			refuse(http.StatusBadRequest, "InvalidRequestException", err.Error())
		} else if group, ok := s.FindNodeGroup(id); !ok {
			refuse(http.StatusNotFound, "ResourceNotFoundException", "No node group found for name: "+groupName+".")
		} else if group.Status != "ACTIVE" {
			refuse(http.StatusConflict, "ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State")
		} else if err := s.Resize(r.Context(), group, in.ScalingConfig.MinSize, in.ScalingConfig.MaxSize, in.ScalingConfig.DesiredSize); err != nil {
			refuse(http.StatusBadRequest, "InvalidParameterException", err.Error())
		} else {
			answer(object{"update": object{"id": query.UUID(), "status": "InProgress", "type": "ConfigUpdate"}})
		}
	case "UpdateNodegroupVersion":
		s.updateVersion(r, id, answer, refuse)
	case "DescribeUpdate":
		s.describeUpdate(name+"/"+r.URL.Query().Get("nodegroupName"), groupName, answer, refuse)
	case "ListInsights":
		answer(object{"insights": query.Map(cluster.Insights, Insight.describe)})
	default:
		refuse(http.StatusBadRequest, "InvalidRequestException", "The sandbox does not implement "+action)
	}
}

func (i Insight) describe() object {
	return object{"name": i.Name, "category": "UPGRADE_READINESS", "kubernetesVersion": i.Version, "insightStatus": object{"status": i.Status, "reason": i.Reason}}
}
