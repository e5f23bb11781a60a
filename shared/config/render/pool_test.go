package render

import (
	"fmt"
	"strings"
	"testing"
)

// Go does not promise the same bytes from one release to the next. If this fails, keep the earlier compressor.
func TestAnUpgradeOfGoReplacesNoNodeByCompressingDifferently(t *testing.T) {
	var text strings.Builder
	for i := range 400 {
		fmt.Fprintf(&text, "- path: /etc/unit-%d.conf\n  content: %s\n", i*i, sha256Hex(fmt.Sprint(i % 37))[:i%64])
	}
	if got := sha256Hex(string(compress(text.String()))); got != "2903e7b5dee0bba8f864309357402fb5ebf435d3668361555ba2cb3687301ec8" {
		t.Errorf("the compressed user data has the digest %s", got)
	}
}
