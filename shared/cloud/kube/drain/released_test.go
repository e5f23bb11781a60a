package drain

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAMarkOfFormat1OpensWhole(t *testing.T) {
	const saved = `{"format":1,"stage":"draining","repel":true,"unlabelled":true,"noReplacement":true,"shielded":true,` +
		`"started":"2026-01-02T03:04:01Z","attempt":"2026-01-02T03:04:02Z","advanced":"2026-01-02T03:04:03Z","deferred":"2026-01-02T03:04:04Z",` +
		`"emptied":"2026-01-02T03:04:05Z","forced":"2026-01-02T03:04:06Z","labels":{"lifecycle-status":{"from":"ready","to":"draining"}},` +
		`"annotations":{"karpenter.sh/do-not-disrupt":{"to":"true"}},"tainted":true,"cordoned":true}`
	var node corev1.Node
	node.Annotations = map[string]string{"slipway.dev/roll": saved}
	mark, err := readMark(&node)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(mark); string(again) != saved {
		t.Errorf("it is written back as %s: %v", again, err)
	}
}
