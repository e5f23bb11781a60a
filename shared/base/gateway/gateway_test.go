package gateway_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/gateway"
)

func TestTheHandlerSeesWhatTheGatewayChecked(t *testing.T) {
	for _, path := range []string{"/clusters/aws:1:eu-central-1:a", "/clusters/a/%61pprove", "/clusters/a%2Fapprove", "/100%", "/a b#c"} {
		event := gateway.Request{
			RawPath: path, RawQueryString: "override=a%3Db", Headers: map[string]string{"slipway-reason": "one, two"},
			Body: base64.StdEncoding.EncodeToString([]byte("body")), IsBase64Encoded: true,
		}
		event.RequestContext.HTTP.Method = http.MethodPost
		response, err := gateway.Handle(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s|%s|%s|%s", r.URL.Path, r.URL.Query().Get("override"), r.Header.Get("Slipway-Reason"), body)
		}), event)
		if want := path + "|a=b|one, two|body"; err != nil || response.Body != want {
			t.Errorf("got %q, %v; want %q", response.Body, err, want)
		}
	}
}
