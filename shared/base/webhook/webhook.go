// Package webhook admits only deliveries from a sender who knows the shared secret.
// A delivery is just a prompt to sync: its body is never used, so a replay can do no harm.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/gateway"
)

const (
	gitHubSignature   = "X-Hub-Signature-256"
	gitLabToken       = "X-Gitlab-Token"
	standardSignature = "Webhook-Signature"

	clockTolerance = 5 * time.Minute
	// secretLifetime keeps a flood of deliveries from becoming a flood of paid look-ups.
	secretLifetime = 30 * time.Second
)

// Receiver answers the deliveries of one webhook.
type Receiver struct {
	// Secret reads the shared secret. An empty one admits nothing.
	Secret func(context.Context) (string, error)
	// Act is called for each authentic delivery.
	Act func(context.Context) error

	mu     sync.Mutex
	secret string
	readAt time.Time
}

// ServeHTTP tells no sender what went wrong inside.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, delivery *http.Request) {
	ctx, header := delivery.Context(), delivery.Header
	if delivery.Method != http.MethodPost {
		gateway.Refuse(w, http.StatusMethodNotAllowed, "a webhook takes POST")
		return
	}
	body, err := io.ReadAll(delivery.Body)
	if err != nil || header.Get(gitHubSignature)+header.Get(gitLabToken)+header.Get(standardSignature) == "" {
		gateway.Refuse(w, http.StatusUnauthorized, "the delivery is not signed: give the webhook its secret")
		return
	}
	secret, err := r.currentSecret(ctx)
	if err == nil && !authentic(header, body, secret, time.Now()) {
		zerolog.Ctx(ctx).Warn().Str("from", delivery.RemoteAddr).Msg("refused a delivery with a wrong signature")
		gateway.Refuse(w, http.StatusUnauthorized, "the signature is wrong: check the webhook's secret")
		return
	}
	if err == nil {
		err = r.Act(ctx)
	}
	if err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Msg("handling a delivery")
		gateway.Refuse(w, http.StatusInternalServerError, "the delivery could not be handled: see the function's log")
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (r *Receiver) currentSecret(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) > secretLifetime {
		secret, err := r.Secret(ctx)
		if err != nil {
			return "", err
		}
		r.secret, r.readAt = secret, time.Now()
	}
	return r.secret, nil
}

func authentic(header http.Header, body []byte, secret string, now time.Time) bool {
	switch {
	case secret == "":
		return false
	case header.Get(gitHubSignature) != "":
		return equal(header.Get(gitHubSignature), "sha256="+hex.EncodeToString(sign([]byte(secret), body)))
	case header.Get(standardSignature) != "" && strings.HasPrefix(secret, "whsec_"):
		return standard(header, body, secret, now)
	}
	return equal(header.Get(gitLabToken), secret)
}

// standard checks the Standard Webhooks signature, which GitLab sends for a signing token.
func standard(header http.Header, body []byte, secret string, now time.Time) bool {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	stamp := header.Get("Webhook-Timestamp")
	seconds, _ := strconv.ParseInt(stamp, 10, 64) // Anything else reads as long ago.
	if err != nil || len(key) == 0 || now.Sub(time.Unix(seconds, 0)).Abs() > clockTolerance {
		return false
	}
	want := "v1," + base64.StdEncoding.EncodeToString(sign(key, append([]byte(header.Get("Webhook-Id")+"."+stamp+"."), body...)))
	return slices.ContainsFunc(strings.Fields(header.Get(standardSignature)), func(given string) bool { return equal(given, want) })
}

func sign(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// equal takes the same time whatever the contents and their lengths.
func equal(a, b string) bool {
	sumA, sumB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(sumA[:], sumB[:])
}
