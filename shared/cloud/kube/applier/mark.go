package applier

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/blob"
)

// The marks are annotations of the object itself. In a pod template they would restart its pods,
// and as labels they could match a selector.
const (
	markAnnotation     = "slipway.dev/mark"
	checksumAnnotation = "slipway.dev/checksum"
)

// markOf is bound to the object's identity, so a copy on any other object is worthless.
func markOf(set string, id ID) string {
	return set + "/" + blob.Digest([]byte(strings.Join([]string{set, id.Group, id.Kind, id.Namespace, id.Name}, "\x00")))[:32]
}

// setOf returns the set whose mark the object rightly bears, or "".
func setOf(id ID, live *liveObject) string {
	set, _, _ := strings.Cut(live.mark, "/")
	if live.mark != markOf(set, id) {
		return ""
	}
	return set
}

// SetOf is the set that applied an object with these annotations, or "".
func SetOf(id ID, annotations map[string]string) string {
	return setOf(id, &liveObject{mark: annotations[markAnnotation]})
}

// checksumOf is keyed, so that it cannot be used to test guesses at a secret value.
func checksumOf(key, content []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
