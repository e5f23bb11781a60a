// Package apigateway puts a Lambda handler on HTTP as API Gateway's HTTP API does,
// through JSON and within Lambda's limits. It verifies nobody: a bearer token says whom to take the caller for.
package apigateway

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/slipway-dev/slipway/shared/base/gateway"
)

const integrationTimeout = 30 * time.Second

// Function is a Lambda handler.
type Function interface {
	Invoke(ctx context.Context, event []byte) ([]byte, error)
}

// Serve sends every request to function.
func Serve(function Function) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(io.LimitReader(r.Body, gateway.MaxPayload+1))
		if err != nil {
			refuse(w, http.StatusBadRequest)
			return
		}
		request := eventFor(r, body)
		if request.RequestContext.Authorizer == nil {
			refuse(w, http.StatusForbidden)
			return
		}
		event, err := json.Marshal(request)
		if err != nil || len(event) > gateway.MaxPayload {
			refuse(w, http.StatusRequestEntityTooLarge)
			return
		}
		// A function runs on when its client has gone.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), integrationTimeout)
		defer cancel()
		reply, err := function.Invoke(ctx, event)
		var response gateway.Response
		if err != nil || len(reply) > gateway.MaxPayload || json.Unmarshal(reply, &response) != nil || response.StatusCode == 0 {
			refuse(w, http.StatusInternalServerError)
			return
		}
		respond(w, response)
	})
}

func eventFor(r *http.Request, body []byte) gateway.Request {
	// An HTTP API decodes the path, even in rawPath, and drops what follows a decoded question mark.
	path, _, _ := strings.Cut(r.URL.Path, "?")
	event := gateway.Request{
		Version: "2.0", RouteKey: gateway.RouteKey, RawPath: path, RawQueryString: r.URL.RawQuery,
		Headers: map[string]string{"host": r.Host}, Body: string(body),
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			RouteKey: gateway.RouteKey, Stage: "$default", DomainName: r.Host, RequestID: rand.Text(), TimeEpoch: time.Now().UnixMilli(),
			Authorizer: authorize(r),
			HTTP:       events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: r.Method, Path: path, Protocol: r.Proto, UserAgent: r.UserAgent()},
		},
	}
	for name, values := range r.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	if kind := r.Header.Get("Content-Type"); len(body) > 0 && !strings.HasPrefix(kind, "application/json") && !strings.HasPrefix(kind, "text/") {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return event
}

func respond(w http.ResponseWriter, response gateway.Response) {
	body := []byte(response.Body)
	if response.IsBase64Encoded {
		var err error
		if body, err = base64.StdEncoding.DecodeString(response.Body); err != nil {
			refuse(w, http.StatusInternalServerError)
			return
		}
	}
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body) // A client that has gone needs no answer.
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"message":%q}`, http.StatusText(status))
}
