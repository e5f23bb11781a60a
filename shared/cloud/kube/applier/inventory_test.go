package applier

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// inventoryOf gives each object a hash in its name, a file of its own and its own fingerprint, which compress worst.
func inventoryOf(objects int) *inventory {
	inv := &inventory{key: []byte("key"), records: map[ID]record{}}
	for i := range objects {
		sum := sha256.Sum256(fmt.Append(nil, i))
		id := ID{Group: "apps", Kind: "Deployment", Namespace: fmt.Sprintf("team-%d", i%300), Name: fmt.Sprintf("service-%x", sum[:5])}
		inv.put(record{ID: id, Resource: "deployments", File: "cluster/manifests/" + id.Name + "/deployment.yaml", Fields: fmt.Sprintf("%x", sum[5:5+fingerprintBytes])})
	}
	return inv
}

func TestInventory(t *testing.T) {
	t.Parallel()
	t.Run("it holds 30,000 objects", func(t *testing.T) {
		full, read := inventoryOf(30_000), inventoryOf(0)
		packed, err := full.encode()
		if err == nil {
			err = read.decode(packed)
		}
		if err != nil || !maps.Equal(full.records, read.records) {
			t.Errorf("read back %d records, error %v", len(read.records), err)
		}
	})
	t.Run("a set that would outgrow it is refused", func(t *testing.T) {
		if _, err := inventoryOf(60_000).encode(); fault.ReasonOf(err) != "SetTooLarge" {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a newer format is not misread", func(t *testing.T) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(`{"format": 2, "key": "a2V5", "objects": {}}`))
		_ = writer.Close()
		if err := inventoryOf(0).decode(packed.Bytes()); err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPlanCannotWrite(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for call, allowed := range map[string]bool{
		"GET /a": true, "PATCH /a?dryRun=All": true, "PATCH /a": false, "POST /a": false, "PUT /a?dryRun=": false, "DELETE /a?dryRun=All": false,
	} {
		method, path, _ := strings.Cut(call, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
		response, err := dryRunsOnly{server.Client().Transport}.RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
		}
		if (err == nil) != allowed {
			t.Errorf("%s: %v", call, err)
		}
	}
}
