// Package gateway serves an http.Handler behind API Gateway's HTTP API, with payload format 2.0.
package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdaurl"
)

const (
	// MaxPayload is Lambda's limit on an event and on a reply.
	MaxPayload = 6 << 20
	// MaxBody is the largest body that fits there in base64, beside its headers.
	MaxBody = (MaxPayload - 64<<10) / 4 * 3

	// RouteKey is the gateway's one route to the registry API.
	RouteKey = "ANY /{proxy+}"

	worthCompressing = 4 << 10
)

// Request and Response are the event and its reply.
type (
	Request  = events.APIGatewayV2HTTPRequest
	Response = events.APIGatewayV2HTTPResponse
)

// Handle passes an event to handler. An HTTP API's events have the format of a function URL's,
// for which Lambda's own library has the adapter. Unlike a function URL, it takes the reply in one piece.
func Handle(ctx context.Context, handler http.Handler, event Request) (Response, error) {
	request := events.LambdaFunctionURLRequest{
		// An HTTP API has decoded rawPath, in spite of the name. Decoding it again would serve a path that IAM has not checked.
		RawPath:        (&url.URL{Path: event.RawPath}).EscapedPath(),
		RawQueryString: event.RawQueryString, Headers: event.Headers, Body: event.Body, IsBase64Encoded: event.IsBase64Encoded,
	}
	request.RequestContext.HTTP = events.LambdaFunctionURLRequestContextHTTPDescription(event.RequestContext.HTTP)
	reply, err := lambdaurl.Wrap(handler)(identified(ctx, event), &request)
	if err != nil {
		return refusal(http.StatusBadRequest, "the request is not well-formed"), nil //nolint:nilerr // It is the client's mistake.
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil || len(body) < worthCompressing && utf8.Valid(body) {
		return Response{StatusCode: reply.StatusCode, Headers: reply.Headers, Body: string(body)}, err
	}
	if acceptsGzip(event.Headers["accept-encoding"]) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write(body)
		if err := errors.Join(err, writer.Close()); err != nil {
			return Response{}, err
		}
		body, reply.Headers["Content-Encoding"] = packed.Bytes(), "gzip"
	}
	if len(body) > MaxBody {
		return refusal(http.StatusInternalServerError, "the reply is larger than Lambda can return: "+
			"send the header \"Prefer: paged\" and follow \"next\", accept gzip, or narrow the list with filters or verbose=false"), nil
	}
	return Response{StatusCode: reply.StatusCode, Headers: reply.Headers, Body: base64.StdEncoding.EncodeToString(body), IsBase64Encoded: true}, nil
}

// Refuse answers with an error in the registry's format.
func Refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, refusal(status, message).Body) // A client that has gone needs no answer.
}

func refusal(status int, message string) Response {
	body, _ := json.Marshal(map[string]any{"code": status, "message": message, "fields": ""}) // Plain data.
	return Response{StatusCode: status, Headers: map[string]string{"Content-Type": "application/json"}, Body: string(body)}
}

func acceptsGzip(offers string) bool {
	for offer := range strings.SplitSeq(strings.ReplaceAll(offers, " ", ""), ",") {
		if name, weight, _ := strings.Cut(offer, ";q="); name == "gzip" {
			return weight == "" || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
