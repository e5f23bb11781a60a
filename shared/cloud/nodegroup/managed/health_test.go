package managed

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestWhatEKSFindsWrongWithANodeGroupIsPassedOn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const tags = `"tags": {"kubernetes.io/cluster/shop": "owned", "kubernetes.io/node-pool": "general"}`
		reply := `{"nodegroups": ["ill", "well"]}`
		if r.URL.Path == "/clusters/shop" {
			reply = `{"cluster": {"endpoint": "https://shop.example.org", "certificateAuthority": {"data": "Q0E="}, ` + tags + `}}`
		} else if strings.HasSuffix(r.URL.Path, "/ill") {
			reply = `{"nodegroup": {` + tags + `, "status": "DEGRADED", "health": {"issues": [
				{"code": "AsgInstanceLaunchFailures", "message": "no capacity"}, {"code": "AccessDenied", "message": "no role"}]}}}`
		} else if strings.HasSuffix(r.URL.Path, "/well") {
			reply = `{"nodegroup": {` + tags + `, "status": "ACTIVE"}}`
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()

	account := aws.Config{Region: "eu-central-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	found, err := New(account, &cluster.Cluster{ID: "shop", Alias: "shop", Provider: cluster.ProviderEKS}).Groups(t.Context())
	if err != nil || len(found) != 2 {
		t.Fatalf("found %v: %v", found, err)
	}
	for i, want := range []string{"; EKS reports AsgInstanceLaunchFailures: no capacity, AccessDenied: no role", ""} {
		if got := found[i].Complaints; got != want {
			t.Errorf("group %s: %q, want %q", found[i].Name, got, want)
		}
	}
}
